"""Sampling error of a mean loss, from its sums over blocks of rows that are about independent."""

from math import pi, sqrt, tan
from statistics import NormalDist

import numpy as np

from engine.arrays import Floats, Ints


def t_quantile(level: float, freedom: float) -> float:
    """Student's t: exact below 3 degrees of freedom, else Abramowitz and Stegun's 26.7.5."""
    if freedom < 2:
        return tan(pi * (level - 0.5))
    if freedom < 3:
        return (2 * level - 1) / sqrt(2 * level * (1 - level))
    z = NormalDist().inv_cdf(level)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))


def deviations(sums: Floats, rows: Ints) -> Floats:
    """Each block's pull on the mean loss. The last axis runs over the blocks."""
    total = rows.sum()
    pulls: Floats = (sums - sums.sum(axis=-1, keepdims=True) * (rows / total)) / total
    return pulls


def mean_error(sums: Floats, rows: Ints) -> Floats:
    """The standard error of the mean loss. It needs two blocks or more."""
    pulls = deviations(sums, rows)
    errors: Floats = np.sqrt(np.square(pulls).sum(axis=-1) * (len(rows) / (len(rows) - 1)))
    return errors


def excess_score(losses: Floats, leader: Floats, rows: Ints, least: float) -> Floats:
    """By how many standard errors each row of block `losses` is worse than the `leader`'s.

    A model that fails wildly on one block has a paired t of 1, however wild the failure, because
    that block is also all of the variance. So this is the largest of three readings. The
    leader's own standard error is taken to be `least` or more.
    """
    total = rows.sum()
    excess = losses - leader
    mean = excess.sum(axis=-1) / total
    paired = _ratio(mean, mean_error(excess, rows))

    # Capping the excess only favours the model, so what remains still counts against it.
    usual = np.sort(np.abs(excess), axis=-1)[..., (len(rows) * 9 - 1) // 10]
    capped = np.minimum(excess, np.maximum(usual, -excess.min(axis=-1))[..., None])
    trimmed = _ratio(capped.sum(axis=-1) / total, mean_error(capped, rows))

    # A model as good as the leader would have losses that vary about as much as the leader's.
    own = max(float(mean_error(leader, rows)), leader.sum() / total * sqrt(2 / total), least)
    unpaired = mean / (2 * own) if own else paired
    scores: Floats = np.maximum(np.maximum(paired, trimmed), np.where(mean > 0, unpaired, paired))
    return scores


def _ratio(mean: Floats, error: Floats) -> Floats:
    """Zero where both are zero."""
    ratios: Floats = mean / np.maximum(error, np.abs(mean) * 1e-9 + np.finfo(float).tiny)
    return ratios
