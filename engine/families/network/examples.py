"""Rows as training sees them, with a target of about unit size."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.shape import output_count
from engine.data.steps import fit_scale
from engine.families.network.layers import Layer, Layers, Link, forward, row_losses
from engine.families.network.padding import NEVER


@dataclass(frozen=True)
class Examples:
    inputs: Array
    targets: Array
    row_weights: Floats
    link: Link

    def loss(self, layers: Layers, check_cancelled: CancelCheck) -> float:
        """Without the penalty. Infinite for weights that have overflowed."""
        with np.errstate(all="ignore"):
            scores = forward(layers, self.inputs, check_cancelled)
            losses = row_losses(self.link, scores, self.targets)
            loss = float(np.average(losses, weights=self.row_weights))
        return loss if np.isfinite(loss) else np.inf

    def thinned(self, rows: int) -> "Examples":
        """About this many of the rows, evenly spread."""
        kept = slice(None, None, max(1, len(self.targets) // rows))
        return Examples(self.inputs[kept], self.targets[kept], self.row_weights[kept], self.link)


@dataclass(frozen=True)
class Coding:
    """The target in training: standardised, or numbered among the classes that are present."""

    present: Ints
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, y: Array, weights: Floats, classes: int) -> "Coding":
        if classes:
            return cls(np.flatnonzero(np.bincount(y)))
        y, weights = y[weights > 0], weights[weights > 0]
        scale = fit_scale(y[:, None], weights)
        return cls(np.empty(0, np.intp), scale.mean[0], scale.scale[0] if np.ptp(y) else 0.0)

    @property
    def link(self) -> Link:
        return Link.of(len(self.present))

    @property
    def outputs(self) -> int:
        return output_count(len(self.present))

    def encode(self, y: Array) -> Array:
        if self.link is Link.IDENTITY:
            return ((y - self.mean) / (self.spread or 1.0)).astype(np.float32)
        return np.searchsorted(self.present, y)

    def decoding(self, last: Layer, classes: int) -> Layer:
        """The last layer with the coding folded in: in the target's units, or over all classes."""
        if len(self.present) == classes:
            return Layer(last.kernel * self.spread, last.bias * self.spread + self.mean)
        kernel, bias = np.zeros((len(last.kernel), classes)), np.full(classes, NEVER)
        # With two classes present, the one score is the second's, against zero for the first.
        bias[self.present] = 0
        scored = self.present[-self.outputs :]
        kernel[:, scored], bias[scored] = last
        return Layer(kernel, bias)
