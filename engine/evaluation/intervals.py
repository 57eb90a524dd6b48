"""A 95% interval for a model's true error, from its losses on the test rows.

Each interval is a formula for independent rows. Groups and stretches of time enter through the
design effect: how much more the mean varies than it would on as many independent rows.
"""

from dataclasses import dataclass
from math import exp, log, sqrt

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.training_data import independent_blocks
from engine.evaluation import metrics
from engine.evaluation.sampling import mean_error, t_quantile
from schemas.spec import MetricName

Z = 1.959964
# variance / mean² of one row's loss under normal residuals, or a well calibrated classifier.
USUAL_SPREAD = {"mae": 0.57, "log_loss": 1.0, "brier": 1.5}
SQUARED_SPREAD = 2.0
# The usual spread counts for this many rows, which steadies the interval on a handful.
PRIOR_ROWS = 4
# The upper end allows for this much of one more row, which is worse than any that was seen.
UNSEEN_ROWS = 0.5
# Independent comparisons that AUC is worth at most, for each m·n/(m+n) of its two classes.
AUC_ROWS = 4.0


@dataclass(frozen=True)
class Design:
    effect: float = 1.0
    quantile: float = Z

    def rows(self, rows: Floats | float) -> Floats:
        """How many independent rows would give an interval as wide."""
        return np.asarray(rows / self.effect * (Z / self.quantile) ** 2, np.float64)


def error_interval(
    metric: MetricName,
    y: Array,
    predicted: Floats,
    groups: Ints | None,
    ordered: bool,
) -> tuple[float, float] | None:
    """None where it is undefined. If `ordered`, the groups, or else the rows, follow time."""
    with np.errstate(over="ignore", invalid="ignore"):
        losses = metrics.losses(metric, y, predicted)
        if losses is None or not np.isfinite(mean := float(losses.mean())):
            return None
    design = _design(losses, groups, ordered)
    if metric == "error_rate":
        low, high = map(float, _wilson(np.asarray(mean), design.rows(len(y))))
    elif metric == "balanced_error_rate":
        low, high = _balanced(y, predicted, design)
    elif metric == "auc_error":
        low, high = _auc(y, losses, design)
    else:
        low, high = _positive_mean(metric, losses, design)
        if metric == "brier":
            high = min(high, 1.0 if predicted.shape[1] == 2 else 2.0)
    high = min(max(high, mean), np.finfo(float).max)
    return metrics.from_mean_loss(metric, min(low, mean)), metrics.from_mean_loss(metric, high)


def _design(losses: Floats, groups: Ints | None, ordered: bool) -> Design:
    count = len(losses)
    if groups is None and not ordered:
        return Design()
    blocks = independent_blocks(np.arange(count) if groups is None else groups, ordered, count)
    rows = np.bincount(blocks)
    # With wholly alike rows in each block, the effect is the size of a row's block.
    largest = float(rows @ rows) / count
    if len(rows) in (1, count):
        return Design(largest)
    scaled = losses / (np.abs(losses).max() or 1.0)
    seen, evidence = 1.0, 0
    if spread := scaled.var(ddof=1):
        sums = np.bincount(blocks, scaled).astype(np.float64)
        seen = float(mean_error(sums, rows)) ** 2 * count / spread
        # Rows that differ from the rest: with hardly a mistake, the effect cannot be measured.
        evidence = min(int(np.count_nonzero(scaled > scaled.mean())), len(rows))
    effect = (evidence * seen + sqrt(largest)) / (evidence + 1)
    return Design(max(effect, 1.0), t_quantile(0.975, len(rows) - 1))


def _wilson(share: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The rates at which the observed `share` is just 1.96 standard errors away."""
    pull = Z**2 / rows
    centre = share + pull / 2
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (centre - reach) / (1 + pull), np.minimum((centre + reach) / (1 + pull), 1.0)


def _balanced(y: Ints, probabilities: Floats, design: Design) -> tuple[float, float]:
    """Each class's Wilson interval, with the distances to their ends added in squares (MOVER)."""
    rows = np.bincount(y + 1)
    wrong = np.bincount(y + 1, metrics.predicted_classes(probabilities) != y)
    shares = wrong[rows > 0] / rows[rows > 0]
    low, high = _wilson(shares, design.rows(rows[rows > 0].astype(float)))
    below, above = (np.linalg.norm(end - shares) / len(shares) for end in (low, high))
    return float(shares.mean() - below), float(shares.mean() + above)


def _auc(y: Ints, losses: Floats, design: Design) -> tuple[float, float]:
    """Wilson's, on as many rows as DeLong's variance implies and the class sizes allow."""
    sizes = np.bincount(y + 1)
    sizes = sizes[sizes > 0]
    if len(sizes) == 2:
        sizes = sizes[:1]
    rows = AUC_ROWS * len(sizes) ** 2 / (1 / sizes + 1 / (len(y) - sizes)).sum()
    share = float(losses.mean().clip(0, 1))
    if 0 < share < 1 and (variance := losses.var(ddof=1) / len(y)):
        rows = min(rows, share * (1 - share) / variance)
    low, high = _wilson(np.asarray(share), design.rows(rows))
    return float(low), float(high)


def _positive_mean(metric: MetricName, losses: Floats, design: Design) -> tuple[float, float]:
    """On the log scale, where a mean of skewed losses is nearly normal.

    A sample that misses the rare large losses looks both low and steady, so the upper end adds
    part of a very bad row, much as Fay and Feuer's interval for weighted counts does.
    """
    count = len(losses)
    if not (worst := _unseen_loss(metric, float(losses.max()), count)):
        return 0.0, 0.0
    scaled = losses / worst
    total, squares = float(scaled.sum()), float(scaled @ scaled)
    usual = USUAL_SPREAD.get(metric, SQUARED_SPREAD)

    def end(unseen: float, side: int) -> float:
        rows = count + unseen
        mean = (total + unseen) / rows
        if mean**2 == 0:
            return 0.0
        spread = max((squares + unseen) / rows / mean**2 - 1, 0.0)
        spread = (rows * spread + PRIOR_ROWS * usual) / (rows - 1 + PRIOR_ROWS)
        variance = spread * design.effect / count
        return worst * mean * exp(min(variance / 2 + side * design.quantile * sqrt(variance), 20))

    return end(0.0, -1), end(UNSEEN_ROWS, 1)


def _unseen_loss(metric: MetricName, largest: float, count: int) -> float:
    # A classifier may be confidently wrong on about one row in `count` without our seeing it.
    if metric == "log_loss":
        return max(largest, log(1 + count))
    if metric == "brier":
        return max(largest, 1.0)
    # The fewer the rows, the more of the residuals' tail lies beyond the largest.
    beyond = min(2.5, 1 + 10 / sqrt(count))
    return largest * (1.0 if metric == "mae" else beyond)
