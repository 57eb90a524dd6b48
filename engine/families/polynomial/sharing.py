"""Every fold's Gram matrix from one pass over the rows.

The rows that train the same folds form a segment, summed once in terms that all folds can be
written in. A fold adds up its segments and changes to its own terms: its first scaling is a
triangular change of basis, and its one-hot indicators are sums of finer ones. Where the folds
encode a row differently, as they fill a missing value, each fold sums that row itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.encoders.base import OneHot
from engine.families.polynomial import monomials, work
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.terms import Terms

MOST_SEGMENT_CELLS = 2**24
# How much a change of basis may magnify rounding errors.
MOST_GROWTH = 4.0


class Grams:
    """Weighted Gram matrices of [terms, y]."""

    def __init__(
        self,
        bases: Sequence[Basis],
        degree: int,
        y: Floats,
        weights: Floats,
        check_cancelled: CancelCheck,
    ) -> None:
        self._degree, self._y, self._weights = degree, y, weights
        self._check_cancelled = check_cancelled
        self._common = bases[0].terms.up_to(degree)
        # Each row's segment, and each segment's matrix. Rows in segment 0 are not shared.
        self._segment_of: Ints = np.zeros(len(y), np.intp)
        self._segments: dict[int, Floats] = {}
        if len(bases) > 1 and work.sharing_pays(self._common.size(len(bases[-1].train))):
            self._share(bases)

    def of(self, basis: Basis) -> tuple[Floats, Floats]:
        """With the norm that each column's rounding errors are relative to."""
        terms, segments = basis.terms.up_to(self._degree), self._segment_of[basis.train]
        gram = self._summed(terms, basis.train[segments == 0])
        norms = np.sqrt(gram.diagonal())
        if members := [each for each in np.flatnonzero(np.bincount(segments)).tolist() if each]:
            # Added up, and not subtracted from a total, which would lose digits.
            common = np.sum([self._segments[each] for each in members], axis=0)
            change = _change(self._common, terms)
            norms = np.hypot(norms, np.sqrt(common.diagonal()) @ np.abs(change))
            gram += change.T @ common @ change
        return gram / basis.mean_weight, norms / np.sqrt(basis.mean_weight)

    def _share(self, bases: Sequence[Basis]) -> None:
        first, folds = self._common, [basis.terms for basis in bases]
        if not all(_alike(first, other) for other in folds):
            return
        groups = {at: _finest([each.one_hots[at] for each in folds]) for at in first.one_hots}
        common = replace(first, one_hots=groups)
        segment_of = _segments(bases, _encoded_differently(folds))
        count = int(segment_of.max())
        too_many = count > 2 * len(bases) + 1 or count * common.width**2 > MOST_SEGMENT_CELLS
        if too_many or common.width > 2 * first.width:
            return
        self._common, self._segment_of = common, segment_of
        for segment in range(1, count + 1):
            self._segments[segment] = self._summed(common, np.flatnonzero(segment_of == segment))

    def _summed(self, terms: Terms, rows: Ints) -> Floats:
        gram = np.zeros((terms.width + 1, terms.width + 1))
        weights, y = self._weights[rows], self._y[rows]
        weighted_y = weights * y
        for block in terms.blocks(rows, self._check_cancelled):
            block.add_gram(gram[:-1, :-1], weights[block.span])
            gram[-1, :-1] += block.sums(weighted_y[None, block.span])[0]
        gram[-1, -1] = weighted_y @ y
        gram[:, -1] = gram[-1]
        return gram


def _alike(first: Terms, other: Terms) -> bool:
    """Whether a change of basis leads from one to the other, and keeps its digits."""
    if len(first.knots) or len(other.knots) or first.others.widths != other.others.widths:
        return False
    for at, group in first.one_hots.items():
        if not np.array_equal(group.cells, other.one_hots[at].cells):
            return False
    shifts = np.abs(first.mean - other.mean) / np.minimum(first.scale, other.scale)
    stretches = np.abs(np.log(first.scale) - np.log(other.scale))
    near = 1 + 2 * shifts.max(initial=0) <= MOST_GROWTH ** (1 / first.degree)
    return bool(near and stretches.max(initial=0) * first.degree <= 10)


def _encoded_differently(folds: Sequence[Terms]) -> Flags:
    """For each row, whether its inputs depend on the fold."""
    table = folds[0].table
    rows, differs = np.arange(table.rows), np.zeros(table.rows, bool)
    for encoders in zip(*(each.others.encoders for each in folds), strict=True):
        first, *others = (DenseInputs([each]).matrix(table, rows) for each in encoders)
        for other in others:
            differs |= (other != first).any(axis=1)
    return differs


def _segments(bases: Sequence[Basis], left_out: Flags) -> Ints:
    """Consecutive labels, equal for rows that train the same folds, and 0 for those of none."""
    labels: Ints = np.zeros(len(left_out), np.intp)
    for basis in bases:
        labels *= 2
        labels[basis.train] += 1
        labels[left_out] = 0
        used = np.bincount(labels) > 0
        used[0] = True
        labels = (used.cumsum() - 1)[labels]
    return labels


def _finest(folds: Sequence[OneHot]) -> OneHot:
    """An indicator for each set of values that every fold treats alike."""
    kinds, positions = np.unique([each.positions for each in folds], axis=1, return_inverse=True)
    return OneHot(folds[0].cells, positions.ravel(), kinds.shape[1])


def _change(common: Terms, own: Terms) -> Floats:
    """[own terms, y] = [common terms, y] @ this, for the rows that all folds encode alike."""
    change = np.zeros((common.width + 1, own.width + 1))
    change[-1, -1] = 1
    for index, at in enumerate(common.one_hots):
        fine, coarse = common.one_hots[at], own.one_hots[at]
        kept = coarse.positions < coarse.width
        part = change[common.one_hot_spans[index], own.one_hot_spans[index]]
        part[fine.positions[kept], coarse.positions[kept]] = 1
    indicators = np.arange(own.others.width.indicators)
    change[common.indicators_start + indicators, own.indicators_start + indicators] = 1
    slopes, shifts = common.scale / own.scale, (common.mean - own.mean) / own.scale
    powers = [[0, *range(each.powers_start, each.width)] for each in (common, own)]
    change[np.ix_(*powers)] = monomials.substitution(slopes, shifts, own.degree)
    return change
