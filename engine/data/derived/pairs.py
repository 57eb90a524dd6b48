"""Arithmetic pairs: the sum, difference, product and ratio of two numbers.

A tree cuts along one column at a time, and these let it cut across two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.derived.base import DerivedEncoder, derived_name
from engine.data.derived.levels import binned, usefulness
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import DerivedColumns, Operator, Pair

# In NumPy, and in ONNX.
OPERATORS: dict[Operator, tuple[np.ufunc, str]] = {
    "+": (np.add, "Add"),
    "-": (np.subtract, "Sub"),
    "*": (np.multiply, "Mul"),
    "/": (np.divide, "Div"),
}


@dataclass(frozen=True)
class PairEncoder(DerivedEncoder):
    pairs: Sequence[Pair]

    @classmethod
    def fit(cls, data: TrainingData, train: Ints, paired: int, check: CancelCheck) -> "PairEncoder":
        """Of the `paired` most useful numbers. One with two values has nothing to add."""
        table, scores = data.table, {}
        for name in table.columns:
            check()
            if not table.holds_strings(name):
                values = table.numbers(name)[train]
                if len(np.unique(values)) > 2:
                    scores[name] = usefulness(data, train, binned(values))
        useful = sorted(
            sorted(scores, key=lambda name: -scores[name])[:paired], key=list(scores).index
        )
        return cls(
            [
                Pair(name=derived_name(f"{a!r} {sign} {b!r}"), left=a, operator=sign, right=b)
                for a, b in combinations(useful, 2)
                for sign in OPERATORS
            ]
        )

    @property
    def names(self) -> list[str]:
        return [pair.name for pair in self.pairs]

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        vectors = []
        for pair in self.pairs:
            left, right = (table.numbers(name)[rows] for name in (pair.left, pair.right))
            with np.errstate(all="ignore"):
                values = OPERATORS[pair.operator][0](left, right)
            values[np.isinf(values)] = np.nan
            vectors.append(values)
        return vectors

    def export(self) -> dict[str, Graph]:
        return {pair.name: _export(pair) for pair in self.pairs}

    def describe(self) -> list[DerivedColumns]:
        return list(self.pairs)


def _export(pair: Pair) -> Graph:
    graph = Graph(pair.name)
    values = graph.op(OPERATORS[pair.operator][1], pair.left, pair.right)
    graph.output(
        graph.op("Where", graph.op("IsInf", values), graph.constant(np.nan), values), pair.name
    )
    return graph
