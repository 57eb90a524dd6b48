"""A column of dates, as seconds since 1970: a trend, and the cycles that its range covers."""

from typing import Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders.base import TreeEncoder
from engine.data.encoders.number import NumberEncoder, NumberForTrees, weighted_median
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import NumberColumn

DAY = 86_400.0
YEAR = 365.2425 * DAY
PERIODS = (DAY, 7 * DAY, YEAR)


class DatetimeEncoder(NumberEncoder):
    """A number, whose indicators begin with a sine and a cosine for each period."""

    holds_times = True

    @classmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        cycles = Width(indicators=2 * len(PERIODS), tree_inputs=len(PERIODS))
        return Width.total([super().widest(distinct, has_missing, classes), cycles])

    @classmethod
    def fit(cls, data: TrainingData, name: str, train: Ints, most_categories: int = 0) -> Self:
        dates = data.table.numbers(name)[train]
        dates = dates[~np.isnan(dates)]
        span = np.ptp(dates) if len(dates) else 0.0
        # A cycle must come round in the data, and the dates must fall at different points of it.
        periods = [period for period in PERIODS if span >= period and np.ptp(dates % period) > 0]
        return cls(with_cycles(data, name, train, periods).model_copy(update={"type": "datetime"}))

    @classmethod
    def fit_for_trees(cls, data: TrainingData, name: str, train: Ints) -> TreeEncoder:
        return DatetimeForTrees(cls.fit(data, name, train).column)

    @property
    def width(self) -> Width:
        return Width.total([super().width, Width(indicators=2 * len(self.column.periods))])

    def transform(self, table: Table, rows: Ints, numbers: Floats, indicators: Floats) -> None:
        super().transform(table, rows, numbers, indicators)
        for position, period in enumerate(self.column.periods):
            angles = numbers[0] % period * (2 * np.pi / period)
            # At midnight and noon the sine must be exactly 0, or scaling would make a term of
            # its rounding.
            indicators[2 * position] = np.sin(angles).round(14)
            indicators[2 * position + 1] = np.cos(angles).round(14)

    def export_indicators(self, graph: Graph) -> list[str]:
        column, missing = self.column, super().export_indicators(graph)
        if not column.periods:
            return missing
        rates = np.repeat([2 * np.pi / period for period in column.periods], 2)
        dates = graph.as_column(graph.filled(column.name, column.fill))
        angles = graph.op("Mul", dates, graph.constant(rates))
        # onnxruntime has a sine in float64, but not in every release a cosine.
        phases = graph.constant([0, np.pi / 2] * len(column.periods))
        return [graph.op("Sin", graph.op("Add", angles, phases)), *missing]


def with_cycles(data: TrainingData, name: str, train: Ints, periods: list[float]) -> NumberColumn:
    column = NumberEncoder.fit(data, name, train).column
    if not periods:
        return column
    # The mean of office hours may fall on a Sunday night, where the model has learnt nothing.
    fill = weighted_median(data.table.numbers(name)[train], data.weights[train])
    return column.model_copy(update={"periods": periods, "fill": fill})


class DatetimeForTrees(NumberForTrees):
    """The date, then its remainder after each period."""

    @property
    def width(self) -> int:
        return 1 + len(self.column.periods)

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        [dates] = super().transform(table, rows)
        return [dates, *(dates - each * np.floor(dates / each) for each in self.column.periods)]

    def export(self, graph: Graph) -> list[str]:
        [dates] = vectors = super().export(graph)
        for period in map(graph.constant, self.column.periods):
            cycles = graph.op("Floor", graph.op("Div", dates, period))
            vectors.append(graph.op("Sub", dates, graph.op("Mul", period, cycles)))
        return vectors
