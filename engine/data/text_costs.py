"""What text costs a worker, and how much of each cell a job has time to read.

A worker prepares each cell once and fits each fold's words once, whatever the candidates.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from engine.arrays import Ints
from engine.data.encoders.text import text_columns
from engine.data.shape import text_scores
from engine.data.table import Category
from engine.data.terms import MOST_CHARACTERS
from engine.data.training_data import TrainingData
from engine.search import costs
from engine.wording import listed
from schemas.results import Finding

# A column's words are learnt from about this much of it: 25,000 reviews.
MOST_FITTED_BYTES = 2**23
# What even a blank cell costs, in bytes. It was set on film titles.
CELL_OVERHEAD = 24
# Text may take this share of the time limit. If need be, cells are cut to one of these lengths.
TIME_SHARE = 0.5
LENGTHS = (MOST_CHARACTERS, 1024, 512, 256, 128, 64, 32)
# For the memory limit, which knows no cell's length.
TYPICAL_BYTES = 1_000
MEMORY_FOR_A_BYTE = 60


def cell_sizes(data: TrainingData, name: str) -> Ints:
    """Of what is read of each distinct value. In UTF-8, since Chinese has more terms to match."""
    key = "sizes", name, data.text_characters
    if (sizes := data.derived_cache.get(key)) is None:
        read = (value[: data.text_characters] for value in data.table.category(name).values)
        sizes = np.array([len(value.encode()) + CELL_OVERHEAD for value in read])
        data.derived_cache.keep(key, sizes, sizes.nbytes)
    return np.asarray(sizes)


def fold_work(data: TrainingData, train_rows: int, cv_rows: int) -> costs.Work:
    """To fit the words on this many rows, and to turn those and the cv rows into numbers."""
    work: Counter[str] = Counter()
    for mean, distinct in _sizes(data):
        fitted = min(round(train_rows * mean), MOST_FITTED_BYTES)
        work["text.fit"] += 1
        work["text.fitted"] += fitted
        work["text.fitted_score"] += fitted * text_scores(data.classes)
        work["text.looked_up"] += min(round((train_rows + cv_rows) * mean) - fitted, distinct)
    return work


def reading_seconds(data: TrainingData) -> float:
    """To prepare every cell, and to fit each fold but a last one on all the rows."""
    prepared = costs.seconds({"text.prepared": sum(distinct for _, distinct in _sizes(data))})
    each = (fold_work(data, len(fold.train), len(fold.cv)) for fold in data.folds)
    return prepared + sum(map(costs.seconds, each))


def export_seconds(data: TrainingData) -> float:
    """To fit on all the rows if no fold has, and to predict every row, the test rows included."""
    distinct = sum(distinct for _, distinct in _sizes(data))
    # The test rows are about a third as many as the others.
    work = {"text.looked_up": distinct * 4 / 3, "text.prepared": distinct / 3}
    refit = {} if data.final in data.folds else fold_work(data, len(data.final.train), 0)
    return costs.seconds(work) + costs.seconds(refit)


def _sizes(data: TrainingData) -> list[tuple[float, int]]:
    """For each column, a training row's mean size, and the size of all its distinct cells."""
    found = []
    for name in text_columns(data.table):
        sizes, train = cell_sizes(data, name), data.final.train
        counts = np.bincount(data.table.category(name).codes[train], minlength=len(sizes))
        distinct = sizes[counts > 0].sum() * data.table.rows / len(train)
        found.append((float(counts @ sizes / len(train)), round(distinct)))
    return found


def within_time(data: TrainingData, limit: float) -> tuple[TrainingData, list[Finding]]:
    """With as much of each cell as there is time for, which may be none."""
    if not (names := text_columns(data.table)):
        return data, []
    for characters in LENGTHS:
        data = replace(data, text_characters=characters)
        if reading_seconds(data) + export_seconds(data) <= TIME_SHARE * limit:
            break
    else:
        if not set(data.features) <= set(names):
            data = replace(data, text_characters=0)
    characters, train = data.text_characters, data.final.train
    cut = [name for name in names if _longest(data.table.category(name), train) > characters]
    if not cut:
        return data, []
    fact = f"Only the first {characters:,} characters of each cell of {listed(cut)} were read."
    if not characters:
        fact = f"There was no time to learn from the words of {listed(cut)}."
    if characters < MOST_CHARACTERS:
        fact += " Raise `time_limit` to have more read."
    return data, [Finding(code="text_shortened", message=fact, columns=cut)]


def _longest(cells: Category, rows: Ints) -> int:
    return max(map(len, cells.take(rows).values))


def text_bytes(rows: int) -> int:
    """For the prepared cells and one column's fit. Columns are fitted one after another."""
    return MEMORY_FOR_A_BYTE * min(rows * TYPICAL_BYTES, MOST_FITTED_BYTES)
