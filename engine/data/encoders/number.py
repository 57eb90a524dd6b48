"""A column of numbers. A missing cell takes the training mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders.base import Encoder, TreeEncoder
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import ModelInput, NumberColumn

# A look at this many rows shows that nearly every column varies.
GLANCE_ROWS = 16
# Missing cells are learnt from if they are this many, or this share of the rows. Seven among
# thousands, all of one label by chance, would otherwise decide every row that has one.
ENOUGH_MISSING = 20
ENOUGH_MISSING_SHARE = 0.005


class NumberEncoder(Encoder[NumberColumn]):
    """The filled number, and an indicator of missing cells if the training rows had enough."""

    @classmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        return Width(numbers=1, indicators=int(has_missing), tree_inputs=1)

    @classmethod
    def varies(cls, table: Table, name: str, train: Ints) -> bool:
        for rows in (train[:GLANCE_ROWS], train):
            cells = table.numbers(name)[rows]
            if not np.isnan(cells).all() and (cells != cells[0]).any():
                return True
        return False

    @classmethod
    def fit(cls, data: TrainingData, name: str, train: Ints, most_categories: int = 0) -> Self:
        values, weights = data.table.numbers(name)[train], data.weights[train]
        missing = np.isnan(values)
        count = np.count_nonzero(missing)
        if count:
            values, weights = values[~missing], weights[~missing]
        indicator = bool(count >= min(ENOUGH_MISSING, ENOUGH_MISSING_SHARE * len(train)))
        fill = _mean(values, weights)
        return cls(NumberColumn(type="number", name=name, fill=fill, indicator=indicator))

    @classmethod
    def fit_for_trees(cls, data: TrainingData, name: str, train: Ints) -> TreeEncoder:
        return NumberForTrees(cls.fit(data, name, train).column)

    @property
    def width(self) -> Width:
        return Width(numbers=1, indicators=int(self.column.indicator))

    @property
    def fills(self) -> list[float]:
        return [self.column.fill]

    def transform(self, table: Table, rows: Ints, numbers: Floats, indicators: Floats) -> None:
        # Any mode but "raise" writes straight to `out`.
        values = table.numbers(self.column.name).take(rows, out=numbers[0], mode="clip")
        if (missing := np.isnan(values)).any():
            values[missing] = self.column.fill
        if self.column.indicator:
            indicators[-1] = missing

    @property
    def model_input(self) -> ModelInput:
        return ModelInput(name=self.column.name, type=self.column.type)

    def export_numbers(self, graph: Graph) -> list[str]:
        return [self.column.name]

    def export_indicators(self, graph: Graph) -> list[str]:
        if not self.column.indicator:
            return []
        return [graph.to_double(graph.op("IsNaN", graph.as_column(self.column.name)))]


def _mean(values: Floats, weights: Floats) -> float:
    """Exactly the value of a constant column, so that it scales to exact zeros."""
    if not weights.any():
        return 0.0
    if values.min() == values.max():
        return float(values[0])
    # Divided first, since a sum of values near the largest double overflows.
    return float(values @ (weights / weights.sum()))


def weighted_median(values: Floats, weights: Floats) -> float:
    """One of the values, of those that are not missing."""
    known = ~np.isnan(values)
    if not weights[known].any():
        return 0.0
    return float(np.quantile(values[known], 0.5, weights=weights[known], method="inverted_cdf"))


@dataclass(frozen=True)
class NumberForTrees(TreeEncoder):
    """A missing cell stays NaN only if the training rows had enough for the trees to learn from."""

    column: NumberColumn

    @property
    def width(self) -> int:
        return 1

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        values = table.numbers(self.column.name)[rows]
        if not self.column.indicator:
            values[np.isnan(values)] = self.column.fill
        return [values]

    def export(self, graph: Graph) -> list[str]:
        name = self.column.name
        return [name if self.column.indicator else graph.filled(name, self.column.fill)]
