"""A column of seconds since midnight, in which 23:59 is next to 00:01."""

from typing import Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders.base import TreeEncoder
from engine.data.encoders.datetime import DAY, DatetimeEncoder, with_cycles
from engine.data.encoders.number import NumberEncoder, NumberForTrees
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph

NOON = DAY / 2


class TimeOfDayEncoder(DatetimeEncoder):
    """A number with the one cycle of a day."""

    holds_times = False

    @classmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        number = NumberEncoder.widest(distinct, has_missing, classes)
        return Width.total([number, Width(indicators=2, tree_inputs=1)])

    @classmethod
    def fit(cls, data: TrainingData, name: str, train: Ints, most_categories: int = 0) -> Self:
        return cls(with_cycles(data, name, train, [DAY]))

    @classmethod
    def fit_for_trees(cls, data: TrainingData, name: str, train: Ints) -> TreeEncoder:
        return TimeOfDayForTrees(cls.fit(data, name, train).column)


class TimeOfDayForTrees(NumberForTrees):
    """The seconds since midnight, then those since noon, in which a night is one stretch."""

    @property
    def width(self) -> int:
        return 2

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        [times] = super().transform(table, rows)
        return [times, times + np.where(times < NOON, NOON, -NOON)]

    def export(self, graph: Graph) -> list[str]:
        [times] = super().export(graph)
        noon = graph.constant(NOON)
        shift = graph.op("Where", graph.op("Less", times, noon), noon, graph.constant(-NOON))
        return [times, graph.op("Add", times, shift)]
