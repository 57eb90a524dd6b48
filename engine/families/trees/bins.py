"""A fold's rows in at most 255 bins a column, made once for every boosting fit on the fold."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.training_data import TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.families.trees import compiled

# The edges are quantiles of a sample of this many rows.
EDGE_ROWS = 200_000
# The bin of a missing cell, and the most bins of other cells.
MISSING = 255
_QUANTILES = np.linspace(0, 100, MISSING + 1)[1:-1] / 100


@dataclass(frozen=True)
class Bins:
    # For each column, the upper edge of each bin. The last is infinite.
    edges: list[Floats]
    # A row for each column: the training rows as they are learnt from, then the rows to predict.
    cells: Array


def fit_bins(
    training: TreeInputs, predicted: Ints, data: TrainingData, check_cancelled: CancelCheck
) -> Bins:
    inputs, rows = training, len(training.train)
    sample: Ints | slice = slice(None)
    if rows > EDGE_ROWS:
        sample = np.sort(np.random.default_rng(data.seed).choice(rows, EDGE_ROWS, replace=False))
    edges = []
    cells = np.empty((inputs.width, rows + len(predicted)), np.uint8)
    vectors = zip(
        training.training_vectors(data.table), inputs.vectors(data.table, predicted), strict=True
    )
    for column, (learnt, new) in zip(cells, vectors, strict=True):
        check_cancelled()
        inner = _inner_edges(learnt[sample])
        column[:rows] = compiled.binned(learnt, inner, MISSING)
        column[rows:] = compiled.binned(new, inner, MISSING)
        edges.append(np.append(inner, np.inf))
    return Bins(edges, cells)


def _inner_edges(values: Floats) -> Floats:
    """scikit-learn's edges, from one sort where it takes three."""
    known = np.sort(values[~np.isnan(values)])
    rises = np.flatnonzero(known[1:] > known[:-1])
    if len(rises) < MISSING:
        return known[rises] / 2 + known[rises + 1] / 2
    # A quantile that falls exactly between two rows is their midpoint.
    places = len(known) * _QUANTILES - 1
    below = places.astype(np.intp)
    low, high = known[below], known[below + 1]
    return np.unique(np.where(places == below, high - (high / 2 - low / 2), high))
