"""A column of prose, titles or names. `derived/words.py` turns it into numbers in each fold."""

import numpy as np

from engine.arrays import Ints
from engine.data.encoders.category import CategoryEncoder
from engine.data.shape import TEXT_TOPICS, Width, text_scores
from engine.data.table import Table


class TextEncoder(CategoryEncoder):
    """Families see the raw column only where its cells repeat, and then as a category."""

    @classmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        return Width.total([super().widest(distinct, has_missing, classes), words_width(classes)])

    @classmethod
    def varies(cls, table: Table, name: str, train: Ints) -> bool:
        return bool(np.ptp(table.category(name).codes[train]))


def words_width(classes: int) -> Width:
    """At most what a column's words become."""
    count = text_scores(classes) + TEXT_TOPICS
    return Width(numbers=count, tree_inputs=count)


def text_columns(table: Table) -> list[str]:
    return [name for name, kind in table.types.items() if kind == "text"]


def prose_columns(table: Table, train: Ints) -> set[str]:
    """The text columns that families see only as their words' numbers."""
    return {name for name in text_columns(table) if not _repeats(table, name, train)}


def _repeats(table: Table, name: str, train: Ints) -> bool:
    """Whether at least half of the filled cells have their equal in another of these rows."""
    counts = np.bincount(table.category(name).codes[train[~table.blanks(name)[train]]])
    return bool(2 * counts[counts > 1].sum() >= counts.sum())
