"""Quick linear looks at a sample of the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from engine.arrays import Array, Floats, Ints
from engine.data.table import Table
from engine.data.training_data import TrainingData

MOST_ROWS = 1_000
FEWEST_ROWS = 200
MOST_CELLS = 200_000
MOST_STEPS = 24


def sample_size(data: TrainingData) -> int:
    return min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // max(1, len(data.table.columns))))


def drawn(rows: Ints, most: int, seed: int) -> Ints:
    """At most this many of the rows, in random order."""
    random = np.random.default_rng(seed)
    return rows[random.choice(len(rows), min(most, len(rows)), replace=False)]


def cells(table: Table, names: Sequence[str], rows: Ints) -> Floats:
    """A row for each column: its numbers with NaN for a blank, or its category codes."""
    values = np.array([table.keys(name)[rows] for name in names], np.float64)
    return values.reshape(len(names), len(rows))


def unit(values: Array) -> Floats:
    """Centred and of length one along the last axis, so that a dot product is a correlation.

    Blanks take the mean. A constant becomes zeros.
    """
    known = ~np.isnan(values)
    values = np.where(known, values, 0.0)
    values /= np.maximum(np.abs(values).max(axis=-1, keepdims=True), np.finfo(float).tiny)
    count = np.maximum(known.sum(axis=-1, keepdims=True), 1)
    values = (values - values.sum(axis=-1, keepdims=True) / count) * known
    length = np.linalg.norm(values, axis=-1, keepdims=True)
    scaled: Floats = values / np.where(length > 1e-12, length, np.inf)
    return scaled


def ranks(values: Floats) -> Floats:
    """From 0 to 1, with equal values at their mean rank."""
    return np.asarray(pc.rank_quantile(values), np.float64)


def numeric_target(data: TrainingData, rows: Ints) -> Floats:
    """The target, or a one for the commonest class among these rows."""
    y = data.y[rows]
    if data.classes:
        y = y + 1 == np.bincount(y + 1).argmax()
    return np.asarray(y, np.float64)


@dataclass(frozen=True)
class LinearFit:
    # In the order in which they were taken.
    columns: list[int]
    residuals: Floats
    # The share of the target's variance that is left, adjusted for the columns taken.
    unexplained: float


def forward_fit(columns: Floats, target: Floats, most: int = MOST_STEPS) -> LinearFit:
    """Least squares on `unit` vectors, taking the most useful column at each step."""
    count = len(target)
    steps = min(most, len(columns), count // 4)
    basis = np.zeros((steps, count))
    # Each column's squared length, and its product with the target, outside the basis so far.
    lengths, products = np.square(columns).sum(axis=1), columns @ target
    residuals, taken = target.copy(), list[int]()
    for step in range(steps):
        gains = np.square(products) / np.where(lengths > 1e-10, lengths, np.inf)
        best = int(gains.argmax())
        if gains[best] < 1e-20:
            break
        direction = columns[best] - (basis[:step] @ columns[best]) @ basis[:step]
        basis[step] = direction = direction / np.linalg.norm(direction)
        along, overlaps = direction @ residuals, columns @ direction
        residuals -= along * direction
        products -= along * overlaps
        lengths -= np.square(overlaps)
        taken.append(best)
    left = float(residuals @ residuals) * (count - 1) / (count - 1 - len(taken))
    return LinearFit(taken, residuals, left)
