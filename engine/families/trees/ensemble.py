"""Fitted trees as plain arrays, whichever family grew them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Arrays, Floats, Ints

# A split sends a row left when its `feature` is at most `number`. A leaf has feature −1, and
# `number` is what it gives. Children are counted from the tree's first node, which is its root.
NODE = np.dtype(
    [("feature", "i4"), ("number", "f8"), ("missing_left", "?"), ("left", "i4"), ("right", "i4")]
)
# An ONNX file cannot pass 2 GB, and takes many times its size in memory to load.
MAX_LEAVES = 10_000_000
TOO_LARGE = f"The model has more than {MAX_LEAVES:,} leaves, which is too large to store and serve."
_BLOCK_CELLS = 2**22
_NODE_NUMBERS = np.arange(256, dtype=np.uint8)[:, None]


@dataclass(frozen=True)
class Ensemble:
    nodes: Array
    # The number of nodes in each tree.
    sizes: Ints

    @classmethod
    def of(cls, trees: Sequence[Array]) -> "Ensemble":
        trees = [tree if len(tree) > 1 else _with_split(tree) for tree in trees]
        # Joining records as bytes skips a comparison of their fields for every tree.
        joined = np.concatenate([tree.view(np.uint8) for tree in trees]).view(NODE)
        return cls(joined, np.array([len(tree) for tree in trees]))

    @classmethod
    def load(cls, saved: Arrays) -> "Ensemble":
        return cls(saved["nodes"], saved["sizes"])

    def save(self) -> dict[str, Array]:
        return {"nodes": self.nodes, "sizes": self.sizes}

    @property
    def roots(self) -> Ints:
        roots: Ints = self.sizes.cumsum() - self.sizes
        return roots

    def walk(self, matrix: Floats) -> Iterator[Floats]:
        """For each tree, the number in each row's leaf."""
        for root, size in zip(self.roots.tolist(), self.sizes.tolist(), strict=True):
            tree = self.nodes[root : root + size]
            yield _sweep(tree, matrix) if size <= len(_NODE_NUMBERS) else _descend(tree, matrix)


def _with_split(leaf: Array) -> Array:
    """ONNX has no tree without a split, so a lone leaf stands on both sides of one."""
    return np.concatenate([np.array([(0, 0.0, False, 1, 2)], NODE), leaf, leaf])


def _descend(tree: Array, matrix: Floats) -> Floats:
    """Move all the rows down a level at a time, dropping those that have reached a leaf."""
    features, numbers = tree["feature"].astype(np.intp), tree["number"].copy()
    children = np.column_stack([tree["left"], tree["right"]]).astype(np.intp).ravel()
    cells, starts = matrix.ravel(order="F"), features * len(matrix)
    reached = np.empty(len(matrix), np.intp)
    rows, nodes = np.arange(len(matrix)), np.zeros(len(matrix), np.intp)
    while len(rows):
        values = cells.take(starts.take(nodes) + rows)
        goes_right = values > numbers.take(nodes)
        missing = np.flatnonzero(np.isnan(values))
        goes_right[missing] = ~tree["missing_left"][nodes[missing]]
        # Node i has its left child at 2i, and its right child next.
        nodes = children.take(2 * nodes + goes_right)
        reached[rows] = nodes
        going = np.flatnonzero(features.take(nodes) >= 0)
        rows, nodes = rows.take(going), nodes.take(going)
    return numbers.take(reached)


def _sweep(tree: Array, matrix: Floats) -> Floats:
    """Try every split on every row, from the leaves up.

    For a small tree, vector instructions do this faster than following each row's own path.
    """
    reached = list(_NODE_NUMBERS[: len(tree)])
    for node, (feature, number, missing_left, left, right) in reversed([*enumerate(tree.tolist())]):
        if feature < 0:
            continue
        # A comparison with NaN is false.
        if missing_left:
            holds, then, otherwise = matrix[:, feature] > number, reached[right], reached[left]
        else:
            holds, then, otherwise = matrix[:, feature] <= number, reached[left], reached[right]
        # `np.where(holds, then, otherwise)` without its branches. The bytes wrap around.
        reached[node] = holds.view(np.uint8) * (then - otherwise) + otherwise
    numbers: Floats = tree["number"].take(reached[0])
    return numbers


def row_blocks(rows: int, width: int) -> list[slice]:
    """Stretches of rows whose matrices are of a bounded size."""
    step = max(1, _BLOCK_CELLS // width)
    return [slice(start, start + step) for start in range(0, rows, step)]
