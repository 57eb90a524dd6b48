"""Errors. Predictions are a vector for regression, and a row of probabilities for each example.

Every metric is the mean of one loss for each row (`rmse`: its root). For `balanced_error_rate`
and `auc_error` that loss is the metric plus the row's influence on it, so sums over blocks of rows
give standard errors and paired comparisons in the same way for all.
"""

from collections.abc import Callable

import numpy as np

from engine.arrays import Array, Floats, Ints
from schemas.spec import MetricName

_FLOOR = float(np.finfo(np.float64).eps)


def predicted_classes(probabilities: Floats) -> Ints:
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= 0.5).astype(np.intp)
    classes: Ints = probabilities.argmax(axis=1)
    return classes


def true_probability(y: Ints, probabilities: Floats) -> Floats:
    """Zero for a class that the model has never seen."""
    return np.where(y >= 0, probabilities[np.arange(len(y)), y], 0.0)


def _squared(y: Floats, predicted: Floats) -> Floats:
    return np.square(predicted - y)


def _mistakes(y: Ints, probabilities: Floats) -> Floats:
    return np.not_equal(predicted_classes(probabilities), y).astype(np.float64)


def _log_loss(y: Ints, probabilities: Floats) -> Floats:
    losses: Floats = -np.log(true_probability(y, probabilities).clip(_FLOOR, 1 - _FLOOR))
    return losses


def _brier(y: Ints, probabilities: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", probabilities, probabilities)
    total: Floats = (squares - 2 * true_probability(y, probabilities) + 1).clip(min=0)
    return total / 2 if probabilities.shape[1] == 2 else total


def _class_mean(values: Floats, classes: Ints) -> Floats:
    """Losses whose mean is the mean of the classes' own means."""
    counts = np.bincount(classes)
    present = counts > 0
    means = np.bincount(classes, values) / counts.clip(min=1)
    weights = len(classes) / (present.sum() * counts.clip(min=1))
    losses: Floats = means[present].mean() + (values - means[classes]) * weights[classes]
    return losses


def _balanced(y: Ints, probabilities: Floats) -> Floats:
    return _class_mean(_mistakes(y, probabilities), y + 1)


def _misordered(positive: Array, scores: Floats) -> Floats:
    """From each row's share of wrongly ordered pairs (DeLong's placements), ties counting half."""
    _, ranks = np.unique(scores, return_inverse=True)
    ones, zeros = np.bincount(ranks, positive), np.bincount(ranks, ~positive)
    zeros_above = 1 - (zeros.cumsum() - zeros / 2) / zeros.sum()
    ones_below = (ones.cumsum() - ones / 2) / ones.sum()
    shares = np.where(positive, zeros_above[ranks], ones_below[ranks])
    # Both classes' means equal the metric, and each has full influence on it, not half.
    losses = _class_mean(shares, positive.astype(np.intp))
    doubled: Floats = 2 * losses - losses.mean()
    return doubled


def _auc_error(y: Ints, probabilities: Floats) -> Floats | None:
    """One class against the rest, averaged over the classes that these rows hold."""
    present = np.unique(y)
    if len(present) < 2:
        return None
    classes = present[present >= 0]
    if probabilities.shape[1] == 2:
        classes = classes[-1:]
    total = np.zeros(len(y))
    for each in classes:
        total += _misordered(y == each, probabilities[:, each])
    return total / len(classes)


_LOSSES: dict[MetricName, Callable[[Array, Floats], Floats | None]] = {
    "half_mse": lambda y, predicted: _squared(y, predicted) / 2,
    "mse": _squared,
    "rmse": _squared,
    "mae": lambda y, predicted: np.abs(predicted - y),
    "error_rate": _mistakes,
    "balanced_error_rate": _balanced,
    "log_loss": _log_loss,
    "brier": _brier,
    "auc_error": _auc_error,
}


def losses(metric: MetricName, y: Array, predicted: Floats) -> Floats | None:
    """None where the metric is undefined: on no rows, or AUC on one class."""
    return _LOSSES[metric](y, predicted) if len(y) else None


def from_mean_loss(metric: MetricName, mean: float) -> float:
    mean = max(float(mean), 0.0)
    return float(np.sqrt(mean)) if metric == "rmse" else mean


def from_mean_square(metric: MetricName, mean_square: float) -> float | None:
    """The error where it follows from the mean squared residual alone, else None."""
    if metric not in ("half_mse", "mse", "rmse"):
        return None
    return from_mean_loss(metric, mean_square / 2 if metric == "half_mse" else mean_square)


def error(metric: MetricName, y: Array, predicted: Floats) -> float | None:
    each = losses(metric, y, predicted)
    return None if each is None else from_mean_loss(metric, each.mean())
