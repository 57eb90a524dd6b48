"""Building ONNX nodes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from engine.export import wire
from schemas.transforms import Hinges, Scale

ML = "ai.onnx.ml"
_OURS = "modelpick/"


def cells_of(column: str) -> str:
    """The value that holds a raw column, once its markers are missing."""
    return f"{_OURS}cells of {column}"


class Graph:
    """Nodes under construction. Values go by name, and a raw column's name stands for its cells."""

    def __init__(self, name: str) -> None:
        self._prefix = f"{_OURS}{name}"
        # Of a GraphProto, in wire form.
        self._pieces: list[bytes] = []

    def op(
        self,
        kind: str,
        *inputs: str,
        domain: str = "",
        encoded: Iterable[bytes] = (),
        **attributes: Any,
    ) -> str:
        """Add a node. `encoded` holds further attributes, already in wire form."""
        output = f"{self._prefix}/{kind}{len(self._pieces)}"
        values = [name if name.startswith(_OURS) else cells_of(name) for name in inputs]
        self._add(helper.make_node(kind, values, [output], domain=domain, **attributes), *encoded)
        return output

    def input(self, column: str, markers: Sequence[float | str], blank: float | str) -> None:
        """Make the model's input the column's cells, with a missing one for each marker."""
        value, kind = column, object if isinstance(blank, str) else np.float64
        for at, marker in enumerate(markers):
            found, cleaned = (f"{_OURS}{step} {at} of {column}" for step in ("marker", "blank"))
            self._add(helper.make_node("Equal", [value, self.constant(marker, kind)], [found]))
            self._add(
                helper.make_node("Where", [found, self.constant(blank, kind), value], [cleaned])
            )
            value = cleaned
        self.output(value, cells_of(column))

    def _add(self, node: NodeProto, *encoded: bytes) -> None:
        self._pieces += wire.field(GraphProto.NODE_FIELD_NUMBER, node.SerializeToString(), *encoded)

    def constant(self, value: Any, dtype: type = np.float64) -> str:
        name = f"{self._prefix}/constant{len(self._pieces)}"
        tensor = numpy_helper.from_array(np.asarray(value, dtype), name).SerializeToString()
        self._pieces += wire.field(GraphProto.INITIALIZER_FIELD_NUMBER, tensor)
        return name

    def ints(self, value: Any) -> str:
        return self.constant(value, np.int64)

    def to_double(self, value: str) -> str:
        return self.op("Cast", value, to=TensorProto.DOUBLE)

    def stack(self, vectors: Sequence[str]) -> str:
        """Vectors as the columns of a matrix."""
        joined = self.op("Concat", *vectors, axis=0)
        return self.op("Transpose", self.op("Reshape", joined, self.ints([len(vectors), -1])))

    def as_column(self, vector: str) -> str:
        return self.op("Unsqueeze", vector, self.ints([1]))

    def split_at_spaces(self, strings: str) -> str:
        """A row of pieces for each string, padded with ""."""
        pieces = f"{self._prefix}/StringSplit{len(self._pieces)}"
        outputs = [pieces, f"{pieces}/counts"]
        self._add(helper.make_node("StringSplit", [strings], outputs, delimiter=" "))
        return pieces

    def filled(self, values: str, fills: float | Sequence[float]) -> str:
        """With NaN replaced by the fill, or by each column's."""
        return self.op("Where", self.op("IsNaN", values), self.constant(fills), values)

    def scale(self, step: Scale, values: str) -> str:
        centred = self.op("Sub", values, self.constant(step.mean))
        return self.op("Div", centred, self.constant(step.scale))

    def hinges(self, step: Hinges, values: str) -> str:
        picked = self.op("Gather", values, self.ints(step.columns), axis=1)
        hinges = self.op("Relu", self.op("Sub", picked, self.constant(step.knots)))
        return self.op("Concat", values, hinges, axis=1)

    def link(self, scores: str, classes: int) -> str:
        """Predictions from raw scores: one column for regression or two classes, else one each."""
        if not classes:
            return self.op("Reshape", scores, self.ints([-1]))
        if classes == 2:
            scores = self.op("Pad", scores, self.ints([0, 1, 0, 0]))
        return self.op("Softmax", scores, axis=1)

    def output(self, value: str, name: str) -> None:
        self._add(helper.make_node("Identity", [value], [name]))

    def serialise(self) -> bytes:
        """As a part of a model, which other parts can follow."""
        return b"".join(wire.field(ModelProto.GRAPH_FIELD_NUMBER, *self._pieces))
