"""The class shares in a forest's leaves. Most are zero, so only the others are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, numpy_helper
from scipy import sparse

from worker.engine.arrays import Array, Arrays, Floats, Ints
from worker.engine.graph import Graph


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

        Layer j adds each leaf's j-th class. The leaves are ranked by how many classes they hold,
        so a layer's table ends where the leaves have no j-th class, with a zero for all the rest.
        """
        order = np.argsort(-self.held, kind="stable")
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        firsts = (self.held.cumsum() - self.held)[order]
        leaves = graph.op("Cast", leaves, to=TensorProto.INT32)
        ranked = graph.op("Gather", graph.constant(ranks, np.int32), leaves)
        shape = graph.op("Concat", graph.op("Shape", leaves, end=1), graph.ints([width]), axis=0)
        sums = graph.op("ConstantOfShape", shape, value=numpy_helper.from_array(np.zeros(1)))
        for layer, size in enumerate(len(order) - np.bincount(self.held).cumsum()[:-1]):
            cells = firsts[:size] + layer
            classes = graph.constant(np.append(columns[self.classes[cells]], 0), np.int32)
            shares = graph.constant(np.append(self.shares[cells], 0))
            ranked = graph.op("Min", ranked, graph.constant(size, np.int32))
            added = graph.op("Gather", classes, ranked), graph.op("Gather", shares, ranked)
            sums = graph.op("ScatterElements", sums, *added, axis=1, reduction="add")
        return sums
