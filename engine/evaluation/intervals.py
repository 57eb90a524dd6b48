"""The formulas behind a 95% interval for a model's true error. Each metric picks its own.

They are for independent rows of equal weight. Groups, stretches of time and unequal weights enter
through the design effect: how much more the mean varies than it would on as many such rows.
"""

from dataclasses import dataclass
from math import exp, sqrt

import numpy as np
from scipy.special import stdtrit

from engine.arrays import Array, Floats, Ints
from engine.evaluation.sampling import independent_blocks, mean_error

Z = 1.959964
# The usual spread counts for this many rows, which steadies the interval on a handful.
PRIOR_ROWS = 4
# The upper end allows for this much of one more row, which is worse than any that was seen.
UNSEEN_ROWS = 0.5
# An unseen group is worse than the worst one by this many times the groups' relative spread.
UNSEEN_GROUP = 2.0
# Groups' losses are skewed, so a few groups mostly vary less than all would. The variance between
# n groups is raised by FEW_GROUPS / (n + FEW_GROUPS). Both were set on the tuning tables of
# `benchmarks.trust_splits`.
FEW_GROUPS = 12
MOST_GROUPS_A_ROW = 0.75


@dataclass(frozen=True)
class Sample:
    """Scored rows. Their weights average 1."""

    y: Array
    predicted: Floats
    weights: Floats
    losses: Floats

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.losses / self.rows)

    @property
    def largest(self) -> float:
        return float(self.losses.max())

    @property
    def variance(self) -> float:
        return _variance(self.losses, self.weights)


@dataclass(frozen=True)
class Design:
    effect: float = 1.0
    quantile: float = Z
    # Each row's group from 0, where the rows come in groups that are no stretches of time.
    groups: Ints | None = None

    def rows(self, rows: Floats | float) -> Floats:
        """How many independent rows would give an interval as wide."""
        return np.asarray(rows / self.effect * (Z / self.quantile) ** 2, np.float64)


def design_of(sample: Sample, groups: Ints | None, ordered: bool) -> Design:
    """The effect that the losses show, drawn towards the one that the blocks' sizes suggest."""
    count, weights = sample.rows, sample.weights
    blocks = independent_blocks(np.arange(count) if groups is None else groups, ordered, count)
    sizes = np.bincount(blocks, weights).astype(np.float64)
    # The effect if each block's rows were wholly alike, and if they were independent (Kish's).
    most, least = float(sizes @ sizes) / count, float(weights @ weights) / count
    if len(sizes) == 1:
        return Design(most)
    scaled = sample.losses / (np.abs(sample.losses).max() or 1.0)
    seen, evidence = 1.0, 0
    if variance := _variance(scaled, weights):
        sums = np.bincount(blocks, weights * scaled).astype(np.float64)
        seen = float(mean_error(sums, sizes)) ** 2 * count / variance
        # Rows that differ from the rest: with hardly a mistake, the effect cannot be measured.
        evidence = min(int(np.count_nonzero(scaled > scaled.mean())), len(sizes))
    effect = (evidence * seen + sqrt(most * least)) / (evidence + 1)
    effect = max(effect, 1.0)
    if len(sizes) == count:
        return Design(effect)
    quantile = float(stdtrit(len(sizes) - 1, 0.975))
    # A few copied rows do not make a table of groups.
    if ordered or len(sizes) > MOST_GROUPS_A_ROW * count:
        return Design(effect, quantile)
    return Design(effect * (1 + FEW_GROUPS / (len(sizes) + FEW_GROUPS)), quantile, blocks)


def _variance(values: Floats, weights: Floats) -> float:
    centred = values - np.average(values, weights=weights)
    return float(weights @ np.square(centred)) / (len(values) - 1)


def wilson(share: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The rates at which the observed `share` is just 1.96 standard errors away."""
    pull = Z**2 / rows
    centre = share + pull / 2
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (centre - reach) / (1 + pull), np.minimum((centre + reach) / (1 + pull), 1.0)


def log_normal(
    sample: Sample, design: Design, worst: float, usual_spread: float
) -> tuple[float, float]:
    """For a mean of positive losses, on the log scale, where it is nearly normal.

    A sample that misses the rare large losses looks both low and steady, so the upper end adds
    part of a row with the `worst` loss, much as Fay and Feuer's interval for weighted counts does.
    `usual_spread` is variance / mean² of one row's loss under normal residuals, or for a well
    calibrated classifier.
    """
    if not worst:
        return 0.0, 0.0
    scaled = sample.losses / worst
    total, squares = float(sample.weights @ scaled), float(sample.weights @ np.square(scaled))

    def end(unseen: float, side: int) -> float:
        rows = sample.rows + unseen
        mean = (total + unseen) / rows
        if mean**2 == 0:
            return 0.0
        spread = max((squares + unseen) / rows / mean**2 - 1, 0.0)
        spread = (rows * spread + PRIOR_ROWS * usual_spread) / (rows - 1 + PRIOR_ROWS)
        variance = spread * design.effect / sample.rows
        return worst * mean * exp(min(variance / 2 + side * design.quantile * sqrt(variance), 20))

    low, high = end(0.0, -1), end(UNSEEN_ROWS, 1)
    if design.groups is not None:
        high = max(high, _high_by_groups(sample, design.groups))
    return low, high


def _high_by_groups(sample: Sample, groups: Ints) -> float:
    """The upper end with each group as one row, since what a sample misses is a whole group."""
    sizes = np.bincount(groups, sample.weights)
    sums = np.bincount(groups, sample.weights * sample.losses)
    if np.count_nonzero(sizes) < 2 or not sums.any():
        return 0.0
    means, weights = sums[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]
    as_rows = Sample(means, means, weights / weights.mean(), means)
    spread = float(np.std(means / as_rows.mean, ddof=1))
    worst = as_rows.largest * (1 + UNSEEN_GROUP * spread)
    return log_normal(as_rows, Design(), worst, usual_spread=0.0)[1]
