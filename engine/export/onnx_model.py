"""`model.onnx`: raw named columns in, predictions out."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from onnx import TensorProto, helper

from engine.data.encoders import ENCODERS
from engine.data.terms import terms
from engine.evaluation.decision import Cutoff, export_classes
from engine.export.graph import ML, Graph
from schemas.labels import label_text
from schemas.transforms import ModelCard, ModelInput

_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
_IR_VERSION = 10


def member_output(member: str) -> str:
    return f"modelpick/{member}/output"


def assemble(
    parts: Mapping[str, bytes],
    weights: Sequence[float],
    card: ModelCard,
    derived: Iterable[bytes] = (),
) -> bytes:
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
            TensorProto.STRING if ENCODERS[column.type].holds_strings else TensorProto.DOUBLE,
            # A program that feeds raw cells by position, as vectors, must fail on prepared text.
            ["rows", 1] if column.characters else ["rows"],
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
    cells = Graph("inputs")
    for column in card.inputs:
        cells.input(column.name, column.markers, _blank(column))
    nodes = [cells.serialise(), *derived, *parts.values(), graph.serialise()]
    return b"".join([*nodes, shell.SerializeToString()])


def _blank(column: ModelInput) -> float | str:
    if column.characters:
        return terms("", column.characters)
    return "" if ENCODERS[column.type].holds_strings else np.nan


def _outputs(
    graph: Graph, mean: str, card: ModelCard
) -> list[tuple[str, str, int, list[str | int]]]:
    if card.labels is None:
        return [("prediction", mean, TensorProto.DOUBLE, ["rows"])]
    chosen = export_classes(graph, mean, len(card.labels), Cutoff.of(card.decision, card.labels))
    label = graph.op("Gather", graph.constant(list(map(label_text, card.labels)), object), chosen)
    return [
        ("label", label, TensorProto.STRING, ["rows"]),
        ("probabilities", mean, TensorProto.DOUBLE, ["rows", len(card.labels)]),
    ]
