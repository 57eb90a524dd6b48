"""From raw columns to a network's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.steps import apply_hinges, apply_scale, fit_scale
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from engine.families.network.ramps import Ramps, ramp_ends
from schemas.transforms import Hinges, Scale, Transforms

# The float64 matrix is only ever built this many cells at a time.
_BLOCK_CELLS = 2**18
_FEWEST_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Inputs:
    """Numbers are standardised, indicators stay as they are, and any hinges come last."""

    transforms: Transforms

    @classmethod
    def fit(
        cls, data: TrainingData, train: Ints, knots: int, check_cancelled: CancelCheck
    ) -> "Inputs":
        fitted = DenseInputs.fit(data, train)
        width, weights = fitted.width.dense, data.weights[train]
        means, scales = [0.0] * width, [1.0] * width
        hinged: list[int] = []
        ends: list[float] = []
        for index, vector in enumerate(fitted.numbers(data.table, train)):
            check_cancelled()
            values = vector[:, None]
            own = fit_scale(values, weights)
            means[index], scales[index] = own.mean[0], own.scale[0]
            if knots:
                own_ends = ramp_ends(apply_scale(own, values)[:, 0], weights, knots)
                ends += own_ends
                hinged += [index] * len(own_ends)
        hinges = [Hinges(columns=hinged, knots=ends)] if ends else []
        return cls(
            Transforms(columns=fitted.columns, steps=[Scale(mean=means, scale=scales), *hinges])
        )

    @cached_property
    def _dense(self) -> DenseInputs:
        return DenseInputs.load(self.transforms.columns)

    @property
    def _scale(self) -> Scale:
        return next(step for step in self.transforms.steps if isinstance(step, Scale))

    @property
    def _hinges(self) -> Hinges | None:
        return next((step for step in self.transforms.steps if isinstance(step, Hinges)), None)

    @cached_property
    def ramps(self) -> Ramps:
        return Ramps.of(self._hinges or Hinges(columns=[], knots=[]), len(self._scale.mean))

    def blocks(self, table: Table, rows: Ints) -> Iterator[tuple[slice, Floats]]:
        """The transformed matrix, a stretch of `rows` at a time."""
        size = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // self.ramps.width)
        for start in range(0, len(rows), size):
            stretch = slice(start, start + size)
            block = self._dense.matrix(table, rows[stretch])
            block = apply_scale(self._scale, block)
            yield stretch, apply_hinges(self._hinges, block) if self._hinges else block

    def for_training(self, table: Table, rows: Ints, check_cancelled: CancelCheck) -> Array:
        inputs = np.empty((len(rows), self.ramps.inputs), np.float32)
        for stretch, block in self.blocks(table, rows):
            check_cancelled()
            inputs[stretch] = self.ramps.encode(block)
        return inputs

    def export(self, graph: Graph) -> str:
        values = graph.scale(self._scale, self._dense.export(graph))
        return graph.hinges(self._hinges, values) if self._hinges else values
