"""What a fold's training rows settle before any coefficient: fills, categories, scales, knots."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.training_data import Fold, TrainingData
from engine.families.polynomial import monomials
from engine.families.polynomial.scaling import LARGEST_TERM, Scaling, measure
from engine.families.polynomial.terms import Terms, one_hots
from schemas.candidates import Polynomial
from schemas.transforms import Hinges, Powers, Scale, Step, Transforms


class Basis:
    """Serves every degree and λ that share `knots` and `standardize_first`."""

    def __init__(
        self, spec: Polynomial, data: TrainingData, fold: Fold, check_cancelled: CancelCheck
    ) -> None:
        # A row of weight 0 has no say in anything.
        self.train = fold.train[data.weights[fold.train] > 0]
        weights = data.weights[self.train]
        if not len(weights):
            raise ArithmeticError("Every training row has a weight of 0.")
        # The solvers get weights that average 1, and λ in the same units: the fit is the same.
        self.mean_weight = float(weights.mean())
        self.weights = weights / self.mean_weight
        self._standardized = spec.standardize_first

        inputs = DenseInputs.fit(data, self.train)
        mean, scale = np.zeros(inputs.width.numbers), np.ones(inputs.width.numbers)
        if spec.standardize_first:
            mean[:] = inputs.fills
        self._largest = 1.0
        bent: list[int] = []
        knots: list[float] = []
        for index, values in enumerate(inputs.numbers(data.table, self.train)):
            check_cancelled()
            if spec.standardize_first:
                values -= mean[index]
                with np.errstate(over="raise"):
                    scale[index] = np.sqrt(np.square(values) @ self.weights / len(values)) or 1.0
            self._largest = max(self._largest, max(values.max(), -values.min()) / scale[index])
            if spec.knots:
                own = _knots(values / scale[index], weights, spec.knots)
                bent += [index] * len(own)
                knots += own.tolist()
        groups = one_hots(inputs, data.table)
        hinges = np.array(bent, np.intp), np.array(knots)
        self.terms = Terms(data.table, inputs, groups, mean, scale, *hinges)

    def overflows(self, degree: int) -> bool:
        return bool(self._largest > (LARGEST_TERM / len(self.train)) ** (1 / degree))

    def scaling(self, degree: int, check_cancelled: CancelCheck) -> Scaling:
        return measure(self.terms.up_to(degree), self.train, self.weights, check_cancelled)

    def published_order(self, degree: int) -> Ints:
        """Where each term of `transforms` is found in `terms`."""
        terms = self.terms.up_to(degree)
        spans = dict(zip(terms.one_hots, terms.one_hot_spans, strict=True))
        order, start = list(range(terms.powers_start, terms.width)), terms.indicators_start
        for position, width in enumerate(terms.inputs.widths):
            if position in spans:
                order += range(spans[position].start, spans[position].stop)
            else:
                order += range(start, start + width.indicators)
                start += width.indicators
        return np.array([*order, *range(terms.hinges_start, terms.powers_start)], np.intp)

    def transforms(self, degree: int, scaling: Scaling) -> Transforms:
        terms, order = self.terms, self.published_order(degree)
        numbers, indicators = terms.inputs.width.numbers, terms.inputs.width.indicators
        steps: list[Step] = []
        if self._standardized:
            mean, scale = terms.mean.tolist(), terms.scale.tolist()
            steps.append(Scale(mean=mean + [0.0] * indicators, scale=scale + [1.0] * indicators))
        if len(terms.knots):
            steps.append(Hinges(columns=terms.bent.tolist(), knots=terms.knots.tolist()))
        once = [[column] for column in range(numbers, numbers + indicators + len(terms.knots))]
        steps.append(Powers(powers=[*map(list, monomials.factors(numbers, degree)), *once]))
        spread = np.where(scaling.spread > 0, scaling.spread, 1.0)
        steps.append(Scale(mean=scaling.mean[order].tolist(), scale=spread[order].tolist()))
        return Transforms(columns=terms.inputs.columns, steps=steps)


def _knots(values: Floats, weights: Floats, count: int) -> Floats:
    """Evenly spaced quantiles, as `np.quantile` gives on rows repeated by their weights.

    A hinge at either end, or on a column of two values, would add nothing.
    """
    order = np.argsort(values)
    values = values[order]
    low, high = values[0], values[-1]
    if not ((low < values) & (values < high)).any():
        return np.empty(0)
    # The lightest row counts as one copy at least.
    copies = np.cumsum(weights[order] / min(weights.min(), 1.0))
    rank, remainder = np.divmod(np.arange(1, count + 1) * (copies[-1] - 1), count + 1)
    below, above = values.take(np.searchsorted(copies, [rank, rank + 1], "right"), mode="clip")
    knots: Floats = np.unique(below + (above - below) * (remainder / (count + 1)))
    return knots.compress((low < knots) & (knots < high))
