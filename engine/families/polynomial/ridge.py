"""Ridge regression for a whole grid of degrees, λs and folds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.least_squares import Tall, Wide
from engine.families.polynomial.sharing import Summaries, summaries_for
from engine.families.polynomial.solutions import Solution, lambda_paths
from schemas.candidates import Polynomial


def solve(
    specs: Mapping[int, Polynomial],
    bases: Sequence[Basis],
    wanted: range,
    y: Floats,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[int, list[Solution]]]:
    """Each wanted position in `bases` with its solutions. The others only share in the pass."""
    paths = lambda_paths(specs)
    rows = max(len(bases[fold].train) for fold in wanted)
    degrees = {path.degree for path in paths}
    tall = {degree for degree in degrees if bases[0].terms.up_to(degree).width <= rows}
    summarise = Summaries if len(wanted) == len(bases) else summaries_for
    summaries = summarise(bases, max(tall), y) if tall else None
    for fold in wanted:
        basis = bases[fold]
        problem: Tall | Wide | None = (
            Tall(summaries, fold, basis, check_cancelled) if summaries else None
        )
        solutions = []
        for path in paths:
            check_cancelled()
            if not problem or not (path.degree in tall or isinstance(problem, Wide)):
                problem = Wide(basis, max(degrees), y, check_cancelled)
            solved = problem.path(path.degree, np.array(list(path.indices)), path.tolerance)
            mean_squares = (solved.residuals / len(basis.train)).tolist()
            solutions += [
                Solution(indices, path.degree, solved.weights[at : at + 1], mean_squares[at])
                for at, indices in enumerate(path.indices.values())
            ]
        yield fold, solutions
