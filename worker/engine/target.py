"""The target column as numbers or class codes."""

from dataclasses import dataclass

import numpy as np

from schemas.datasets import Column
from schemas.errors import ProblemError
from schemas.labels import Label, match_spellings
from schemas.spec import Task
from worker.engine.arrays import Array, Ints
from worker.engine.columns import usual_spellings
from worker.engine.table import Category, Table


@dataclass(frozen=True)
class Target:
    """`y` has an entry for every row of the table. A class that no training row has is -1."""

    y: Array
    labels: list[Label] | None

    @property
    def classes(self) -> int:
        return len(self.labels or ())


def fit_target(table: Table, column: Column, task: Task, train: Ints) -> Target:
    """The labels are the training rows' own, sorted, so no other row can shape a model."""
    cells = table.columns[column.name]
    if task == "regression":
        return Target(table.numbers(column.name), None)
    if isinstance(cells, Category):
        by_rows = list(usual_spellings(cells, train))
        values = sorted(by_rows)
        recode = np.array([values.index(value) for value in by_rows] + [-1])
        y = recode[match_spellings(cells.values, by_rows)][cells.codes]
        labels = [as_written(value, column) for value in values]
    else:
        numbers = np.unique(cells[train])
        nearest = np.searchsorted(numbers, cells).clip(max=len(numbers) - 1)
        y = np.where(numbers[nearest] == cells, nearest, -1)
        labels = [as_written(number, column) for number in numbers.tolist()]
    if len(labels) < 2:
        raise ProblemError(
            "one_class",
            f"Every training row has {labels[0]!r} in {column.name!r}, so there is nothing to "
            "tell apart. Add rows of another class, or split the rows another way.",
        )
    return Target(y, labels)


def as_written(value: str | float, column: Column) -> Label:
    if isinstance(value, str):
        return value == "true" if column.written == "boolean" else value
    return int(value) if column.written != "decimal" and value.is_integer() else value
