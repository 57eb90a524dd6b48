"""The columns as LightGBM is given them, and the way back from its splits to the raw columns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.families.boosting import COPIES, MOST_THRESHOLDS

# A larger shift would round LightGBM's thresholds around zero to zero on the way back.
_LARGEST_SHIFT = 900


class Recoding(Protocol):
    """Of one column."""

    def apply(self, values: Floats) -> Array:
        """A line for each of LightGBM's features."""

    def restore(self, copies: Ints, thresholds: Floats) -> Floats:
        """Thresholds on those lines, as thresholds on the column that part its values alike."""


@dataclass(frozen=True)
class Shifted:
    """The column × 2^shift, since LightGBM takes any value within 1e-35 of zero for zero."""

    shift: int

    @classmethod
    def fit(cls, values: Floats) -> "Shifted":
        """A small column comes up to about 1. Others are halved, so that no midpoint overflows."""
        _, exponent = np.frexp(np.fmax.reduce(np.abs(values), initial=0))
        return cls(int(np.clip(-exponent, -1, _LARGEST_SHIFT)))

    def apply(self, values: Floats) -> Array:
        with np.errstate(over="ignore"):
            return values[None] * 2.0**self.shift

    def restore(self, copies: Ints, thresholds: Floats) -> Floats:
        return thresholds / 2.0**self.shift


@dataclass(frozen=True)
class Coarsened:
    """Copies of the column, each cut at a few random thresholds of its own.

    LightGBM cannot draw thresholds for a tree, but it can draw features, and so one of the copies.
    """

    # Every threshold that could be drawn, ascending, and then infinity.
    edges: Floats
    # For each copy, the positions in `edges` that end its bins.
    drawn: Ints

    @classmethod
    def fit(cls, values: Floats, count: int, random: np.random.Generator) -> "Coarsened":
        known = np.sort(values[~np.isnan(values)])
        rises = np.flatnonzero(known[1:] > known[:-1])
        if len(rises) > MOST_THRESHOLDS:
            quantiles = np.linspace(0, rises[-1], MOST_THRESHOLDS + 1)[1:]
            rises = rises[np.unique(np.searchsorted(rises, quantiles))]
        edges = np.append(known[rises] / 2 + known[rises + 1] / 2, np.inf)
        # A copy has one threshold in each of `count` equal stretches. Within a stretch, each copy
        # draws from a part of its own.
        count = min(count, len(rises))
        within = (np.arange(COPIES)[:, None] + random.random((COPIES, count))) / COPIES
        drawn = ((np.arange(count) + within) * len(rises) / max(1, count)).astype(np.intp)
        return cls(edges, np.column_stack([drawn, np.full(COPIES, len(rises))]))

    def apply(self, values: Floats) -> Array:
        """Each value's bin. NaN sorts after infinity, and so takes the entry after the last."""
        bins = np.full((COPIES, len(self.edges) + 1), np.nan, np.float32)
        bins[:, :-1] = [np.searchsorted(ends, np.arange(len(self.edges))) for ends in self.drawn]
        return bins.take(np.searchsorted(self.edges, values), axis=1)

    def restore(self, copies: Ints, thresholds: Floats) -> Floats:
        last_on_left = np.minimum(thresholds, self.drawn.shape[1] - 1).astype(np.intp)
        restored: Floats = self.edges[self.drawn[copies, last_on_left]]
        return restored
