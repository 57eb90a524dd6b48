"""From probabilities to a class, in NumPy and in the ONNX graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from engine.arrays import Floats, Ints
from engine.export.graph import Graph
from schemas.decisions import EVEN_ODDS, Threshold
from schemas.labels import Label


@dataclass(frozen=True)
class Cutoff:
    """Of two classes, `positive` is predicted from this probability on."""

    positive: int = 1
    threshold: float = EVEN_ODDS

    @classmethod
    def at(cls, positive: int, threshold: float) -> "Cutoff":
        """At even odds a tie goes to the second class, whichever is positive."""
        return cls() if threshold == EVEN_ODDS else cls(positive, threshold)

    @classmethod
    def of(cls, decision: Threshold | None, labels: Sequence[Label] | None) -> "Cutoff":
        if decision is None or labels is None:
            return cls()
        return cls.at(labels.index(decision.positive), decision.threshold)


LIKELIEST = Cutoff()


def predicted_classes(probabilities: Floats, cutoff: Cutoff = LIKELIEST) -> Ints:
    if probabilities.shape[1] == 2:
        flagged = probabilities[:, cutoff.positive] >= cutoff.threshold
        return np.where(flagged, cutoff.positive, 1 - cutoff.positive)
    classes: Ints = probabilities.argmax(axis=1)
    return classes


def decided(probabilities: Floats, cutoff: Cutoff) -> Floats:
    """Probabilities whose likeliest class is the predicted one, for metrics that count mistakes."""
    if cutoff == LIKELIEST:
        return probabilities
    certain: Floats = np.eye(2)[predicted_classes(probabilities, cutoff)]
    return certain


def export_classes(graph: Graph, probabilities: str, classes: int, cutoff: Cutoff) -> str:
    """As `predicted_classes`."""
    if classes > 2:
        return graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    positive = graph.op("Gather", probabilities, graph.ints(cutoff.positive), axis=1)
    comparison = "GreaterOrEqual" if cutoff.positive == 1 else "Less"
    second = graph.op(comparison, positive, graph.constant(cutoff.threshold))
    return graph.op("Cast", second, to=TensorProto.INT64)
