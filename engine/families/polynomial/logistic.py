"""Logistic regression, binary or multinomial, along a path of λs."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.shape import output_count
from engine.data.training_data import TrainingData
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.curvature import Imprecise
from engine.families.polynomial.descent import Descent, NotConverged
from engine.families.polynomial.design import DesignMatrix, LogisticProblem
from engine.families.polynomial.least_squares import Tall, Wide
from engine.families.polynomial.paths import LambdaPath, Solution, Unsolved
from engine.families.polynomial.sharing import Grams
from engine.families.polynomial.spectra import Spectrum
from engine.search import costs

# With fewer rows × terms, a pass is all overhead and float32 gains nothing.
LEAST_SINGLE_CELLS = 2**17
# Solutions are scored together, but in time for a deadline: after this many units' overhead.
UNITS_HELD = 10
# The intercept of a class that no training row has. Its probability is exactly 0.
ABSENT = -1e30
NOT_CONVERGED = "The fit did not converge. Raise `lambda`, or lower `degree`."


class Precision(IntEnum):
    """Of the passes over the rows. Coefficients and the Hessian's factors are always float64."""

    SINGLE = 0
    DOUBLE = 1
    WHITENED = 2


def solve(
    paths: Sequence[LambdaPath],
    bases: Sequence[Basis],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[Basis, list[Solution] | Unsolved]]:
    longest_hold = costs.seconds({"polynomial.unit": UNITS_HELD})
    for basis in bases:
        for path in paths:
            solver = _Solver(basis, path, data, check_cancelled)
            held, held_since = [], 0.0
            for lambda_, indices in path.indices.items():
                try:
                    held.append(Solution(indices, path.degree, solver.coefficients(lambda_)))
                except NotConverged:
                    yield basis, Unsolved(indices, NOT_CONVERGED)
                if held and solver.spent - held_since >= longest_hold:
                    yield basis, held
                    held, held_since = [], solver.spent
            # Its terms are let go before the next ones are built.
            del solver
            if held:
                yield basis, held


class _Solver:
    """Starts in the cheapest arithmetic, and moves on whenever that proves too coarse."""

    def __init__(
        self, basis: Basis, path: LambdaPath, data: TrainingData, check_cancelled: CancelCheck
    ) -> None:
        self._basis, self._tolerance, self._data = basis, path.tolerance, data
        y = data.y[basis.train]
        totals = np.bincount(y, basis.weights, data.classes)
        self._present = np.flatnonzero(totals)
        if len(self._present) == 1:
            raise ArithmeticError("Only one class has training rows of weight above 0.")
        terms, outputs = basis.terms.up_to(path.degree), output_count(len(self._present))
        scaling = basis.scaling(path.degree, check_cancelled)
        codes = (np.cumsum(totals > 0) - 1)[y]
        self._problem = LogisticProblem(
            terms, scaling, basis.train, codes, basis.weights, outputs, check_cancelled
        )
        logs = np.log(totals[self._present])
        self._start = np.zeros((outputs, terms.width))
        self._start[:, 0] = logs - logs.mean() if outputs > 1 else logs[1] - logs[0]

        self._cheapest = Precision.DOUBLE
        if path.tolerance is not None:
            self._cheapest = Precision.WHITENED
        elif len(y) * terms.width * outputs >= LEAST_SINGLE_CELLS and not terms.dense_start:
            self._cheapest = Precision.SINGLE
        self._descent: Descent | None = None
        # Estimated seconds.
        self.spent = 0.0

    def coefficients(self, lambda_: float) -> Floats:
        """For the unscaled terms. Each λ starts from the one before."""
        # Without a penalty there may be no optimum, and the end must not depend on the other λs.
        if self._descent is None or not lambda_:
            self._restart(self._cheapest, self._start)
        while (found := self._minimised(lambda_ / self._basis.mean_weight)) is None:
            if self._precision is Precision.WHITENED:
                raise NotConverged
            assert self._descent
            self._restart(Precision(self._precision + 1), self._descent.reached)
        unscaled = self._problem.scaling.unscaled(found)
        return _over_all_classes(unscaled, self._present, self._data.classes)

    def _minimised(self, lambda_: float) -> Floats | None:
        assert self._descent
        before = self._descent.spent
        try:
            return self._descent.design.to_scaled(self._descent.minimise(lambda_))
        except Imprecise:
            return None
        finally:
            self.spent += self._descent.spent - before

    def _restart(self, precision: Precision, start: Floats) -> None:
        # The old terms are let go before the new ones are built.
        self._precision, self._descent = precision, None
        dtype = np.float32 if precision is Precision.SINGLE else np.float64
        spectrum = self._spectrum() if precision is Precision.WHITENED else None
        design = DesignMatrix(self._problem, dtype, spectrum)
        self._descent = Descent(design, design.from_scaled(start))

    def _spectrum(self) -> Spectrum:
        basis, terms, check = self._basis, self._problem.terms, self._problem.check_cancelled
        degree, no_target = terms.degree, np.zeros(terms.table.rows)
        if terms.width > len(basis.train):
            return Wide(basis, degree, no_target, check).spectrum(degree, self._tolerance)
        summed = Grams([basis], degree, no_target, self._data.weights, check).of(basis)
        return Tall(basis, degree, no_target, summed, check).spectrum(degree, self._tolerance)


def _over_all_classes(coefficients: Floats, present: Ints, classes: int) -> Floats:
    if len(present) == classes:
        return coefficients
    if len(present) == 2:
        coefficients = np.concatenate([-coefficients, coefficients]) / 2
    widened = np.zeros((classes, coefficients.shape[1]))
    widened[:, 0] = ABSENT
    widened[present] = coefficients
    return widened
