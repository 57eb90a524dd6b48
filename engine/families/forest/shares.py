"""The class shares in a forest's leaves. Most are zero, so only the others are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, numpy_helper
from scipy import sparse

from engine.arrays import Array, Arrays, Floats, Ints
from engine.export.graph import Graph


@dataclass(frozen=True)
class Shares:
    """Leaf after leaf, the classes that it holds and their shares."""

    held: Ints
    classes: Ints
    shares: Floats

    @classmethod
    def of(cls, leaves: Floats) -> "Shares":
        cells = np.flatnonzero(leaves)
        leaf, classes = np.divmod(cells, leaves.shape[1])
        return cls(np.bincount(leaf).astype("i4"), classes.astype("i4"), leaves.ravel()[cells])

    @classmethod
    def join(cls, parts: Sequence["Shares"]) -> "Shares":
        saved = [part.save() for part in parts]
        return cls.load({name: np.concatenate([each[name] for each in saved]) for name in saved[0]})

    @classmethod
    def load(cls, saved: Arrays) -> "Shares":
        return cls(saved["held"], saved["classes"], saved["shares"])

    def save(self) -> dict[str, Array]:
        return {"held": self.held, "classes": self.classes, "shares": self.shares}

    def sums(self, leaves: Ints, classes: int) -> Floats:
        """The sum of the shares in each row of leaves."""
        bounds = np.concatenate([[0], self.held.cumsum()])
        table = sparse.csr_array((self.shares, self.classes, bounds), (len(self.held), classes))
        reached = sparse.csr_array(
            (np.ones(leaves.size), leaves.ravel(), np.arange(len(leaves) + 1) * leaves.shape[1]),
            (len(leaves), len(self.held)),
        )
        sums: Floats = (reached @ table).toarray()
        return sums

    def export(self, graph: Graph, leaves: str, columns: Ints, width: int) -> str:
        """As `sums`, with class i in `columns[i]`.

        A leaf of a `TreeEnsemble` adds to one column only, so the trees name their leaves. Each
        round then adds the next class of every leaf reached, and drops the leaves with no more.
        """
        ends = self.held.cumsum()
        has_next = np.ones(len(self.shares), bool)
        has_next[ends - 1] = False
        classes = graph.constant(columns[self.classes], np.int32)
        shares, follows = graph.constant(self.shares), graph.constant(has_next, bool)
        flat, one = graph.ints([-1]), graph.constant(1, np.int32)

        def to_int(value: str) -> str:
            return graph.op("Cast", value, to=TensorProto.INT32)

        rows, trees = graph.op("Shape", leaves, end=1), graph.op("Shape", leaves, start=1)
        size = graph.op("Mul", rows, graph.ints(width))
        sums = graph.op("ConstantOfShape", size, value=numpy_helper.from_array(np.zeros(1)))
        # For each leaf reached, where its row starts in `sums`, and which of its classes is next.
        starts = graph.op("Range", graph.ints(0), graph.op("Squeeze", size), graph.ints(width))
        starts = graph.op("Expand", graph.op("Unsqueeze", to_int(starts), flat), trees)
        starts, reached = (graph.op("Reshape", each, flat) for each in (starts, to_int(leaves)))
        cells = graph.op("Gather", graph.constant(ends - self.held, np.int32), reached)
        for done in range(self.held.max()):
            if done:
                more = graph.op("Gather", follows, cells)
                starts, cells = (graph.op("Compress", each, more) for each in (starts, cells))
                # The step is 1. Taking it from `sums` keeps one round in memory at a time.
                cells = graph.op("Add", cells, graph.op("Min", to_int(graph.op("Size", sums)), one))
            places = graph.op("Add", starts, graph.op("Gather", classes, cells))
            added = graph.op("Gather", shares, cells)
            sums = graph.op("ScatterElements", sums, places, added, reduction="add")
        return graph.op("Reshape", sums, graph.ints([-1, width]))
