"""The target column as numbers or class codes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.spellings import merge_typos, usual_spellings
from engine.data.table import Category, Table
from engine.wording import listed, listing, quoted
from schemas.datasets import Column
from schemas.errors import ProblemError
from schemas.labels import Label, label_text, match_labels, merge_labels
from schemas.results import Finding
from schemas.spec import Task

RARE_CLASS_ROWS = 5


@dataclass(frozen=True)
class Target:
    """`y` has an entry for every row of the table. A class that no training row has is -1."""

    column: Column
    # As the file has them.
    cells: Floats | Category
    y: Array
    labels: list[Label] | None

    @property
    def classes(self) -> int:
        return len(self.labels or ())

    def written(self, rows: Ints) -> tuple[list[str], Ints]:
        """These rows' distinct labels as text, seen in training or not, and each row's position."""
        cells = self.cells
        keys = cells.codes[rows] if isinstance(cells, Category) else cells[rows]
        distinct, positions = np.unique(keys, return_inverse=True)
        values = [cells.values[k] if isinstance(cells, Category) else k for k in distinct.tolist()]
        return [label_text(_as_written(value, self.column)) for value in values], positions


def fit_target(table: Table, column: Column, task: Task, train: Ints) -> Target:
    """The labels are the training rows' own, sorted, so no other row can shape a model."""
    cells = table.columns[column.name]
    if task == "regression":
        return Target(column, cells, table.numbers(column.name), None)
    if isinstance(cells, Category):
        by_rows = list(merge_labels(usual_spellings(cells, train)))
        values = sorted(by_rows, key=lambda value: _as_written(value, column))
        recode = np.array([values.index(value) for value in by_rows] + [-1])
        y = recode[match_labels(cells.values, by_rows)][cells.codes]
        labels = [_as_written(value, column) for value in values]
    else:
        numbers = np.unique(cells[train])
        nearest = np.searchsorted(numbers, cells).clip(max=len(numbers) - 1)
        y = np.where(numbers[nearest] == cells, nearest, -1)
        labels = [_as_written(number, column) for number in numbers.tolist()]
    if len(labels) < 2:
        raise ProblemError(
            "one_class",
            f"Every training row has {labels[0]!r} in {column.name!r}, so there is nothing to "
            "tell apart. Add rows of another class, or split the rows another way.",
        )
    return Target(column, cells, y, labels)


def class_rows(column: Column) -> dict[Label, int]:
    """Each label's rows in the whole table, in the labels' order. Empty if there are many."""
    counts = column.counts or {}
    if column.type == "number":
        numbers = sorted((float(text), rows) for text, rows in counts.items())
        return {_as_written(number, column): rows for number, rows in numbers}
    merged = merge_typos(list(counts), np.array(list(counts.values()), np.intp))
    return dict(sorted((_as_written(value, column), rows) for value, rows in merged.items()))


def find_label(wanted: Label, labels: Sequence[Label]) -> int | None:
    """Its position, however it is written: `1` for `1.0`, or `"True"` for `true`."""
    (position,) = match_labels([label_text(wanted)], [label_text(each) for each in labels])
    if position >= 0:
        return position
    with suppress(ValueError, OverflowError):
        return labels.index(float(wanted))
    return None


def _as_written(value: str | float, column: Column) -> Label:
    if isinstance(value, str):
        if column.written == "boolean":
            return value == "true"
        if column.written is None:
            return value
        # A category of codes that the file wrote as numbers.
        return int(value) if column.written == "integer" else float(value)
    return int(value) if column.written != "decimal" and value.is_integer() else value


def merged_labels(target: Target, train: Ints) -> list[Finding]:
    if not isinstance(target.cells, Category) or target.labels is None:
        return []
    codes, first_rows = np.unique(target.cells.codes[train], return_index=True)
    merged = []
    for code, position in zip(codes.tolist(), target.y[train[first_rows]].tolist(), strict=True):
        spelling, label = target.cells.values[code], target.labels[position]
        if isinstance(label, str) and spelling != label:
            merged.append(f"{quoted(spelling)} as {quoted(label)}")
    if not merged:
        return []
    name = target.column.name
    message = (
        f"{name!r} spells a label in several ways. These were read as one: {listing(merged, 10)}."
    )
    return [Finding(code="labels_merged", message=message, columns=[name])]


def rare_classes(target: Target, train: Ints) -> list[Finding]:
    if target.labels is None:
        return []
    counts = zip(target.labels, np.bincount(target.y[train]).tolist(), strict=True)
    rare = [label_text(label) for label, count in counts if count < RARE_CLASS_ROWS]
    fact = f"With under {RARE_CLASS_ROWS} training rows, these are hard to learn or to judge"
    return _rare_class(fact, rare, target)


def unseen_classes(target: Target, rows: Ints, part: str) -> list[Finding]:
    if target.labels is None:
        return []
    unseen = rows[target.y[rows] < 0]
    fact = f"No training row has the label of {len(unseen):,} of the {part} rows, so each is missed"
    return _rare_class(fact, target.written(unseen)[0], target)


def _rare_class(fact: str, labels: list[str], target: Target) -> list[Finding]:
    if not labels:
        return []
    message = f"{fact}: {listed(labels)}."
    return [Finding(code="rare_class", message=message, columns=[target.column.name])]
