"""Telling a category's typos from values of their own."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Ints
from engine.data.table import Category
from schemas.labels import spelling_key

# A spelling with less than this share of the usual one's rows is taken for a typo.
TYPO_SHARE = 0.05


def fewest_rows(rows: int) -> int:
    """What a value needs to stand alone, among this many rows."""
    return min(5, max(2, rows // 100))


def usual_spellings(column: Category, rows: Ints) -> dict[str, int]:
    """The rows of each value, commonest first, with typos counted under the usual spelling."""
    return merge_typos(column.values, np.bincount(column.codes[rows]))


def merge_typos(values: Sequence[str], counts: Ints) -> dict[str, int]:
    """As `usual_spellings`, from each value's rows."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    fewest = fewest_rows(int(counts.sum()))
    usual: dict[str, tuple[str, int]] = {}
    merged: dict[str, int] = {}
    for code, count in zip(order.tolist(), counts[order].tolist(), strict=True):
        value = values[code]
        spelling, most = usual.setdefault(spelling_key(value), (value, count))
        if count >= max(fewest, TYPO_SHARE * most):
            spelling = value
        merged[spelling] = merged.get(spelling, 0) + count
    return dict(sorted(merged.items(), key=lambda item: -item[1]))
