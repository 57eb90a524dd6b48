"""Growing one boosted tree, best split first: the tree that scikit-learn's grower would grow.

Rows to predict travel down the tree with the rows that shape it. They come after those in every
node, so the node's first rows are its training rows, and nothing is predicted afterwards.
"""

from heapq import heappop, heappush
from typing import Any

import numpy as np

from engine.arrays import Array, Floats
from engine.context import CancelCheck
from engine.families.trees import compiled
from engine.families.trees.bins import MISSING, Bins
from engine.families.trees.ensemble import NODE
from engine.families.trees.views import views
from schemas.candidates import Boosting

# A pulse follows the split of a node with this many cells, and every so many nodes.
_PULSE_CELLS = 2**20
_PULSE_NODES = 64
# Waiting leaves keep their histograms up to this many bins in all, at 20 bytes each.
_HISTOGRAM_BINS = 2**24
# NumPy compares with these faster than with Python's integers.
_BINS = [np.array(position, np.uint8) for position in range(MISSING + 1)]


class _Open(float):
    """A leaf that may yet be split. It orders as its gain negated, and by nothing else."""

    __slots__ = ("leaf",)
    leaf: tuple[int, Any, Any]


class Grower:
    """Grows trees on the first `rows` of `bins`."""

    def __init__(
        self,
        spec: Boosting,
        bins: Bins,
        rows: int,
        classes: int,
        seed: int,
        check_cancelled: CancelCheck,
    ) -> None:
        self._spec, self._check_cancelled = spec, check_cancelled
        self._edges = [edges.tolist() for edges in bins.edges]
        self._columns = list(bins.cells)
        self._learnt_gaps = (bins.cells[:, :rows].max(axis=1) == MISSING).tolist()
        self._any_gaps = (bins.cells.max(axis=1) == MISSING).tolist()
        self._rows = np.arange(bins.cells.shape[1], dtype=np.uint32)
        self._views = views(spec, bins, rows, classes, seed)

    def grow(self, gradients: Array, hessians: Array, scores: Floats) -> Array:
        """The tree's nodes. Every row's leaf is added to its score."""
        view = next(self._views)
        builder = compiled.histogram_builder(view.cells, view.missing_bin, gradients, hessians)
        count, subtract = builder.compute_histograms_brute, builder.compute_histograms_subtraction
        find = view.splitter.find_node_split
        rate, fewest = self._spec.learning_rate, 2 * self._spec.min_leaf_rows
        most_nodes, many_rows = 2 * self._spec.max_leaves - 1, _PULSE_CELLS // len(self._columns)
        nodes: list[tuple[int, float, bool, int, int]] = [(-1, 0.0, False, 0, 0)]
        room = _HISTOGRAM_BINS // (len(view.columns) * (view.missing_bin + 1))
        leaves = {0: self._rows}
        heap: list[_Open] = []

        def consider(node: int, size: int, histograms: Any, *sums_and_value: float) -> None:
            if size >= fewest and (split := find(size, histograms, *sums_and_value)).gain > 0:
                entry = _Open(-split.gain)
                entry.leaf = node, split, histograms if len(heap) < room else None
                heappush(heap, entry)

        size = len(gradients)
        histograms = count(self._rows[:size])
        totals = histograms.base[0]
        hessian = size if len(hessians) == 1 else totals["sum_hessians"].sum()
        if hessian >= view.splitter.min_hessian_to_split:
            consider(0, size, histograms, totals["sum_gradients"].sum(), hessian, 0.0)

        while heap:
            node, split, histograms = heappop(heap).leaf
            feature = view.columns[split.feature_idx]
            edge = view.edges[split.feature_idx][split.bin_idx]
            on_left, on_right = split.n_samples_left, split.n_samples_right
            # Where no training row is missing, a missing cell follows the majority.
            missing_left = (
                split.missing_go_to_left if self._learnt_gaps[feature] else on_left > on_right
            )
            rows = leaves.pop(node)
            cells = self._columns[feature].take(rows)
            goes_left = cells <= _BINS[edge]
            if missing_left and self._any_gaps[feature]:
                goes_left |= cells == _BINS[MISSING]
            left, right = len(nodes), len(nodes) + 1
            leaves[left], leaves[right] = rows.compress(goes_left), rows.compress(~goes_left)
            nodes[node] = feature, self._edges[feature][edge], missing_left, left, right
            nodes.append((-1, split.value_left * rate, False, 0, 0))
            nodes.append((-1, split.value_right * rate, False, 0, 0))
            if len(nodes) == most_nodes:
                break
            if on_left < fewest and on_right < fewest:
                continue
            if histograms is None:
                of_left, of_right = count(leaves[left][:on_left]), count(leaves[right][:on_right])
            # The larger child's histograms are the parent's less the smaller child's.
            elif on_left < on_right:
                of_left = count(leaves[left][:on_left])
                of_right = subtract(histograms, of_left)
            else:
                of_right = count(leaves[right][:on_right])
                of_left = subtract(histograms, of_right)
            sums = split.sum_gradient_left, split.sum_hessian_left, split.value_left
            consider(left, on_left, of_left, *sums)
            sums = split.sum_gradient_right, split.sum_hessian_right, split.value_right
            consider(right, on_right, of_right, *sums)
            if on_left + on_right + MISSING > many_rows or not right % _PULSE_NODES:
                self._check_cancelled()

        steps = np.array([nodes[node][1] for node in leaves])
        sizes = [len(rows) for rows in leaves.values()]
        np.add.at(scores, np.concatenate(list(leaves.values()), dtype=np.intp), steps.repeat(sizes))
        return np.array(nodes, NODE)
