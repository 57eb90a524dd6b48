"""Target encoding: each value of a discrete column as the mean target of its training rows."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.shape import target_scores
from engine.data.training_data import TrainingData
from engine.evaluation.sampling import independent_blocks

# A value's mean is shrunk as if it had this many more rows at the overall mean.
PRIOR_ROWS = 10
# Above this many values, a row's own target shows through its value's score.
MANY_VALUES = 50
FOLDS = 5


@dataclass(frozen=True)
class TargetMeans:
    # A row for each value.
    scores: Floats
    # A row for each training row, from other rows alone. A model would otherwise trust the scores
    # far more than new rows bear out. None where there are few values.
    cross_fitted: Floats | None


def cross_fitting_folds(data: TrainingData, train: Ints) -> Ints:
    """For each training row. Rows that belong together share a fold."""
    return independent_blocks(data.lined_up(train, data.seed), data.ordered, FOLDS)


def fit_target_means(
    data: TrainingData, train: Ints, codes: Ints, size: int, folds: Ints | None = None
) -> TargetMeans:
    """`codes` holds each training row's value, as a number below `size`."""
    y, weights = data.y[train], data.weights[train]
    weights = weights / weights.mean()
    means = _shrunk_means(codes, size, y, weights, data.classes)
    axes = _axes(means, np.bincount(codes, weights, size))
    if size <= MANY_VALUES:
        return TargetMeans(means @ axes, None)
    cross_fitted = np.empty((len(train), axes.shape[1]))
    folds = cross_fitting_folds(data, train) if folds is None else folds
    for fold in range(folds.max() + 1):
        inside = folds == fold
        others = _shrunk_means(codes[~inside], size, y[~inside], weights[~inside], data.classes)
        cross_fitted[inside] = (others @ axes)[codes[inside]]
    return TargetMeans(means @ axes, cross_fitted)


def _shrunk_means(codes: Ints, size: int, y: Array, weights: Floats, classes: int) -> Floats:
    """Each value's mean target or class shares, less those of all the rows."""
    totals = np.bincount(codes, weights, size)[:, None]
    if classes:
        sums = np.bincount(codes * classes + y, weights, size * classes).reshape(size, classes)
    else:
        sums = np.bincount(codes, weights * y, size).reshape(size, 1)
    overall = sums.sum(axis=0) / (weights.sum() or 1.0)
    means: Floats = (sums - totals * overall) / (totals + PRIOR_ROWS)
    return means


def _axes(means: Floats, totals: Array) -> Floats:
    """The directions in which the values differ most, as columns."""
    classes = means.shape[1]
    if classes <= 2:
        return np.eye(classes)[:, -1:]
    count = max(1, min(target_scores(classes), np.count_nonzero(totals) - 1))
    axes: Floats = np.linalg.eigh((means.T * totals) @ means).eigenvectors[:, ::-1][:, :count]
    return axes
