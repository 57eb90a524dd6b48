"""From probabilities to a class, in NumPy and in the ONNX graph."""

import numpy as np
from onnx import TensorProto

from engine.arrays import Floats, Ints
from engine.export.graph import Graph

# Of two classes, the second is predicted from this probability on.
THRESHOLD = 0.5


def predicted_classes(probabilities: Floats) -> Ints:
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= THRESHOLD).astype(np.intp)
    classes: Ints = probabilities.argmax(axis=1)
    return classes


def export_classes(graph: Graph, probabilities: str, classes: int) -> str:
    """As `predicted_classes`."""
    if classes > 2:
        return graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    second = graph.op("Gather", probabilities, graph.ints(1), axis=1)
    likely = graph.op("GreaterOrEqual", second, graph.constant(THRESHOLD))
    return graph.op("Cast", likely, to=TensorProto.INT64)
