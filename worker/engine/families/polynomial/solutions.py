"""From specs to the problems that they share, and from solved weights to scored fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from schemas.candidates import Polynomial
from worker.engine import metrics
from worker.engine.arrays import Floats, Ints
from worker.engine.families.base import Fit, Pulse
from worker.engine.families.polynomial.model import predictions
from worker.engine.families.polynomial.terms import Terms
from worker.engine.study import NO_ROWS, Fold, Study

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
    solutions: Sequence[Solution], terms: Terms, fold: Fold, study: Study, pulse: Pulse
) -> Iterator[Fit]:
    """The training rows are predicted only where the metric or a blend needs them."""
    by_rows = metrics.from_mean_square(study.metric, 0) is None
    train = fold.train if by_rows else fold.train_sample if study.blending else NO_ROWS
    rows = np.concatenate([fold.cv, train])
    for solution, scores in _scores(solutions, terms, rows, pulse):
        pulse()
        predicted = predictions(scores, study.classes)
        on_cv, on_train = predicted[: len(fold.cv)], predicted[len(fold.cv) :]
        if by_rows:
            with np.errstate(all="ignore"):
                error = study.error(train, on_train)
            # Copies, so that whoever keeps them does not keep every training row's.
            on_cv, on_train = on_cv.copy("K"), on_train[:: fold.sample_step]
        else:
            error = metrics.from_mean_square(study.metric, solution.mean_square or 0.0)
        saved = {"weights": solution.weights} if fold is study.final else None
        sample = on_train.copy() if study.blending else None
        for index in solution.indices:
            yield Fit(index, fold, on_cv, error, solution.weights.size, saved, sample)


def _scores(
    solutions: Sequence[Solution], terms: Terms, rows: Ints, pulse: Pulse
) -> Iterator[tuple[Solution, Floats]]:
    """As many solutions at a time as memory allows share one pass over the rows."""
    outputs = len(solutions[0].weights)
    step = max(1, MOST_SCORES // max(1, outputs * len(rows)))
    for start in range(0, len(solutions), step):
        some = solutions[start : start + step]
        runs = [list(run) for _, run in groupby(some, lambda solution: solution.degree)]
        weights = [np.concatenate([solution.weights for solution in run]) for run in runs]
        top = terms.up_to(max(solution.degree for solution in some))
        for run, scores in zip(runs, top.scores(weights, rows, pulse), strict=True):
            yield from zip(run, scores.reshape(len(run), outputs, len(rows)), strict=True)
