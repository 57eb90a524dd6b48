"""One fold's least-squares problem at any degree, by the cheapest route that keeps its digits.

Each problem's `path` gives, for each λ, a row of coefficients for the unscaled terms, and the
weighted sum of squared residuals.
"""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtpqrt

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.scaling import EPSILON, Scaling
from engine.families.polynomial.spectra import (
    ACCURACY,
    NormalEquations,
    Spectrum,
    default_tolerance,
    singular,
)


class Tall:
    """More rows than terms: from the Gram matrix, or from the QR triangle where that is poor."""

    def __init__(
        self,
        basis: Basis,
        degree: int,
        y: Floats,
        summed: tuple[Floats, Floats],
        check_cancelled: CancelCheck,
    ) -> None:
        """`summed` is from `Grams.of`, at this degree."""
        self._basis, self._degree, self._y = basis, degree, y
        self._check_cancelled = check_cancelled
        self._rows = rows = len(basis.train)
        gram, norms = summed
        self._sizes, self._y_norm = norms[:-1] / np.sqrt(rows), norms[-1]
        mean = gram[0] / rows
        centred = gram - np.outer(gram[0], mean)
        self._y_mean, self._y_squares = mean[-1], centred[-1, -1]
        self._scaling = Scaling.of(mean[:-1], centred.diagonal()[:-1] / rows, self._sizes, rows)
        inverse = self._scaling.inverse
        self._right = centred[-1, :-1] * inverse
        self._gram = centred[:-1, :-1] * inverse * inverse[:, None]
        # Centring magnifies a term's rounding by its size over its spread. Counts are exact, but
        # any other variance that comes out as 0 may have been rounded away.
        self._magnification = np.where(inverse > 0, self._sizes * inverse, 1 / EPSILON)
        self._magnification[: basis.terms.indicators_start] = 1
        self._magnification[self._sizes == 0] = 1

    def path(self, degree: int, lambdas: Floats, tolerance: float | None) -> tuple[Floats, Floats]:
        width = self._basis.terms.up_to(degree).width
        right = self._right[1:width]
        if tolerance is None and (normal := self._normal(degree)):
            solved = normal.solve(right, lambdas, self._check_cancelled)
            if solved is not None:
                squares = np.vecdot(solved, solved)
                residuals = self._y_squares - solved @ right - lambdas * squares
                # Near a perfect fit this difference cancels.
                rounding = EPSILON * self._y_norm**2 + normal.noise * squares
                if (rounding <= ACCURACY / 10 * residuals).all():
                    return _unscaled(self._scaling.up_to(width), self._y_mean, solved), residuals
        triangle, scaling = self._triangle
        left, spectrum = self._singular(width, tolerance)
        solved, residuals = _by_svd(left, spectrum, triangle[1:width, -1], lambdas)
        beyond = triangle[width:, -1]
        return _unscaled(scaling.up_to(width), self._y_mean, solved), residuals + beyond @ beyond

    def spectrum(self, degree: int, tolerance: float | None) -> Spectrum:
        normal = self._normal(degree) if tolerance is None else None
        if normal and (spectrum := normal.spectrum(least_lambda=0)):
            return spectrum
        return self._singular(self._basis.terms.up_to(degree).width, tolerance)[1]

    def _normal(self, degree: int) -> NormalEquations | None:
        basis, terms = self._basis, self._basis.terms.up_to(degree)
        scaling = self._scaling.up_to(terms.width)
        gram = self._gram[1 : terms.width, 1 : terms.width]
        centring = EPSILON * self._magnification[: terms.width].max() ** 2
        if centring > ACCURACY / 10:
            return None

        def lengths(directions: Floats) -> Floats:
            coefficients, squares = _unscaled(scaling, 0, directions), np.zeros(len(directions))
            for block in terms.blocks(basis.train, self._check_cancelled):
                squares += np.square(block.scores(coefficients)) @ basis.weights[block.span]
            return np.sqrt(squares)

        noise = EPSILON * float(np.linalg.norm(gram)) + centring * self._rows
        tolerance = default_tolerance(self._rows, len(gram))
        return NormalEquations(gram, scaling.nulls(terms)[:, 1:], noise, lengths, tolerance)

    @cached_property
    def _triangle(self) -> tuple[Floats, Scaling]:
        """R of [terms, y] = QR. Its rows after the constant's are those of the centred columns."""
        basis, terms = self._basis, self._basis.terms.up_to(self._degree)
        triangle = np.zeros((terms.width + 1, terms.width + 1), order="F")
        y, roots = self._y[basis.train], np.sqrt(basis.weights)
        # The columns that LAPACK takes at a time. Few terms go faster in narrow panels.
        panel = min(terms.width, 8 if terms.width < 100 else 32)
        for block in terms.blocks(basis.train, self._check_cancelled):
            more = np.vstack([block.full(), y[block.span]])
            more *= roots[block.span]
            triangle = dtpqrt(0, panel, triangle, more.T, overwrite_a=True, overwrite_b=True)[0]
        mean, centred = triangle[0, :-1] / triangle[0, 0], triangle[1:, :-1]
        variance = np.square(centred).sum(axis=0) / self._rows
        return triangle, Scaling.of(mean, variance, self._sizes, self._rows)

    def _singular(self, width: int, tolerance: float | None) -> tuple[Floats, Spectrum]:
        triangle, scaling = self._triangle
        inverse = scaling.inverse[1:width]
        self._check_cancelled()
        scaled = triangle[1:width, 1:width] * inverse
        return singular(scaled, self._rows, self._sizes[1:width] * inverse, tolerance)


