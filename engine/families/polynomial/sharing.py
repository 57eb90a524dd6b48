"""Every fold's summary from one pass over the rows.

The rows that train the same folds form a segment, summarised once in terms that all folds can be
written in. A fold adds up its segments and changes to its own terms: its first scaling is a
triangular change of basis, and its categories are sums of finer ones. Fill values differ by fold,
so each fold summarises the rows that have gaps itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.encoders import encoder_of
from engine.families.polynomial import costs, monomials
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.summaries import GRAM, TRIANGLE, Form
from engine.families.polynomial.terms import OneHot, Terms

MOST_SEGMENT_CELLS = 2**24
# How much a change of basis may magnify rounding errors.
MOST_GROWTH = 4.0


@dataclass(frozen=True)
class _Shared:
    terms: Terms
    segments: Sequence[Ints]
    # For each fold, the segments that it trains on, and its training rows that are in none.
    members: Sequence[Ints]
    own: Sequence[Ints]


class Summaries:
    """For the folds of `bases`, by position."""

    def __init__(self, bases: Sequence[Basis], degree: int, y: Floats) -> None:
        self._trains = [basis.train for basis in bases]
        self._terms = [basis.terms.up_to(degree) for basis in bases]
        # What is summarised is y − level, which keeps its digits in sums of squares.
        self.level = float(y[self._trains[0]].mean())
        self._y = y - self.level
        self._shared = _share(self._terms, self._trains)
        self._segments: dict[Form, list[Floats]] = {}

    def gram(self, fold: int, check_cancelled: CancelCheck) -> tuple[Floats, Floats]:
        """With the norm that each column's rounding errors are relative to."""
        own = self._own(GRAM, fold, check_cancelled)
        if not self._shared:
            return own, np.sqrt(own.diagonal())
        common = self._common(GRAM, fold, check_cancelled)
        change = _change(self._shared.terms, self._terms[fold])
        norms = np.hypot(np.sqrt(common.diagonal()) @ np.abs(change), np.sqrt(own.diagonal()))
        return own + GRAM.changed(common, change), norms

    def triangle(self, fold: int, check_cancelled: CancelCheck) -> Floats:
        own = self._own(TRIANGLE, fold, check_cancelled)
        if not self._shared:
            return own
        common = self._common(TRIANGLE, fold, check_cancelled)
        change = _change(self._shared.terms, self._terms[fold])
        return TRIANGLE.joined([TRIANGLE.changed(common, change), own])

    def _own(self, form: Form, fold: int, check_cancelled: CancelCheck) -> Floats:
        rows = self._shared.own[fold] if self._shared else self._trains[fold]
        return form.of_rows(self._terms[fold], self._y, rows, check_cancelled)

    def _common(self, form: Form, fold: int, check_cancelled: CancelCheck) -> Floats:
        shared = self._shared
        assert shared
        if form not in self._segments:
            self._segments[form] = [
                form.of_rows(shared.terms, self._y, rows, check_cancelled)
                for rows in shared.segments
            ]
        # Added up, and not subtracted from a total, which would lose digits.
        return form.joined(self._segments[form][segment] for segment in shared.members[fold])


# By the last of their bases. A hit gives the very numbers that a miss would work out.
_LATEST: WeakKeyDictionary[Basis, tuple[object, Floats, Summaries]] = WeakKeyDictionary()


def summaries_for(bases: Sequence[Basis], degree: int, y: Floats) -> Summaries:
    """Kept for the winner's refit on all rows, which then needs no pass over them."""
    key = degree, [basis.terms for basis in bases]
    latest = _LATEST.get(bases[-1])
    if not latest or latest[0] != key or latest[1] is not y:
        latest = _LATEST[bases[-1]] = key, y, Summaries(bases, degree, y)
    return latest[2]


