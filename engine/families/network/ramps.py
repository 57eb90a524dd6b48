"""`knots`: each numeric column also enters as ramps from one of its quantiles to the next.

ReLU layers are slow to learn sharp turns in a single column, and ramps give them those ready made
(the piecewise linear encoding of Gorishniy, Rubachev and Babenko, 2022). A ramp is the difference
of two hinges, so the stored model takes plain hinges, and its first layer does the subtraction.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.families.network.layers import Layer
from schemas.transforms import Hinges

# In standard deviations. Over a narrower gap, the difference of two hinges loses too many digits.
_NARROWEST_GAP = 1e-5
# A column's ramps move together, so at full height they would drown out the other inputs.
_HEIGHT = 0.5


def ramp_ends(values: Floats, weights: Floats, knots: int) -> list[float]:
    """The least value, up to `knots` quantiles and the greatest; or none if that is one ramp."""
    distinct, codes = np.unique(values, return_inverse=True)
    # A value that fills most of a column, often zero, must leave some knots for the others.
    reached = np.minimum(np.bincount(codes, weights), weights.sum() / (knots + 1)).cumsum()
    quantiles = distinct[np.searchsorted(reached, np.linspace(0, reached[-1], knots + 2))]
    ends = quantiles[np.diff(quantiles, prepend=-np.inf) > _NARROWEST_GAP]
    return ends.tolist() if len(ends) > 2 else []


@dataclass(frozen=True)
class Ramps:
    """Ramp i is (matrix[:, starts[i]] − matrix[:, starts[i] + 1]) · slopes[i] − centres[i]."""

    # The matrix's columns before the hinges, and with them.
    plain: int
    width: int
    starts: Ints
    slopes: Floats
    # About each ramp's mean. Adam does better on centred inputs.
    centres: Floats

    @classmethod
    def of(cls, hinges: Hinges, plain: int) -> "Ramps":
        columns = np.array(hinges.columns, np.intp)
        starts = np.flatnonzero(np.diff(columns) == 0)
        first, end = (np.searchsorted(columns, columns[starts], side) for side in ("left", "right"))
        centres = _HEIGHT * (1 - (starts - first + 0.5) / (end - first - 1))
        slopes = _HEIGHT / np.diff(hinges.knots)[starts]
        return cls(plain, plain + len(columns), plain + starts, slopes, centres)

    @property
    def inputs(self) -> int:
        return self.plain + len(self.starts)

    def encode(self, matrix: Floats) -> Floats:
        """What the network is trained on: the plain columns, then the ramps."""
        if not len(self.starts):
            return matrix
        ramps = matrix[:, self.starts] - matrix[:, self.starts + 1]
        ramps *= self.slopes
        ramps -= self.centres
        return np.hstack([matrix[:, : self.plain], ramps])

    def on_hinges(self, first: Layer) -> Layer:
        """The first layer that gives on the matrix what this one gives on its encoding."""
        on_plain, on_ramps = np.split(first.kernel, [self.plain])
        kernel = np.zeros((self.width, len(first.bias)))
        kernel[: self.plain] = on_plain
        rises = on_ramps * self.slopes[:, None]
        kernel[self.starts] += rises
        kernel[self.starts + 1] -= rises
        return Layer(kernel, first.bias - self.centres @ on_ramps)