class Wide:
    """More terms than rows: the coefficients are sums of the rows, found from their products."""

    def __init__(self, basis: Basis, degree: int, y: Floats, check_cancelled: CancelCheck) -> None:
        self._basis, self._check_cancelled = basis, check_cancelled
        terms, self._scaling = basis.terms.up_to(degree), basis.scaling(degree, check_cancelled)
        self._roots = np.sqrt(basis.weights)
        self._scaled = np.empty((terms.width, len(basis.train)))
        for block in terms.blocks(basis.train, check_cancelled):
            np.subtract(block.full(), self._scaling.mean[:, None], out=self._scaled[:, block.span])
        self._scaled *= self._scaling.inverse[:, None]
        self._scaled *= self._roots
        self._y_mean = np.average(y[basis.train], weights=basis.weights)
        self._target = (y[basis.train] - self._y_mean) * self._roots

    def path(self, degree: int, lambdas: Floats, tolerance: float | None) -> tuple[Floats, Floats]:
        width = self._basis.terms.up_to(degree).width
        scaled, scaling = self._scaled[1:width], self._scaling.up_to(width)
        if tolerance is None:
            duals = self._normal(scaled).solve(self._target, lambdas, self._check_cancelled)
            if duals is not None:
                solved = duals @ scaled.T
                errors = solved @ scaled - self._target
                return _unscaled(scaling, self._y_mean, solved), np.vecdot(errors, errors)
        solved, residuals = _by_svd(*self._singular(width, tolerance), self._target, lambdas)
        return _unscaled(scaling, self._y_mean, solved), residuals

    def spectrum(self, degree: int, tolerance: float | None) -> Spectrum:
        return self._singular(self._basis.terms.up_to(degree).width, tolerance)[1]

    def _normal(self, scaled: Floats) -> NormalEquations:
        terms, rows = scaled.shape
        gram = np.zeros((rows, rows))
        # In pieces of about 0.1 s, to check for cancellation.
        step = max(512, 2**32 // rows**2)
        for start in range(0, terms, step):
            self._check_cancelled()
            gram += scaled[start : start + step].T @ scaled[start : start + step]
        return NormalEquations(
            gram,
            nulls=self._roots[None] / np.sqrt(rows),
            noise=EPSILON * float(np.linalg.norm(gram)),
            lengths=lambda directions: np.linalg.norm(directions @ scaled.T, axis=1),
            tolerance=default_tolerance(rows, terms),
        )

    def _singular(self, width: int, tolerance: float | None) -> tuple[Floats, Spectrum]:
        self._check_cancelled()
        scaled = self._scaled[1:width].T
        magnification = np.hypot(1, self._scaling.mean * self._scaling.inverse)
        return singular(scaled, len(scaled), magnification[1:width], tolerance)


def _unscaled(scaling: Scaling, intercept: float, coefficients: Floats) -> Floats:
    intercepts = np.full((len(coefficients), 1), intercept)
    return scaling.unscaled(np.hstack([intercepts, coefficients]))


def _by_svd(
    left: Floats, spectrum: Spectrum, target: Floats, lambdas: Floats
) -> tuple[Floats, Floats]:
    """The coefficients, and the residuals as sums of squares with nothing subtracted from them."""
    along = target @ left
    beyond = target - left @ along
    missed = along * (lambdas[:, None] / (spectrum.values**2 + lambdas[:, None]))
    coefficients = spectrum.solve(along * spectrum.values, lambdas)
    return coefficients, beyond @ beyond + np.vecdot(missed, missed)
