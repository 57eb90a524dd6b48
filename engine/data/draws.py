"""Seeded ways to order and cut rows.

`draw` picks the rows that scikit-learn's `train_test_split` picks. It stands here because a stored
job's test rows must never move with a library release, because a class of one row must not be an
error, and because a polynomial job should not wait a second for that import.
"""

import numpy as np

from engine.arrays import Array, Ints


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


def cut(sizes: Array, rows: float, spare: int = 1) -> int:
    """How many leading groups come nearest to this many rows, with `spare` groups left over.

    Nearest is by ratio, since a part of twice the size does less harm than one of a single row.
    """
    totals = sizes[: len(sizes) - spare].cumsum()
    return int(np.abs(np.log(totals / rows)).argmin()) + 1
