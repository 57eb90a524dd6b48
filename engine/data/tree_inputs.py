"""Raw columns as the matrix that trees read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.encoders import ENCODERS
from engine.data.encoders.base import TreeEncoder
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import Transforms, TreeInputsStep


@dataclass(frozen=True)
class TreeInputs:
    encoders: Sequence[TreeEncoder]
    # The rows that they were fitted on.
    train: Ints

    @classmethod
    def fit(cls, data: TrainingData, train: Ints, check_cancelled: CancelCheck) -> "TreeInputs":
        encoders = []
        for name, kind in data.table.types.items():
            check_cancelled()
            encoders.append(ENCODERS[kind].fit_for_trees(data, name, train))
        return cls(encoders, train)

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def is_cross_fitted(self) -> bool:
        """Whether the trees learn from other values than `matrix` gives for the training rows."""
        return any(encoder.cross_fitted is not None for encoder in self.encoders)

    def vectors(self, table: Table, rows: Ints) -> Iterator[Floats]:
        """The matrix, one column at a time."""
        for encoder in self.encoders:
            yield from encoder.transform(table, rows)

    def training_vectors(self, table: Table) -> Iterator[Floats]:
        """The training rows as the trees learn from them, one column at a time."""
        for encoder in self.encoders:
            if encoder.cross_fitted is None:
                yield from encoder.transform(table, self.train)
            else:
                yield from encoder.cross_fitted.T

    def matrix(self, table: Table, rows: Ints) -> Floats:
        out = np.empty((len(rows), self.width), order="F")
        for position, vector in enumerate(self.vectors(table, rows)):
            out[:, position] = vector
        return out

    def transforms(self) -> Transforms:
        scores = {
            encoder.column.name: encoder.scores.tolist()
            for encoder in self.encoders
            if encoder.scores is not None
        }
        columns = [encoder.column for encoder in self.encoders]
        return Transforms(columns=columns, steps=[TreeInputsStep(scores=scores)])

    def export(self, graph: Graph) -> str:
        """As `matrix`."""
        return graph.stack([vector for each in self.encoders for vector in each.export(graph)])
