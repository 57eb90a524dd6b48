"""Logistic regression, binary or multinomial, along a path of λs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.shape import output_count
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.curvature import Imprecise
from engine.families.polynomial.descent import Descent, NotConverged
from engine.families.polynomial.design import Design, Examples
from engine.families.polynomial.least_squares import Tall, Wide
from engine.families.polynomial.scaling import measure
from engine.families.polynomial.sharing import Summaries
from engine.families.polynomial.solutions import LambdaPath, Solution, Unsolved, lambda_paths
from engine.families.polynomial.spectra import Spectrum
from schemas.candidates import Polynomial

# With fewer rows × terms, a pass is all overhead and float32 gains nothing.
LEAST_SINGLE_CELLS = 2**17
LEAST_SAMPLE_ROWS = 15_000
# Solutions are handed on after about this much work, so that a time limit finds them scored.
HOLD_SECONDS = 0.25
# The intercept of a class that no training row has. Its probability is exactly 0.
ABSENT = -1e30
NOT_CONVERGED = "The fit did not converge. Raise `lambda`, or lower `degree`."


def solve(
    specs: Mapping[int, Polynomial],
    bases: Sequence[Basis],
    y: Ints,
    classes: int,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[int, list[Solution] | Unsolved]]:
    """A fold's position with some of its solutions, until all are given."""
    for fold, basis in enumerate(bases):
        counts = np.bincount(y[basis.train], minlength=classes)
        present = np.flatnonzero(counts)
        codes = (np.cumsum(counts > 0) - 1)[y[basis.train]]
        for path in lambda_paths(specs):
            solver = _Solver(basis, path, codes, counts[present], check_cancelled)
            held, handed_at = [], 0.0
            for lambda_, indices in path.indices.items():
                try:
                    weights = _over_all_classes(solver.weights(lambda_), present, classes)
                    held.append(Solution(indices, path.degree, weights))
                except NotConverged:
                    yield fold, Unsolved(indices, NOT_CONVERGED)
                if held and abs(solver.spent - handed_at) >= HOLD_SECONDS:
                    yield fold, held
                    held, handed_at = [], solver.spent
            del solver
            if held:
                yield fold, held


class _Solver:
    """Starts in the cheapest arithmetic, and moves on whenever that proves too coarse.

    The stages are float32 passes, float64 passes, and float64 passes over whitened terms. The
    weights and the Hessian's factors are float64 throughout.
    """

    def __init__(
        self, basis: Basis, path: LambdaPath, y: Ints, counts: Ints, check_cancelled: CancelCheck
    ) -> None:
        self._basis, self._tolerance = basis, path.tolerance
        terms, outputs = basis.terms.up_to(path.degree), output_count(len(counts))
        scaling = measure(terms.blocks(basis.train, check_cancelled), terms.width)
        self._examples = Examples(terms, scaling, basis.train, y, outputs, check_cancelled)
        logs = np.log(counts)
        self._start = np.zeros((outputs, terms.width))
        self._start[:, 0] = logs - logs.mean() if outputs > 1 else logs[1] - logs[0]
        large = len(y) * terms.width * outputs >= LEAST_SINGLE_CELLS and not terms.dense_start
        self._first_stage = 2 if path.tolerance is not None else 0 if large else 1
        self._stage = self._first_stage
        self._descent: Descent | None = None

    @property
    def spent(self) -> float:
        return self._descent.spent if self._descent else 0.0

    def weights(self, lambda_: float) -> Floats:
        """For the unscaled terms. Each λ starts from the one before."""
        # Without a penalty there may be no optimum, and the end must not depend on the other λs.
        descent = self._descent if lambda_ and self._descent else self._begin(lambda_)
        while True:
            try:
                found = descent.design.to_scaled(descent.minimise(lambda_))
                return self._examples.scaling.unscaled(found)
            except Imprecise:
                if descent.design.whitened:
                    raise NotConverged from None
            reached = descent.design.to_scaled(descent.point.weights)
            # The old terms are let go before the new ones are built.
            del descent
            self._stage, self._descent = self._stage + 1, None
            design = self._design()
            self._descent = descent = Descent(design, design.from_scaled(reached))

    def _begin(self, lambda_: float) -> Descent:
        design = (
            self._descent.design if self._descent and self._stage == self._first_stage else None
        )
        self._stage, self._descent = self._first_stage, None
        sample, design = self._on_sample(lambda_), design or self._design()
        start = sample.design.to_scaled(sample.point.weights) if sample else self._start
        self._descent = Descent(design, design.from_scaled(start))
        if sample:
            self._descent.borrow(sample, lambda_)
        return self._descent

    def _on_sample(self, lambda_: float) -> Descent | None:
        """With very many rows, a fit on a sample gives a start and a Hessian for little work."""
        examples = self._examples
        step = len(examples.rows) // max(LEAST_SAMPLE_ROWS, 100 * examples.terms.width)
        if step < 6 or len(np.unique(examples.y[::step])) <= examples.y.max():
            return None
        sample = replace(examples, rows=examples.rows[::step], y=examples.y[::step])
        descent = Descent(Design(sample, np.float64), self._start)
        with suppress(Imprecise, NotConverged):
            descent.minimise(max(lambda_ / step, 1.0))
        return descent

    def _design(self) -> Design:
        dtype = np.float64 if self._stage else np.float32
        return Design(self._examples, dtype, self._spectrum() if self._stage == 2 else None)

    def _spectrum(self) -> Spectrum:
        basis, terms, check_cancelled = (
            self._basis,
            self._examples.terms,
            self._examples.check_cancelled,
        )
        nothing = np.zeros(terms.table.rows)
        if terms.width > len(basis.train):
            return Wide(basis, terms.degree, nothing, check_cancelled).spectrum(
                terms.degree, self._tolerance
            )
        tall = Tall(Summaries([basis], terms.degree, nothing), 0, basis, check_cancelled)
        return tall.spectrum(terms.degree, self._tolerance)


def _over_all_classes(weights: Floats, present: Ints, classes: int) -> Floats:
    if len(present) == classes:
        return weights
    widened = np.zeros((classes, weights.shape[1]))
    widened[:, 0] = ABSENT
    widened[present] = weights if len(present) > 2 else np.concatenate([-weights, weights]) / 2
    return widened
