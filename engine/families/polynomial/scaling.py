"""The last scaling: each term to mean 0 and variance 1 on the training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.families.polynomial.blocks import times_roots
from engine.families.polynomial.terms import Terms

EPSILON = float(np.finfo(np.float64).eps)
# The squares of terms beyond this, or below its inverse, are not safe in float64.
LARGEST_TERM = 1e150
CENTRING_ROWS = 256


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

    def unscaled(self, coefficients: Floats) -> Floats:
        """Rows of coefficients for the terms as they are, from those for the scaled terms."""
        unscaled = coefficients * self.inverse
        unscaled[:, 0] -= unscaled @ self.mean
        return unscaled

    def scaled_sums(self, sums: Floats) -> Floats:
        """Weighted sums of the scaled terms, from those of the terms as they are."""
        return (sums - sums[..., :1] * self.mean) * self.inverse

    def nulls(self, terms: Terms) -> Floats:
        """Orthonormal rows of coefficients that are known to change no score.

        A term may be constant, and a one-hot group may add up to one.
        """
        constant = np.flatnonzero(self.spread == 0)
        full = [
            span
            for span in terms.one_hot_spans
            if self.mean[span].sum() > 1 - 1e-12 and self.spread[span].any()
        ]
        nulls = np.zeros((len(full) + len(constant), len(self.mean)))
        for null, span in zip(nulls, full, strict=False):
            null[span] = self.spread[span] / np.linalg.norm(self.spread[span])
        nulls[len(full) + np.arange(len(constant)), constant] = 1
        return nulls


def measure(terms: Terms, rows: Ints, weights: Floats, check_cancelled: CancelCheck) -> Scaling:
    centre, sums, squares = np.zeros((3, terms.width))
    start = terms.dense_start
    for block in terms.blocks(rows, check_cancelled):
        values, own = block.dense, weights[block.span]
        if block.span.start == 0:
            # Near the mean, so that the variance keeps its digits, and exact for a constant.
            some = values[:, :CENTRING_ROWS]
            centre[start:] = some[:, 0] + np.average(some - some[:, :1], 1, own[:CENTRING_ROWS])
        values -= centre[start:, None]
        sums += block.sums(own[None])[0]
        weighted = times_roots(values, own)
        squares[start:] += np.vecdot(weighted, weighted)
    # The sparse terms are 0 or 1, and so their own squares.
    squares[:start] = sums[:start]
    shift = sums / weights.sum()
    mean = centre + shift
    return Scaling.of(mean, squares / weights.sum() - shift**2, np.abs(mean), len(rows))
