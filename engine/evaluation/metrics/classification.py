"""The errors of a classifier. A class that no training row has is -1, and is never predicted.

The balanced error rate and AUC are no mean over rows. There a row's loss is the metric plus the
row's influence on it, which has the right mean and the right variance.
"""

from math import log

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.evaluation.decision import predicted_classes
from engine.evaluation.intervals import Design, Sample, log_normal, wilson
from engine.evaluation.metrics.base import Metric
from schemas.spec import MetricName

_FLOOR = float(np.finfo(np.float64).eps)
# Independent comparisons that AUC is worth at most, for each m·n/(m+n) of its two classes.
AUC_ROWS = 4.0


def true_probability(y: Ints, probabilities: Floats) -> Floats:
    """Zero for a class that the model has never seen."""
    return np.where(y >= 0, probabilities[np.arange(len(y)), y], 0.0)


class ErrorRate(Metric):
    name: MetricName = "error_rate"
    label, task = "error rate", "classification"
    counts_mistakes = True

    def _losses(self, y: Ints, predicted: Floats, weights: Floats) -> Floats:
        return np.not_equal(predicted_classes(predicted), y).astype(np.float64)

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        low, high = wilson(np.asarray(sample.mean), design.rows(sample.rows))
        return float(low), float(high)


class BalancedErrorRate(ErrorRate):
    name, label = "balanced_error_rate", "balanced error rate"

    def _losses(self, y: Ints, predicted: Floats, weights: Floats) -> Floats:
        return _mean_over_classes(super()._losses(y, predicted, weights), y + 1, weights)

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        """Each class's Wilson interval, with the distances to their ends added in squares."""
        classes, weights = sample.y + 1, sample.weights
        mistakes = super()._losses(sample.y, sample.predicted, weights)
        totals = np.bincount(classes, weights)
        present = totals > 0
        shares = np.bincount(classes, weights * mistakes)[present] / totals[present]
        low, high = wilson(shares, design.rows(np.bincount(classes)[present].astype(float)))
        below, above = (np.linalg.norm(end - shares) / len(shares) for end in (low, high))
        return float(shares.mean() - below), float(shares.mean() + above)


class LogLoss(Metric):
    name, label, task = "log_loss", "log loss", "classification"

    def variance_share(self, y: Ints, first: Floats, second: Floats, weights: Floats) -> float:
        """By what their mean gains on the two."""
        apart = sum(self.error(y, each, weights) or 0.0 for each in (first, second)) / 2
        together = self.error(y, (first + second) / 2, weights) or 0.0
        return 2 * (1 - together / apart) if apart else 0.0

    def _losses(self, y: Ints, predicted: Floats, weights: Floats) -> Floats:
        losses: Floats = -np.log(true_probability(y, predicted).clip(_FLOOR, 1 - _FLOOR))
        return losses

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        # A classifier may be confidently wrong on about one row in as many without our seeing it.
        worst = max(sample.largest, log(1 + sample.rows))
        return log_normal(sample, design, worst, usual_spread=1.0)


class Brier(Metric):
    name, label, task = "brier", "Brier score", "classification"

    def _losses(self, y: Ints, predicted: Floats, weights: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", predicted, predicted)
        total: Floats = (squares - 2 * true_probability(y, predicted) + 1).clip(min=0)
        return total / 2 if predicted.shape[1] == 2 else total

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        low, high = log_normal(sample, design, max(sample.largest, 1.0), usual_spread=1.5)
        return low, min(high, 1.0 if sample.predicted.shape[1] == 2 else 2.0)


class AucError(Metric):
    name, label, task = "auc_error", "1 − AUC", "classification"
    may_pool_folds = True
    sensitivity = 1.3

    def _losses(self, y: Ints, predicted: Floats, weights: Floats) -> Floats | None:
        """One class against the rest, averaged over the classes that these rows hold."""
        present = np.unique(y[weights > 0])
        if len(present) < 2:
            return None
        classes = present[present >= 0]
        if predicted.shape[1] == 2:
            classes = classes[-1:]
        total = np.zeros(len(y))
        for each in classes:
            total += _misordered(y == each, predicted[:, each], weights)
        return total / len(classes)

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        """Wilson's, on as many rows as DeLong's variance implies and the class sizes allow."""
        sizes = np.bincount(sample.y + 1)
        sizes = sizes[sizes > 0]
        if len(sizes) == 2:
            sizes = sizes[:1]
        rows = AUC_ROWS * len(sizes) ** 2 / (1 / sizes + 1 / (sample.rows - sizes)).sum()
        share = float(np.clip(sample.mean, 0, 1))
        if 0 < share < 1 and (variance := sample.variance / sample.rows):
            rows = min(rows, share * (1 - share) / variance)
        low, high = wilson(np.asarray(share), design.rows(rows))
        return float(low), float(high)


def _mean_over_classes(values: Floats, classes: Ints, weights: Floats) -> Floats:
    """Losses whose mean is the mean of the classes' own means."""
    totals = np.bincount(classes, weights)
    present = totals > 0
    totals[~present] = np.inf
    means = np.bincount(classes, weights * values) / totals
    influence = weights.sum() / (present.sum() * totals)
    losses: Floats = means[present].mean() + (values - means[classes]) * influence[classes]
    return losses


def _misordered(positive: Array, scores: Floats, weights: Floats) -> Floats:
    """From each row's share of wrongly ordered pairs (DeLong's placements), ties counting half."""
    _, levels = np.unique(scores, return_inverse=True)
    ones, zeros = np.bincount(levels, weights * positive), np.bincount(levels, weights * ~positive)
    zeros_above = 1 - (zeros.cumsum() - zeros / 2) / zeros.sum()
    ones_below = (ones.cumsum() - ones / 2) / ones.sum()
    shares = np.where(positive, zeros_above[levels], ones_below[levels])
    # Both classes' means equal the metric, and each has full influence on it, not half.
    losses = _mean_over_classes(shares, positive.astype(np.intp), weights)
    doubled: Floats = 2 * losses - np.average(losses, weights=weights)
    return doubled
