"""The last scaling: each term to mean 0 and variance 1 on the training rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.families.polynomial.blocks import Block
from engine.families.polynomial.terms import Terms

EPSILON = float(np.finfo(np.float64).eps)
# The squares of terms beyond this, or below its inverse, are not safe in float64.
LARGEST_TERM = 1e150


@dataclass(frozen=True)
class Scaling:
    """The first term is the constant and stays as it is. Any other that never varies becomes 0."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, mean: Floats, variance: Floats, size: Floats, rows: int) -> "Scaling":
        """A spread that rounding could leave in values of this `size` counts as none."""
        spread = np.sqrt(variance.clip(min=0))
        spread[spread <= np.maximum(max(rows, 64) * EPSILON * size, 1 / LARGEST_TERM)] = 0
        mean[0], spread[0] = 0, 1
        return cls(mean, spread)

    @cached_property
    def inverse(self) -> Floats:
        return np.divide(1, self.spread, out=np.zeros(len(self.spread)), where=self.spread > 0)

    def up_to(self, width: int) -> "Scaling":
        return Scaling(self.mean[:width], self.spread[:width])

    def unscaled(self, weights: Floats) -> Floats:
        """Weights for the terms as they are, from rows of weights for the scaled terms."""
        unscaled = weights * self.inverse
        unscaled[:, 0] -= unscaled @ self.mean
        return unscaled

    def scaled_sums(self, sums: Floats) -> Floats:
        """Weighted sums of the scaled terms, from those of the terms as they are."""
        return (sums - sums[..., :1] * self.mean) * self.inverse

    def nulls(self, terms: Terms) -> Floats:
        """Orthonormal rows of weights that are known to change no score.

        A term may be constant, and a category's indicators may add up to one.
        """
        constant = np.flatnonzero(self.spread == 0)
        full = [
            span
            for span in terms.category_spans
            if self.mean[span].sum() > 1 - 1e-12 and self.spread[span].any()
        ]
        nulls = np.zeros((len(full) + len(constant), len(self.mean)))
        for null, span in zip(nulls, full, strict=False):
            null[span] = self.spread[span] / np.linalg.norm(self.spread[span])
        nulls[len(full) + np.arange(len(constant)), constant] = 1
        return nulls


def measure(blocks: Iterable[Block], width: int, first: int = 0) -> Scaling:
    """From the blocks, which this overwrites. Terms before `first` are passed over."""
    centre, sums, squares = np.zeros((3, width))
    rows = 0
    for block in blocks:
        start = max(first, block.dense_start)
        values = block.dense[start - block.dense_start :]
        if not rows:
            # Near the mean, so that the variance keeps its digits, and exact for a constant.
            centre[start:] = values[:, 0] + (values - values[:, :1]).mean(axis=1)
        rows += values.shape[1]
        values -= centre[start:, None]
        sums[start:] += values.sum(axis=1)
        squares[start:] += np.vecdot(values, values)
        if first < block.dense_start:
            sums[:start] += block.sparse.sum(axis=0)
            squares[:start] = sums[:start]
    mean = centre + sums / rows
    return Scaling.of(mean, squares / rows - (sums / rows) ** 2, np.abs(mean), rows)
