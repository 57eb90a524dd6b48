"""Sampling error of a mean loss, from its sums over blocks of rows that are about independent.

A block's size is the sum of its rows' weights, which average 1.
"""

from math import sqrt

import numpy as np

from engine.arrays import Floats, Ints

MAX_BLOCKS = 200


def independent_blocks(groups: Ints, ordered: bool, most: int = MAX_BLOCKS) -> Ints:
    """A block from 0 for each row. A group stays whole, and in time order a block is a stretch."""
    _, units = np.unique(groups, return_inverse=True)
    count = int(units.max()) + 1
    if not ordered:
        return units % most
    # Neighbours in time are alike, so the stretches lengthen with the series.
    return units * min(count, most, max(10, round(count**0.5))) // count


def deviations(sums: Floats, sizes: Floats) -> Floats:
    """Each block's pull on the mean loss. The last axis runs over the blocks."""
    total = sizes.sum()
    pulls: Floats = (sums - sums.sum(axis=-1, keepdims=True) * (sizes / total)) / total
    return pulls


def mean_error(sums: Floats, sizes: Floats) -> Floats:
    """The standard error of the mean loss. It needs two blocks or more."""
    pulls = deviations(sums, sizes)
    errors: Floats = np.sqrt(np.square(pulls).sum(axis=-1) * (len(sizes) / (len(sizes) - 1)))
    return errors


def excess_score(losses: Floats, leader: Floats, sizes: Floats, least: float) -> Floats:
    """By how many standard errors each row of block `losses` is worse than the `leader`'s.

    A model that fails wildly on one block has a paired t of 1, however wild the failure, because
    that block is also all of the variance. So this is the largest of three readings. The
    leader's own standard error is taken to be `least` or more.
    """
    total = sizes.sum()
    excess = losses - leader
    mean = excess.sum(axis=-1) / total
    paired = _ratio(mean, mean_error(excess, sizes))

    # Capping the excess only favours the model, so what remains still counts against it.
    usual = np.sort(np.abs(excess), axis=-1)[..., (len(sizes) * 9 - 1) // 10]
    capped = np.minimum(excess, np.maximum(usual, -excess.min(axis=-1))[..., None])
    trimmed = _ratio(capped.sum(axis=-1) / total, mean_error(capped, sizes))

    # A model as good as the leader would have losses that vary about as much as the leader's.
    own = max(float(mean_error(leader, sizes)), leader.sum() / total * sqrt(2 / total), least)
    unpaired = mean / (2 * own) if own else paired
    scores: Floats = np.maximum(np.maximum(paired, trimmed), np.where(mean > 0, unpaired, paired))
    return scores


def _ratio(mean: Floats, error: Floats) -> Floats:
    """Zero where both are zero."""
    ratios: Floats = mean / np.maximum(error, np.abs(mean) * 1e-9 + np.finfo(float).tiny)
    return ratios
