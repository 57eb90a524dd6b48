"""The target of a fold's training rows, as the compiled code needs it."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.training_data import NO_ROWS, TrainingData


@dataclass(frozen=True)
class Targets:
    # Positions in `present`, or the target in multiples of `unit`.
    y: Floats
    # The number of classes, and those that these rows hold. Zero and none for regression.
    classes: int
    present: Ints
    # Gradients are float32 and a node is pure below a fixed variance, so the target is brought to
    # a spread near 1. Dividing by a power of two rounds nothing.
    unit: float = 1.0


def fit_targets(data: TrainingData, train: Ints) -> Targets:
    y = data.y[train]
    if not data.classes:
        unit = power_of_two(np.ptp(y))
        return Targets(y / unit, 0, NO_ROWS, unit)
    seen = np.bincount(y) > 0
    return Targets((seen.cumsum() - 1.0)[y], data.classes, np.flatnonzero(seen))


def power_of_two(size: float) -> float:
    """The largest that is at most `size`, or a half for zero."""
    return float(np.ldexp(0.5, np.frexp(size)[1]))
