"""A whole family in one file: the training mean, plus a shrunk slope along each column.

A test puts it in a copy of the source, as `engine/families/toy.py`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.data.dense_inputs import DenseInputs
from engine.families.base import DOUBLE, Family
from engine.families.fits import Fit
from schemas.candidates import Single
from schemas.transforms import Transforms


class Toy(Single):
    family: Literal["toy"] = "toy"
    damping: float = 0.0


@dataclass(frozen=True)
class ToyModel:
    inputs: DenseInputs
    slopes: np.ndarray
    intercept: float

    def predict(self, table, rows):
        return self.inputs.matrix(table, rows) @ self.slopes + self.intercept

    def transforms(self):
        return Transforms(columns=self.inputs.columns)

    def export(self, graph):
        sums = graph.op("MatMul", self.inputs.export(graph), graph.constant(self.slopes))
        return graph.op("Add", sums, graph.constant(self.intercept))

    def files(self):
        return {}


def fitted(spec, data, train):
    inputs = DenseInputs.fit(data, train)
    x, y = inputs.matrix(data.table, train), data.y[train]
    centred = x - x.mean(axis=0)
    slopes = centred.T @ y / np.square(centred).sum(axis=0) / (1 + spec.damping)
    return ToyModel(inputs, slopes, y.mean() - x.mean(axis=0) @ slopes)


class ToyFamily(Family):
    always_named = ("damping",)
    penalty = "damping"

    def fitter(self):
        return self

    def score(self, specs, folds, data, check_cancelled):
        for fold in folds:
            for index, spec in enumerate(specs):
                model = fitted(spec, data, fold.train)
                on_train, on_cv = (model.predict(data.table, r) for r in (fold.train, fold.cv))
                yield from Fit.of(fold, data, on_train, on_cv, len(model.slopes)).at(index)

    def fit(self, spec, data, saved, check_cancelled):
        return fitted(spec, data, data.final.train)

    def transforms(self, specs, data):
        return [self.fit(specs[0], data, None, None).transforms()] * len(specs)

    def work(self, spec, data, rows):
        return {"load.cell": rows * data.shape(rows).width.dense}

    def memory(self, spec, shape):
        return 2 * DOUBLE * shape.rows * shape.width.dense


FAMILY = ToyFamily()
