"""Telling a category's typos from values of their own."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Ints
from engine.data.table import Category
from schemas.labels import ANSWERS, answer, holds_answers, spelling_key

# A spelling with less than this share of the usual one's rows is taken for a typo.
TYPO_SHARE = 0.05


def fewest_rows(rows: int) -> int:
    """What a value needs to stand alone, among this many rows."""
    return min(5, max(2, rows // 100))


def usual_spellings(column: Category, rows: Ints) -> dict[str, int]:
    """The rows of each value, commonest first, with typos counted under the usual spelling.

    So is every spelling of yes and of no, however common.
    """
    return merge_typos(column.values, np.bincount(column.codes[rows]))


def merge_typos(values: Sequence[str], counts: Ints) -> dict[str, int]:
    """As `usual_spellings`, from each value's rows."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    fewest = fewest_rows(int(counts.sum()))
    answers = len(order) <= len(ANSWERS) and holds_answers([values[at] for at in order])
    usual: dict[str | bool, tuple[str, int]] = {}
    merged: dict[str, int] = {}
    for code, count in zip(order.tolist(), counts[order].tolist(), strict=True):
        value = values[code]
        yes = answer(value) if answers else None
        key = spelling_key(value) if yes is None else yes
        spelling, most = usual.setdefault(key, (value, count))
        if yes is None and count >= max(fewest, TYPO_SHARE * most):
            spelling = value
        merged[spelling] = merged.get(spelling, 0) + count
    return dict(sorted(merged.items(), key=lambda item: -item[1]))
