"""Seeded ways to order and cut rows.

`draw` picks the rows that scikit-learn's `train_test_split` picks. It stands here because a stored
job's test rows must never move with a library release, because a class of one row must not be an
error, and because a polynomial job should not wait a second for that import.
"""

from collections.abc import Sequence

import numpy as np

from worker.engine.arrays import Array, Ints


def draw(rows: Ints, count: int, strata: Ints | None, seed: int) -> tuple[Ints, Ints]:
    """The rest of `rows`, and `count` of them, both shuffled. `strata` is indexed by row."""
    random = np.random.RandomState(seed)
    if strata is None:
        shuffled = rows[random.permutation(len(rows))]
        return shuffled[count:], shuffled[:count]
    _, sizes = np.unique(strata[rows], return_counts=True)
    staying = _apportion(sizes, len(rows) - count, random)
    by_class = np.split(rows[np.argsort(strata[rows], kind="stable")], sizes.cumsum()[:-1])
    halves = [
        np.split(members[random.permutation(len(members))], [stay])
        for members, stay in zip(by_class, staying, strict=True)
    ]
    rest, drawn = (random.permutation(np.concatenate(side)) for side in zip(*halves, strict=True))
    return rest, drawn


def _apportion(sizes: Ints, total: int, random: np.random.RandomState) -> Ints:
    """Largest remainders, with equal ones settled by lot."""
    exact = sizes / sizes.sum() * total
    seats: Ints = np.floor(exact).astype(np.intp)
    remainders = exact - seats
    for remainder in np.unique(remainders)[::-1]:
        if (free := total - seats.sum()) <= 0:
            break
        level = np.flatnonzero(remainders == remainder)
        seats[random.choice(level, min(len(level), free), replace=False)] += 1
    return seats


def interleave(rows: Ints, strata: Ints | None) -> Ints:
    """Reorder so that every stretch holds the classes in about their overall shares."""
    if strata is None:
        return rows
    _, classes, sizes = np.unique(strata[rows], return_inverse=True, return_counts=True)
    rank = np.empty(len(rows))
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    rank[np.argsort(classes, kind="stable")] = np.arange(len(rows)) - starts
    return rows[np.argsort((rank + 0.5) / sizes[classes], kind="stable")]


def cut(sizes: Array, wanted: Sequence[float], spare: int = 0) -> list[int]:
    """Where to end consecutive stretches of whole groups, nearest to these running row totals.

    Every stretch gets a group, and `spare` groups are left after the last.
    """
    totals = sizes.cumsum()
    ends: list[int] = []
    for position, total in enumerate(wanted):
        nearest = int(np.abs(totals - total).argmin()) + 1
        latest = len(sizes) - spare - (len(wanted) - 1 - position)
        ends.append(min(max(nearest, ends[-1] + 1 if ends else 1), latest))
    return ends
