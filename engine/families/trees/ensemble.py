"""Fitted trees as plain arrays, whichever family grew them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Arrays, Floats, Ints
from engine.families.trees import compiled

# A split sends a row left when its `feature` is at most `number`. A leaf has feature −1, and
# `number` is what it gives. Children are counted from the tree's first node, which is its root.
NODE = np.dtype(
    [("feature", "i4"), ("number", "f8"), ("missing_left", "?"), ("left", "i4"), ("right", "i4")]
)
# An ONNX file cannot pass 2 GB, and takes many times its size in memory to load.
MAX_LEAVES = 10_000_000
TOO_LARGE = f"The model has more than {MAX_LEAVES:,} leaves, which is too large to store and serve."
_BLOCK_CELLS = 2**22
# A sweep pays with this many rows for each node.
_SWEEP_ROWS = 50
_NODE_NUMBERS = np.arange(256, dtype=np.uint8)[:, None]


@dataclass(frozen=True)
class Ensemble:
    nodes: Array
    # The number of nodes in each tree.
    sizes: Ints

    @classmethod
    def of(cls, trees: Sequence[Array]) -> "Ensemble":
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
            if size <= min(256, len(matrix) // _SWEEP_ROWS):
                yield _sweep(tree, matrix)
            else:
                yield compiled.walk(compiled.walkable(tree), matrix)


def _sweep(tree: Array, matrix: Floats) -> Floats:
    """Try every split on every row, from the leaves up.

    For a small tree, vector instructions do this faster than a walk can guess its branches.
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
        reached[node] = holds.view(np.uint8) * (then - otherwise) + otherwise
    numbers: Floats = tree["number"].take(reached[0])
    return np.broadcast_to(numbers, len(matrix))


def leaf_count(tree: Array) -> int:
    return (len(tree) + 1) // 2


def row_blocks(rows: int, width: int) -> list[slice]:
    """Stretches of rows whose matrices are of a bounded size."""
    step = max(1, _BLOCK_CELLS // width)
    return [slice(start, start + step) for start in range(0, rows, step)]