def _share(terms: Sequence[Terms], trains: Sequence[Ints]) -> _Shared | None:
    """None where the folds' terms are too unlike, or sharing would save nothing."""
    first = terms[0]
    if len(terms) < 2 or not costs.sharing_pays(first.width, first.cells, len(trains[-1])):
        return None
    if not all(_alike(first, other) for other in terms):
        return None
    table = first.table
    gaps = np.zeros(table.rows, bool)
    for name in {column.name for each in terms for column in each.numbers if column.indicator}:
        gaps |= table.blanks(name)
    complete = [train[~gaps[train]] for train in trains] if gaps.any() else trains

    # A row's label has a bit for each fold that trains on it.
    segment: Ints = np.zeros(table.rows, np.intp)
    count = 1
    for rows in complete:
        segment[rows] += count
        count *= 2
        if count > 2**16:
            segment, count = _renumbered(segment)
    segment, count = _renumbered(segment)
    common = replace(first, categories=list(map(_finest, *(each.categories for each in terms))))
    too_many = count > 2 * len(terms) + 2 or count * common.width**2 > MOST_SEGMENT_CELLS
    if too_many or common.width > 2 * first.width or not all(map(len, complete)):
        return None
    # Segment 0 holds the rows that no fold takes.
    segments = [np.flatnonzero(segment == each) for each in range(1, count)]
    samples = np.array([rows[0] for rows in segments])
    members = [
        np.flatnonzero(rows.take(np.searchsorted(rows, samples), mode="clip") == samples)
        for rows in complete
    ]
    own = [train[gaps[train]] for train in trains]
    return _Shared(common, segments, members, own)


def _renumbered(labels: Ints) -> tuple[Ints, int]:
    """Consecutive labels, of which 0 stays 0, and how many there are."""
    used = np.bincount(labels) > 0
    used[0] = True
    return (used.cumsum() - 1)[labels], int(used.sum())


def _alike(first: Terms, other: Terms) -> bool:
    apart = np.abs(first.mean - other.mean) / np.minimum(first.scale, other.scale)
    ratios = np.abs(np.log(first.scale) - np.log(other.scale))
    return bool(
        not len(other.knots)
        and all(a.periods == b.periods for a, b in zip(first.numbers, other.numbers, strict=True))
        and 1 + 2 * apart.max(initial=0) <= MOST_GROWTH ** (1 / first.degree)
        and ratios.max(initial=0) * first.degree <= 10
    )


def _finest(*folds: OneHot) -> OneHot:
    """An indicator for each set of values that every fold treats alike."""
    positions, width = folds[0].positions, 0
    for fold in folds:
        kinds, positions = np.unique(
            positions * (fold.width + 1) + fold.positions, return_inverse=True
        )
        width = len(kinds)
    return OneHot(folds[0].name, positions, width)


def _change(common: Terms, own: Terms) -> Floats:
    """[own terms, y] = [common terms, y] @ this, for rows without gaps."""
    change = np.zeros((common.width + 1, own.width + 1))
    change[-1, -1] = 1
    for index, (fine, coarse) in enumerate(zip(common.categories, own.categories, strict=True)):
        kept = coarse.positions < coarse.width
        part = change[common.category_spans[index], own.category_spans[index]]
        part[fine.positions[kept], coarse.positions[kept]] = 1
    change[_waves(common), _waves(own)] = 1
    slopes, shifts = common.scale / own.scale, (common.mean - own.mean) / own.scale
    powers = [[0, *range(each.powers_start, each.width)] for each in (common, own)]
    change[np.ix_(*powers)] = monomials.substitution(slopes, shifts, own.degree)
    return change


def _waves(terms: Terms) -> list[int]:
    """Where the dates' sines and cosines are. The other indicators are 0 without gaps."""
    waves: list[int] = []
    start = terms.indicators_start
    for column in terms.numbers:
        waves += range(start, start + 2 * len(column.periods))
        start += encoder_of(column).width.indicators
    return waves
