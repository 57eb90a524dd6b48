"""A fitted polynomial: its predictions, its published transforms and its ONNX nodes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.table import Table
from engine.export.graph import Graph
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.export import score_nodes
from schemas.transforms import Transforms


def predictions(scores: Floats, classes: int) -> Floats:
    """From scores with a column for each example."""
    predicted: Floats
    if not classes:
        predicted = scores[0]
    elif classes == 2:
        predicted = expit(np.concatenate([-scores, scores])).T
    else:
        with np.errstate(all="ignore"):
            predicted = softmax(scores, axis=0).T
    return predicted


@dataclass(frozen=True)
class PolynomialModel:
    basis: Basis
    degree: int
    # For the unscaled terms, constant first.
    coefficients: Floats
    classes: int
    check_cancelled: CancelCheck

    def predict(self, table: Table, rows: Ints) -> Floats:
        terms = self.basis.terms.up_to(self.degree).on(table)
        (scores,) = terms.scores([self.coefficients], rows, self.check_cancelled)
        return predictions(scores, self.classes)

    def transforms(self) -> Transforms:
        scaling = self.basis.scaling(self.degree, self.check_cancelled)
        scaled = (self.coefficients * scaling.spread)[:, self.basis.published_order(self.degree)]
        intercept = self.coefficients[:, 0] + self.coefficients @ scaling.mean
        rows = slice(None) if self.classes > 2 else 0
        solved = {"coefficients": scaled[rows].tolist(), "intercept": intercept[rows].tolist()}
        return self.basis.transforms(self.degree, scaling).model_copy(update=solved)

    def export(self, graph: Graph) -> str:
        terms = self.basis.terms.up_to(self.degree)
        return graph.link(score_nodes(graph, terms, self.coefficients), self.classes)

    def files(self) -> Mapping[str, bytes]:
        return {}
