"""Ridge regression for a whole grid of degrees, λs and folds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from schemas.candidates import Polynomial
from worker.engine.arrays import Floats
from worker.engine.families.base import Pulse
from worker.engine.families.polynomial.basis import Basis
from worker.engine.families.polynomial.least_squares import Tall, Wide
from worker.engine.families.polynomial.sharing import Summaries
from worker.engine.families.polynomial.solutions import Solution, lambda_paths


def solve(
    specs: Mapping[int, Polynomial], bases: Sequence[Basis], y: Floats, pulse: Pulse
) -> Iterator[tuple[int, list[Solution]]]:
    """Each fold's position with its solutions."""
    paths = lambda_paths(specs)
    rows = max(len(basis.train) for basis in bases)
    degrees = {path.degree for path in paths}
    tall = {degree for degree in degrees if bases[0].terms.up_to(degree).width <= rows}
    # Near its mean, y keeps its digits in sums of squares.
    level = y[bases[0].train].mean()
    y = y - level
    summaries = Summaries(bases, max(tall), y, pulse) if tall else None
    for fold, basis in enumerate(bases):
        problem: Tall | Wide | None = summaries and Tall(summaries, fold, basis, pulse)
        solutions = []
        for path in paths:
            pulse()
            if not problem or not (path.degree in tall or isinstance(problem, Wide)):
                problem = Wide(basis, max(degrees), y, pulse)
            solved = problem.path(path.degree, np.array(list(path.indices)), path.tolerance)
            solved.weights[:, 0] += level
            mean_squares = (solved.residuals / len(basis.train)).tolist()
            solutions += [
                Solution(indices, path.degree, solved.weights[at : at + 1], mean_squares[at])
                for at, indices in enumerate(path.indices.values())
            ]
        yield fold, solutions
