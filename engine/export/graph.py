"""Building `model.onnx`: raw named columns in, predictions out."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from engine.data.columns import indicator_count, number_columns
from engine.export import wire
from schemas.labels import label_text, match_spellings
from schemas.transforms import CategoryColumn, FittedColumn, Hinges, ModelCard, NumberColumn, Scale

ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
_IR_VERSION = 10


class Graph:
    """Nodes under construction. Values go by name, and a raw column's name is an input."""

    def __init__(self, name: str) -> None:
        self._prefix = f"modelpick/{name}"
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
        self._add(helper.make_node(kind, inputs, [output], domain=domain, **attributes), *encoded)
        return output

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

    def filled(self, columns: Sequence[NumberColumn]) -> str:
        raw = self.stack([column.name for column in columns])
        fills = self.constant([column.fill for column in columns])
        return self.op("Where", self.op("IsNaN", raw), fills, raw)

    def cycles(self, column: NumberColumn) -> str:
        rates = np.repeat([2 * np.pi / period for period in column.periods], 2)
        angles = self.op("Mul", self.filled([column]), self.constant(rates))
        # onnxruntime has a sine in float64, but not in every release a cosine.
        phases = self.constant([0, np.pi / 2] * len(column.periods))
        return self.op("Sin", self.op("Add", angles, phases))

    def codes(self, column: CategoryColumn) -> str:
        """As `columns.codes`. ONNX cannot fold case, so the likely spellings are spelt out."""
        known = column.categories
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        spellings = list(dict.fromkeys(case(value) for case in cases for value in known)) or [""]
        positions = np.array(match_spellings(spellings, known))
        return self.op(
            "LabelEncoder",
            column.name,
            domain=ML,
            keys_strings=spellings,
            values_int64s=np.where(positions < 0, len(known), positions).tolist(),
            default_int64=len(known),
        )

    def matrix(self, columns: Sequence[FittedColumn]) -> str:
        """As `columns.matrix`."""
        numbers = number_columns(columns)
        blocks = [self.filled(numbers)] if numbers else []
        # Neighbours with nothing but a missing-cell indicator share their nodes.
        for plain, run in groupby(
            filter(indicator_count, columns),
            lambda column: column.type == "number",
        ):
            if plain:
                blocks.append(self._blanks(run))
            else:
                blocks += [block for column in run for block in self._indicators(column)]
        return self.op("Concat", *blocks, axis=1) if len(blocks) > 1 else blocks[0]

    def _blanks(self, columns: Iterable[FittedColumn]) -> str:
        return self.to_double(self.op("IsNaN", self.stack([column.name for column in columns])))

    def _indicators(self, column: FittedColumn) -> list[str]:
        if isinstance(column, CategoryColumn):
            rows = np.eye(len(column.categories) + 1, indicator_count(column))
            return [self.op("Gather", self.constant(rows), self.codes(column))]
        waves = [self.cycles(column)] if column.periods else []
        return [*waves, self._blanks([column])] if column.indicator else waves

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


def member_output(member: str) -> str:
    return f"modelpick/{member}/output"


def assemble(parts: dict[str, bytes], weights: Sequence[float], card: ModelCard) -> bytes:
    """The whole model, from each member's serialised nodes and its weight."""
    graph = Graph("selected")
    mean, *others = [
        graph.op("Mul", member_output(member), graph.constant(weight))
        for member, weight in zip(parts, weights, strict=True)
    ]
    for other in others:
        mean = graph.op("Add", mean, other)

    taken = {column.name for column in card.inputs}
    outputs = []
    for name, value, kind, shape in _outputs(graph, mean, card):
        while name in taken:
            name += "_"
        graph.output(value, name)
        outputs.append(helper.make_tensor_value_info(name, kind, shape))
    inputs = [
        helper.make_tensor_value_info(
            column.name,
            TensorProto.STRING if column.type == "category" else TensorProto.DOUBLE,
            ["rows"],
        )
        for column in card.inputs
    ]
    shell = helper.make_model(
        helper.make_graph([], "modelpick", inputs, outputs),
        opset_imports=_OPSETS,
        ir_version=_IR_VERSION,
        producer_name="modelpick",
    )
    helper.set_model_props(shell, {"modelpick": card.model_dump_json()})
    return b"".join([*parts.values(), graph.serialise(), shell.SerializeToString()])


def _outputs(
    graph: Graph, mean: str, card: ModelCard
) -> list[tuple[str, str, int, list[str | int]]]:
    if card.labels is None:
        return [("prediction", mean, TensorProto.DOUBLE, ["rows"])]
    if len(card.labels) == 2:
        second = graph.op("Gather", mean, graph.ints(1), axis=1)
        likely = graph.op("GreaterOrEqual", second, graph.constant(0.5))
        chosen = graph.op("Cast", likely, to=TensorProto.INT64)
    else:
        chosen = graph.op("ArgMax", mean, axis=1, keepdims=0)
    label = graph.op("Gather", graph.constant(list(map(label_text, card.labels)), object), chosen)
    return [
        ("label", label, TensorProto.STRING, ["rows"]),
        ("probabilities", mean, TensorProto.DOUBLE, ["rows", len(card.labels)]),
    ]
