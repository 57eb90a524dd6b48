"""From specs to the problems that they share, and from solved weights to scored fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.families.fits import Fit
from engine.families.polynomial.model import predictions
from engine.families.polynomial.terms import Terms
from schemas.candidates import Polynomial

MOST_SCORES = 2**23


@dataclass(frozen=True)
class LambdaPath:
    """Specs that differ in λ alone."""

    degree: int
    tolerance: float | None
    # From the largest λ down, the positions of the specs that have it.
    indices: dict[float, list[int]]


@dataclass(frozen=True)
class Solution:
    indices: Sequence[int]
    degree: int
    # For the unscaled terms, constant first. One row, or with more than two classes one for each.
    weights: Floats
    # Of the training residuals, for regression.
    mean_square: float | None = None


@dataclass(frozen=True)
class Unsolved:
    indices: Sequence[int]
    reason: str


def lambda_paths(specs: Mapping[int, Polynomial]) -> list[LambdaPath]:
    """Lowest degree first."""
    paths: dict[tuple[int, float | None], LambdaPath] = {}
    for index, spec in sorted(specs.items(), key=lambda item: (item[1].degree, -item[1].lambda_)):
        shape = spec.degree, spec.rank_tolerance
        path = paths.setdefault(shape, LambdaPath(*shape, {}))
        path.indices.setdefault(float(spec.lambda_), []).append(index)
    return list(paths.values())


def fits(
    solutions: Sequence[Solution],
    terms: Terms,
    fold: Fold,
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit]:
    """The training rows are predicted only where the metric or a blend needs them."""
    by_rows = data.metric.from_mean_square(0) is None
    train = fold.train if by_rows else fold.train_sample if data.blending else NO_ROWS
    rows = np.concatenate([fold.cv, train])
    for solution, scores in _scores(solutions, terms, rows, check_cancelled):
        check_cancelled()
        predicted = predictions(scores, data.classes)
        on_cv, on_train = predicted[: len(fold.cv)], predicted[len(fold.cv) :]
        if by_rows:
            with np.errstate(all="ignore"):
                error = data.error(train, on_train)
            # Copies, so that whoever keeps them does not keep every training row's.
            on_cv, on_train = on_cv.copy("K"), on_train[:: fold.sample_step]
        else:
            error = data.metric.from_mean_square(solution.mean_square or 0.0)
        saved = {"weights": solution.weights} if fold is data.final else None
        sample = on_train.copy() if data.blending else None
        for index in solution.indices:
            yield Fit(index, fold, on_cv, error, solution.weights.size, saved, sample)


def _scores(
    solutions: Sequence[Solution], terms: Terms, rows: Ints, check_cancelled: CancelCheck
) -> Iterator[tuple[Solution, Floats]]:
    """As many solutions at a time as memory allows share one pass over the rows."""
    outputs = len(solutions[0].weights)
    step = max(1, MOST_SCORES // max(1, outputs * len(rows)))
    for start in range(0, len(solutions), step):
        some = solutions[start : start + step]
        runs = [list(run) for _, run in groupby(some, lambda solution: solution.degree)]
        weights = [np.concatenate([solution.weights for solution in run]) for run in runs]
        top = terms.up_to(max(solution.degree for solution in some))
        for run, scores in zip(runs, top.scores(weights, rows, check_cancelled), strict=True):
            yield from zip(run, scores.reshape(len(run), outputs, len(rows)), strict=True)
