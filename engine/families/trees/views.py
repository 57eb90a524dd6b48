"""What each boosted tree may split on: every column and bin edge, or some drawn for that tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from engine.arrays import Array, Ints
from engine.families.trees import compiled
from engine.families.trees.bins import MISSING, Bins
from schemas.candidates import Boosting


@dataclass(frozen=True)
class View:
    """The training rows' cells in some columns, in bins that may be coarser than the fold's."""

    cells: Array
    missing_bin: int
    splitter: Any
    # For each column, its position in the fold's bins, and the fold's edge that ends each bin.
    columns: Sequence[int]
    edges: Sequence[Sequence[int]]


def views(spec: Boosting, bins: Bins, rows: int, classes: int, seed: int) -> Iterator[View]:
    """A view of the first `rows` of `bins` for each tree, without end."""
    random = np.random.default_rng(seed)
    learnt, width = bins.cells[:, :rows], len(bins.edges)
    counts = np.array([len(edges) for edges in bins.edges], np.uint32)
    gaps = learnt.max(axis=1) == MISSING
    drawn = max(1, round(spec.tree_features * width))

    def view(columns: Ints, cells: Array, counts: Ints, edges: Sequence[Sequence[int]]) -> View:
        # Histograms end at the missing bin, so it comes straight after the others.
        missing_bin = int(counts.max())
        splitter = compiled.histogram_splitter(
            cells.T,
            counts,
            missing_bin,
            gaps[columns],
            l2_regularization=spec.lambda_,
            min_samples_leaf=spec.min_leaf_rows,
            hessians_are_constant=not classes,
            feature_fraction_per_split=spec.max_features,
            rng=random,
        )
        return View(cells.T, missing_bin, splitter, columns.tolist(), edges)

    def plain(columns: Ints) -> View:
        cells = learnt[columns]
        if gaps[columns].any():
            np.minimum(cells, np.full(rows, counts[columns].max(), np.uint8), out=cells)
        return view(columns, cells, counts[columns], [range(MISSING)] * len(columns))

    def coarse(columns: Ints) -> View:
        edges = _draw_edges(counts[columns], spec.random_thresholds, random)
        cells = _rebinned([learnt[column] for column in columns], edges)
        return view(
            columns, cells, np.full(len(columns), edges.shape[1], np.uint32), edges.tolist()
        )

    if drawn == width and not spec.random_thresholds:
        yield from repeat(plain(np.arange(width)))
    while True:
        columns = np.sort(random.permutation(width)[:drawn])
        yield coarse(columns) if spec.random_thresholds else plain(columns)


def _draw_edges(counts: Ints, thresholds: int, random: np.random.Generator) -> Ints:
    """For each column, an edge from each of `thresholds` equal stretches, and then its last."""
    inner, stretches = counts[:, None] - 1, np.arange(thresholds)
    drawn = (stretches + random.random((len(counts), thresholds))) * (inner / thresholds)
    # A column with no more edges than that keeps them all.
    edges = np.minimum(np.where(inner > thresholds, drawn.astype(np.intp), stretches), inner)
    return np.hstack([edges, inner])


def _rebinned(columns: Sequence[Array], edges: Ints) -> Array:
    """Each cell's new bin is the number of these edges below its old one."""
    starts = np.arange(len(edges))[:, None] * 256
    marks = np.bincount((starts + edges + 1).ravel(), minlength=256 * len(edges))
    tables = marks.reshape(-1, 256).cumsum(axis=1, dtype=np.uint8)
    # `bytes.translate` looks bytes up several times faster than `take`.
    pairs = zip(columns, tables, strict=True)
    joined = b"".join([cells.tobytes().translate(table.data) for cells, table in pairs])
    return np.frombuffer(joined, np.uint8).reshape(len(edges), -1)
