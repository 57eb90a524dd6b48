"""The target and weights of a fold's training rows, in the range that the libraries need."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.training_data import NO_ROWS, TrainingData


@dataclass(frozen=True)
class Targets:
    # Positions in `present`, or (target − offset) / unit.
    y: Floats
    # In multiples of `mean_weight`.
    weights: Floats
    mean_weight: float
    # The number of classes, and those that these rows hold. Zero and none for regression.
    classes: int
    present: Ints
    # LightGBM holds the target in float32, and scikit-learn takes a node below a fixed variance
    # for pure. So the target is moved until its range touches zero, and given a spread near 1.
    offset: float = 0.0
    unit: float = 1.0


def fit_targets(data: TrainingData, train: Ints) -> Targets:
    y, mean_weight = data.y[train], float(data.weights[train].mean())
    weights = data.weights[train] / mean_weight
    if data.classes:
        seen = np.bincount(y) > 0
        positions = (seen.cumsum() - 1.0)[y]
        return Targets(positions, weights, mean_weight, data.classes, np.flatnonzero(seen))
    counted = y[weights > 0]
    offset, unit = float(np.clip(0, counted.min(), counted.max())), power_of_two(np.ptp(counted))
    return Targets((y - offset) / unit, weights, mean_weight, 0, NO_ROWS, offset, unit)


def power_of_two(size: float) -> float:
    """The largest that is at most `size`, or a half for zero. Dividing by it rounds nothing."""
    return float(np.ldexp(0.5, np.frexp(size)[1]))
