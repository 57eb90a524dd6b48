"""What a fold's training rows settle before any weight: fills, categories, scales and knots."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.encoders import encoder_of
from engine.data.table import Table
from engine.data.training_data import Fold, TrainingData
from engine.families.polynomial import monomials
from engine.families.polynomial.scaling import LARGEST_TERM, Scaling, measure
from engine.families.polynomial.terms import Terms, one_hots
from schemas.candidates import Polynomial
from schemas.transforms import Hinges, NumberColumn, Powers, Scale, Step, Transforms


class Basis:
    """Serves every degree and λ that share `knots` and `standardize_first`."""

    def __init__(
        self, spec: Polynomial, data: TrainingData, train: Ints, check_cancelled: CancelCheck
    ) -> None:
        self.train = train
        table, self.inputs = data.table, DenseInputs.fit(data, train)
        self.columns = self.inputs.columns
        self._standardized = spec.standardize_first
        numbers = [each for each in self.columns if isinstance(each, NumberColumn)]
        mean, scale = np.zeros(len(numbers)), np.ones(len(numbers))
        self._largest = 1.0
        knots = []
        for index, column in enumerate(numbers):
            check_cancelled()
            values = table.numbers(column.name).take(train)
            if column.indicator:
                values = np.where(np.isnan(values), column.fill, values)
            if spec.standardize_first:
                # The fill is the mean, with the gaps or without.
                mean[index] = column.fill
                values -= column.fill
                with np.errstate(over="raise"):
                    scale[index] = np.sqrt(values @ values / len(train)) or 1.0
            self._largest = max(self._largest, max(values.max(), -values.min()) / scale[index])
            knots.append(_knots(values / scale[index], spec.knots) if spec.knots else np.empty(0))
        bent = np.repeat(np.arange(len(numbers)), np.array(list(map(len, knots)), np.intp))
        categories, joined = one_hots(self.columns, table), np.concatenate([[], *knots])
        self.terms = Terms(table, numbers, categories, mean, scale, bent, joined)
        self._scalings: list[Scaling] = []

    def overflows(self, degree: int) -> bool:
        return bool(self._largest > (LARGEST_TERM / len(self.train)) ** (1 / degree))

    def on(self, table: Table, degree: int) -> Terms:
        """The same terms of another table's rows."""
        categories = one_hots(self.columns, table)
        return replace(self.terms, table=table, categories=categories, degree=degree)

    def scaling(self, degree: int, check_cancelled: CancelCheck) -> Scaling:
        """Each degree's terms are measured apart, so a term's figures are the same in any grid."""
        while len(self._scalings) < degree:
            terms = self.terms.up_to(len(self._scalings) + 1)
            known = len(self._scalings[-1].mean) if self._scalings else 0
            scaling = measure(terms.blocks(self.train, check_cancelled), terms.width, known)
            if known:
                scaling.mean[:known] = self._scalings[-1].mean
                scaling.spread[:known] = self._scalings[-1].spread
            self._scalings.append(scaling)
        return self._scalings[degree - 1]

    def published_order(self, degree: int) -> Ints:
        """Where each term of `transforms` is found in `terms`."""
        terms = self.terms.up_to(degree)
        spans, start = iter(terms.category_spans), terms.indicators_start
        order = list(range(terms.powers_start, terms.width))
        for column in self.columns:
            if column.type == "category":
                order += range(terms.width)[next(spans)]
            else:
                order += range(start, start := start + encoder_of(column).width.indicators)
        return np.array([*order, *range(terms.hinges_start, terms.powers_start)], np.intp)

    def transforms(self, degree: int, check_cancelled: CancelCheck) -> Transforms:
        terms, order = self.terms, self.published_order(degree)
        numeric, indicators = self.inputs.width.numbers, self.inputs.width.indicators
        steps: list[Step] = []
        if self._standardized:
            mean, scale = terms.mean.tolist(), terms.scale.tolist()
            steps.append(Scale(mean=mean + [0.0] * indicators, scale=scale + [1.0] * indicators))
        if len(terms.knots):
            steps.append(Hinges(columns=terms.bent.tolist(), knots=terms.knots.tolist()))
        once = [[column] for column in range(numeric, numeric + indicators + len(terms.knots))]
        steps.append(Powers(powers=[*map(list, monomials.factors(numeric, degree)), *once]))
        scaling = self.scaling(degree, check_cancelled)
        spread = np.where(scaling.spread > 0, scaling.spread, 1.0)
        steps.append(Scale(mean=scaling.mean[order].tolist(), scale=spread[order].tolist()))
        return Transforms(columns=self.columns, steps=steps)


def _knots(values: Floats, count: int) -> Floats:
    """Evenly spaced quantiles. A hinge at either end, or on two values, would add nothing."""
    values.sort()
    low, high = values[0], values[-1]
    if np.searchsorted(values, low, "right") >= np.searchsorted(values, high):
        return np.empty(0)
    below, share = np.divmod(np.arange(1, count + 1) * (len(values) - 1), count + 1)
    rise = (values[below + 1] - values[below]) * (share / (count + 1))
    knots: Floats = np.unique(values[below] + rise)
    return knots.compress((low < knots) & (knots < high))


# A basis goes with its fold. It holds its columns, so their identities cannot be reused.
_BASES: WeakKeyDictionary[Fold, dict[tuple[object, ...], Basis]] = WeakKeyDictionary()


def basis_for(
    spec: Polynomial, data: TrainingData, fold: Fold, check_cancelled: CancelCheck
) -> Basis:
    """Scoring, the winner's fit, its diagnosis and the stored transforms all ask for the same."""
    cells = tuple((name, id(column)) for name, column in data.table.columns.items())
    key = (spec.knots, spec.standardize_first, cells)
    known = _BASES.setdefault(fold, {})
    if key not in known:
        known[key] = Basis(spec, data, fold.train, check_cancelled)
    return known[key]
