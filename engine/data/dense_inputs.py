"""Raw columns as the matrix of a dense model: every filled number, then every indicator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders import ENCODERS, encoder_of
from engine.data.encoders.base import Encoder
from engine.data.encoders.category import MOST_CATEGORIES
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import FittedColumn


@dataclass(frozen=True)
class DenseInputs:
    encoders: Sequence[Encoder[Any]]

    @classmethod
    def fit(
        cls, data: TrainingData, train: Ints, most_categories: int = MOST_CATEGORIES
    ) -> "DenseInputs":
        types = data.table.types.items()
        return cls([ENCODERS[kind].fit(data, name, train, most_categories) for name, kind in types])

    @classmethod
    def load(cls, columns: Sequence[FittedColumn]) -> "DenseInputs":
        return cls([encoder_of(column) for column in columns])

    @property
    def columns(self) -> list[FittedColumn]:
        return [encoder.column for encoder in self.encoders]

    @cached_property
    def widths(self) -> list[Width]:
        return [encoder.width for encoder in self.encoders]

    @cached_property
    def width(self) -> Width:
        return Width.total(self.widths)

    @property
    def fills(self) -> list[float]:
        """Each number's training mean."""
        return [fill for encoder in self.encoders for fill in encoder.fills]

    @property
    def sources(self) -> list[str]:
        """The raw column behind each column of the matrix."""
        named = list(zip((column.name for column in self.columns), self.widths, strict=True))
        numbers = [name for name, width in named for _ in range(width.numbers)]
        return numbers + [name for name, width in named for _ in range(width.indicators)]

    def matrix(self, table: Table, rows: Ints) -> Floats:
        """In column-major order."""
        out = np.empty((self.width.dense, len(rows)))
        number, indicator = 0, self.width.numbers
        for encoder, width in zip(self.encoders, self.widths, strict=True):
            numbers = out[number : number + width.numbers]
            encoder.transform(table, rows, numbers, out[indicator : indicator + width.indicators])
            number += width.numbers
            indicator += width.indicators
        return out.T

    def numbers(self, table: Table, rows: Ints) -> Iterator[Floats]:
        """The matrix's numbers, one fresh vector at a time."""
        for encoder in self.encoders:
            if count := encoder.width.numbers:
                yield from DenseInputs([encoder]).matrix(table, rows).T[:count]

    def export(self, graph: Graph) -> str:
        """As `matrix`."""
        numbers = [vector for each in self.encoders for vector in each.export_numbers(graph)]
        blocks = [graph.filled(graph.stack(numbers), self.fills)] if numbers else []
        blocks += [block for each in self.encoders for block in each.export_indicators(graph)]
        return graph.op("Concat", *blocks, axis=1)
