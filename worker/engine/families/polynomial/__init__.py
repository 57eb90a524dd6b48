"""Exact ridge and logistic regression on scaled polynomial terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from schemas.candidates import Polynomial
from schemas.transforms import Hinges, Powers, Scale, Step, Transforms
from worker.engine import columns
from worker.engine.arrays import Arrays, Floats, Ints
from worker.engine.families.base import Batch, Failure, Fit, Pulse, over_all_classes
from worker.engine.study import Fold, Study
from worker.engine.table import Table

if TYPE_CHECKING:
    from worker.engine.graph import Graph


def _apply(step: Step, values: Floats) -> Floats:
    if isinstance(step, Scale):
        return columns.apply_scale(step, values)
    if isinstance(step, Hinges):
        return np.hstack([values, (values[:, step.columns] - step.knots).clip(min=0)])
    return np.array([values[:, term].prod(axis=1) for term in step.powers]).T


def _terms(spec: Polynomial, table: Table, train: Ints) -> tuple[Transforms, Floats]:
    fitted = columns.fit_columns(table, train)
    numeric, _ = columns.matrix_widths(fitted)
    values = columns.matrix(fitted, table, train)
    steps: list[Step] = []

    def add(step: Step) -> Floats:
        steps.append(step)
        return _apply(step, values)

    if spec.standardize_first:
        values = add(columns.fit_scale(values, numeric))
    shares = np.arange(1, spec.knots + 1) / (spec.knots + 1)
    pairs = [
        (column, float(knot))
        for column in range(numeric * bool(spec.knots))
        for knot in np.unique(np.quantile(values[:, column], shares))
        if values[:, column].min() < knot < values[:, column].max()
    ]
    if pairs:
        values = add(Hinges(columns=[c for c, _ in pairs], knots=[k for _, k in pairs]))
    powers = [
        list(term)
        for degree in range(1, spec.degree + 1)
        for term in combinations_with_replacement(range(numeric), degree)
    ]
    values = add(Powers(powers=powers + [[at] for at in range(numeric, values.shape[1])]))
    values = add(columns.fit_scale(values))
    return Transforms(columns=fitted, steps=steps), values


def _softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = raised / raised.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True)
class Linear:
    fitted: Transforms
    weights: Floats
    intercept: Floats
    present: Ints
    classes: int

    def predict(self, table: Table, rows: Ints) -> Floats:
        values = columns.matrix(self.fitted.columns, table, rows)
        for step in self.fitted.steps:
            values = _apply(step, values)
        scores = values @ self.weights + self.intercept
        if not self.classes:
            return scores[:, 0]
        if self.classes == 2:
            scores = np.pad(scores, [(0, 0), (1, 0)])
        return over_all_classes(_softmax(scores), self.present, self.classes)

    def transforms(self) -> Transforms:
        one = self.classes <= 2
        return self.fitted.model_copy(
            update={
                "coefficients": (self.weights[:, 0] if one else self.weights.T).tolist(),
                "intercept": (self.intercept[0] if one else self.intercept).tolist(),
            }
        )

    def export(self, graph: "Graph") -> str:
        values = graph.matrix(self.fitted.columns)
        for step in self.fitted.steps:
            if isinstance(step, Scale):
                values = graph.scale(step, values)
            elif isinstance(step, Hinges):
                picked = graph.op("Gather", values, graph.ints(step.columns), axis=1)
                moved = graph.op("Sub", picked, graph.constant(step.knots))
                hinges = graph.op("Max", moved, graph.constant(0))
                values = graph.op("Concat", values, hinges, axis=1)
            else:
                padded = graph.op("Pad", values, graph.ints([0, 0, 0, 1]), graph.constant(1))
                for place in range(max(map(len, step.powers))):
                    at = [term[place] if place < len(term) else -1 for term in step.powers]
                    factor = graph.op("Gather", padded, graph.ints(at), axis=1)
                    values = graph.op("Mul", values, factor) if place else factor
        product = graph.op("MatMul", values, graph.constant(self.weights))
        return graph.link(graph.op("Add", product, graph.constant(self.intercept)), self.classes)

    def files(self) -> Mapping[str, bytes]:
        return {}


def _solve(spec: Polynomial, study: Study, train: Ints, pulse: Pulse) -> Linear:
    fitted, terms = _terms(spec, study.table, train)
    y = study.y[train]
    pulse()
    left, values, right = np.linalg.svd(terms, full_matrices=False)
    kept = values > values[0] * (spec.rank_tolerance or max(terms.shape) * 2e-16)
    left, values, right = left[:, kept], values[kept], right[kept]
    if not study.classes:
        weights = right.T @ (left.T @ (y - y.mean()) * values / (values**2 + spec.lambda_))
        return Linear(fitted, weights[:, None], np.array([y.mean()]), np.arange(0), 0)

    from scipy.optimize import minimize

    present = np.unique(y)
    wanted = (y[:, None] == present).astype(float)
    shrink = 1 / np.sqrt(values**2 + 4 * spec.lambda_)
    white = np.column_stack([left * values * shrink, np.full(len(y), len(y) ** -0.5)])
    penalty = np.append(spec.lambda_ * shrink**2, 0)[:, None] * (2 if study.classes == 2 else 1)

    def cost(flat: Floats) -> tuple[float, Floats]:
        pulse()
        guess = flat.reshape(-1, len(present))
        shares = _softmax(white @ guess)
        loss = -np.log((shares * wanted).sum(axis=1).clip(min=1e-300)).sum()
        slope = white.T @ (shares - wanted) + penalty * guess
        return loss + (penalty * guess**2).sum() / 2, slope.ravel()

    start = np.zeros(white.shape[1] * len(present))
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    found = found.reshape(-1, len(present))
    if study.classes == 2:
        found = found[:, 1:] - found[:, :1]
    weights = right.T @ (found[:-1] * shrink[:, None])
    return Linear(fitted, weights, found[-1] * len(y) ** -0.5, present, study.classes)


def seconds(spec: Polynomial, study: Study, rows: int) -> float:
    terms = spec.terms(len(study.features), 0)
    return 1e-3 + rows * terms * (terms + 100) * 1e-10 * max(1, 2 * study.classes)


def batches(specs: Sequence[Polynomial], study: Study) -> list[Batch]:
    return [Batch(range(len(specs)), range(len(study.folds)))]


def score(
    specs: Sequence[Polynomial], folds: Sequence[Fold], study: Study, pulse: Pulse
) -> Iterator[Fit | Failure]:
    for fold in folds:
        for index, spec in enumerate(specs):
            model = _solve(spec, study, fold.train, pulse)
            error = study.error(fold.train, model.predict(study.table, fold.train))
            parameters = model.weights.size + model.intercept.size
            yield Fit(index, fold, model.predict(study.table, fold.cv), error, parameters)


def fit(spec: Polynomial, study: Study, saved: Arrays | None, pulse: Pulse) -> Linear:
    return _solve(spec, study, study.final.train, pulse)


def transforms(specs: Sequence[Polynomial], study: Study) -> list[Transforms]:
    shapes = [spec.replace(lambda_=0.0, rank_tolerance=None) for spec in specs]
    distinct = {spec.key: spec for spec in shapes}
    fitted = {key: _terms(each, study.table, study.final.train)[0] for key, each in distinct.items()}
    return [fitted[spec.key] for spec in shapes]


def warm_up() -> None:
    pass
