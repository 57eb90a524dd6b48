"""The steps of `transforms.json` that several families take: scaling and hinges."""

import numpy as np

from engine.arrays import Floats
from schemas.transforms import Hinges, Scale


def fit_scale(train: Floats, weights: Floats, first: int | None = None) -> Scale:
    """Standardise the `first` columns, or all. A constant column becomes exact zeros."""
    mean, scale = np.zeros(train.shape[1]), np.ones(train.shape[1])
    scaled, shares = train[:, :first], weights / weights.sum()
    constant = scaled.min(axis=0) == scaled.max(axis=0)
    mean[:first] = np.where(constant, scaled[0], shares @ scaled)
    with np.errstate(over="raise"):
        spread = np.sqrt(shares @ np.square(scaled - mean[:first]))
    scale[:first] = np.where(spread == 0, 1.0, spread)
    return Scale(mean=mean.tolist(), scale=scale.tolist())


def apply_scale(step: Scale, values: Floats) -> Floats:
    """In place."""
    values -= np.array(step.mean)
    values /= np.array(step.scale)
    return values


def apply_hinges(step: Hinges, values: Floats) -> Floats:
    hinges = values[:, step.columns] - step.knots
    return np.hstack([values, np.maximum(hinges, 0, out=hinges)])
