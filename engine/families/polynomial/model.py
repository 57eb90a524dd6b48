"""A fitted polynomial: its predictions, its published transforms and its ONNX nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.table import Table
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.export import score_nodes
from schemas.transforms import Transforms

if TYPE_CHECKING:
    from engine.export.graph import Graph


def predictions(scores: Floats, classes: int) -> Floats:
    """From scores with a column for each example, which this may overwrite."""
    if not classes:
        values: Floats = scores[0]
        return values
    if classes == 2:
        shares = np.empty((2, scores.shape[1]))
        odds = np.exp(np.minimum(scores[0], 700, out=scores[0]), out=shares[1])
        np.reciprocal(total := odds + 1, out=shares[0])
        odds /= total
        return shares.T
    with np.errstate(all="ignore"):
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
    return scores.T


@dataclass(frozen=True)
class PolynomialModel:
    basis: Basis
    degree: int
    # For the unscaled terms, constant first.
    weights: Floats
    classes: int
    check_cancelled: CancelCheck

    def predict(self, table: Table, rows: Ints) -> Floats:
        (scores,) = self.basis.on(table, self.degree).scores(
            [self.weights], rows, self.check_cancelled
        )
        return predictions(scores, self.classes)

    def transforms(self) -> Transforms:
        scaling = self.basis.scaling(self.degree, self.check_cancelled)
        coefficients = (self.weights * scaling.spread)[:, self.basis.published_order(self.degree)]
        intercept = self.weights[:, 0] + self.weights @ scaling.mean
        rows = slice(None) if self.classes > 2 else 0
        solved = {
            "coefficients": coefficients[rows].tolist(),
            "intercept": intercept[rows].tolist(),
        }
        return self.basis.transforms(self.degree, self.check_cancelled).model_copy(update=solved)

    def export(self, graph: "Graph") -> str:
        return graph.link(score_nodes(graph, self.basis, self.degree, self.weights), self.classes)

    def files(self) -> Mapping[str, bytes]:
        return {}
