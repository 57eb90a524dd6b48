"""Ridge regression for a whole grid of degrees, λs and folds."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.context import CancelCheck
from engine.data.training_data import TrainingData
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.least_squares import Tall, Wide
from engine.families.polynomial.paths import LambdaPath, Solution
from engine.families.polynomial.sharing import Grams


def solve(
    paths: Sequence[LambdaPath],
    bases: Sequence[Basis],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[Basis, list[Solution]]]:
    # Centred, y keeps its digits in sums of squares.
    offset = np.average(data.y[bases[0].train], weights=bases[0].weights)
    y, rows = data.y - offset, max(len(basis.train) for basis in bases)
    tall = [path for path in paths if bases[0].terms.up_to(path.degree).width <= rows]
    wide = paths[len(tall) :]
    grams = Grams(bases, tall[-1].degree, y, data.weights, check_cancelled) if tall else None
    for basis in bases:
        problems: list[Tall | Wide] = []
        if grams:
            summed = grams.of(basis)
            problems += [Tall(basis, tall[-1].degree, y, summed, check_cancelled)] * len(tall)
        if wide:
            problems += [Wide(basis, wide[-1].degree, y, check_cancelled)] * len(wide)
        solutions = []
        for path, problem in zip(paths, problems, strict=True):
            check_cancelled()
            lambdas = np.array(list(path.indices)) / basis.mean_weight
            coefficients, residuals = problem.path(path.degree, lambdas, path.tolerance)
            coefficients[:, 0] += offset
            mean_squares = (residuals / len(basis.train)).tolist()
            for at, indices in enumerate(path.indices.values()):
                own = coefficients[at : at + 1]
                solutions.append(Solution(indices, path.degree, own, mean_squares[at]))
        yield basis, solutions
