"""One fold's least-squares problem at any degree, by the cheapest route that keeps its digits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.scaling import EPSILON, Scaling, measure
from engine.families.polynomial.sharing import Summaries
from engine.families.polynomial.spectra import (
    ACCURACY,
    Normal,
    Spectrum,
    default_tolerance,
    singular,
)


@dataclass(frozen=True)
class Path:
    """For each λ, a row of weights for the unscaled terms, and the residual sum of squares."""

    weights: Floats
    residuals: Floats


def _path(scaling: Scaling, level: float, weights: Floats, residuals: Floats) -> Path:
    intercepts = np.full((len(weights), 1), level)
    return Path(scaling.unscaled(np.hstack([intercepts, weights])), residuals)


def _exactly(
    left: Floats, spectrum: Spectrum, target: Floats, lambdas: Floats
) -> tuple[Floats, Floats]:
    """The weights, and the residuals as sums of squares with nothing subtracted from them."""
    along = target @ left
    beyond = target - left @ along
    missed = along * (lambdas[:, None] / (spectrum.values**2 + lambdas[:, None]))
    weights = spectrum.solve(along * spectrum.values, lambdas)
    return weights, beyond @ beyond + np.vecdot(missed, missed)


class Tall:
    """More rows than terms: from the Gram matrix, or from the QR triangle where that is poor."""

    def __init__(
        self, summaries: Summaries, fold: int, basis: Basis, check_cancelled: CancelCheck
    ) -> None:
        self._summaries, self._fold, self._basis, self._check_cancelled = (
            summaries,
            fold,
            basis,
            check_cancelled,
        )
        self._rows = rows = len(basis.train)
        gram, norms = summaries.gram(fold, check_cancelled)
        self._sizes, self._y_norm = norms[:-1] / np.sqrt(rows), norms[-1]
        mean = gram[0] / rows
        centred = gram - np.outer(gram[0], mean)
        self._level, self._total = summaries.level + mean[-1], centred[-1, -1]
        self._scaling = Scaling.of(mean[:-1], centred.diagonal()[:-1] / rows, self._sizes, rows)
        inverse = self._scaling.inverse
        self._right = centred[-1, :-1] * inverse
        self._gram = centred[:-1, :-1] * inverse * inverse[:, None]
        # Counts are exact. Any other variance that comes out as 0 may have been rounded away.
        self._coarseness = np.where(inverse > 0, self._sizes * inverse, 1 / EPSILON)
        self._coarseness[: basis.terms.indicators_start] = 1
        self._coarseness[self._sizes == 0] = 1

    def path(self, degree: int, lambdas: Floats, tolerance: float | None) -> Path:
        width = self._basis.terms.up_to(degree).width
        right = self._right[1:width]
        if tolerance is None and (normal := self._normal(degree)):
            weights = normal.solve(right, lambdas, self._check_cancelled)
            if weights is not None:
                squares = np.vecdot(weights, weights)
                residuals = self._total - weights @ right - lambdas * squares
                # Near a perfect fit this difference cancels.
                rounding = EPSILON * self._y_norm**2 + normal.noise * squares
                if (rounding <= ACCURACY / 10 * residuals).all():
                    return _path(self._scaling.up_to(width), self._level, weights, residuals)
        triangle, scaling = self._triangle
        left, spectrum = self._singular(width, tolerance)
        weights, residuals = _exactly(left, spectrum, triangle[1:width, -1], lambdas)
        beyond = triangle[width:, -1]
        return _path(scaling.up_to(width), self._level, weights, residuals + beyond @ beyond)

    def spectrum(self, degree: int, tolerance: float | None) -> Spectrum:
        normal = self._normal(degree) if tolerance is None else None
        width = self._basis.terms.up_to(degree).width
        return (normal and normal.spectrum(0)) or self._singular(width, tolerance)[1]

    def _normal(self, degree: int) -> Normal | None:
        terms = self._basis.terms.up_to(degree)
        scaling, gram = (
            self._scaling.up_to(terms.width),
            self._gram[1 : terms.width, 1 : terms.width],
        )
        centring = EPSILON * self._coarseness[: terms.width].max() ** 2
        if centring > ACCURACY / 10:
            return None

        def lengths(directions: Floats) -> Floats:
            weights = scaling.unscaled(np.pad(directions, [(0, 0), (1, 0)]))
            squares = np.zeros(len(weights))
            for block in terms.blocks(self._basis.train, self._check_cancelled):
                scores = block.scores(weights)
                squares += np.vecdot(scores, scores)
            return np.sqrt(squares)

        noise = EPSILON * float(np.linalg.norm(gram)) + centring * self._rows
        tolerance = default_tolerance(self._rows, len(gram))
        return Normal(gram, scaling.nulls(terms)[:, 1:], noise, lengths, tolerance)

    @cached_property
    def _triangle(self) -> tuple[Floats, Scaling]:
        """The constant comes first, so the rows below it are those of the centred columns."""
        triangle = self._summaries.triangle(self._fold, self._check_cancelled)
        mean, centred = triangle[0, :-1] / triangle[0, 0], triangle[1:, :-1]
        variance = np.einsum("ij,ij->j", centred, centred) / self._rows
        return triangle, Scaling.of(mean, variance, self._sizes, self._rows)

    def _singular(self, width: int, tolerance: float | None) -> tuple[Floats, Spectrum]:
        triangle, scaling = self._triangle
        inverse = scaling.inverse[1:width]
        self._check_cancelled()
        scaled = triangle[1:width, 1:width] * inverse
        return singular(scaled, self._rows, self._sizes[1:width] * inverse, tolerance)


class Wide:
    """More terms than rows: the weights are sums of the rows, found from the rows' products."""

    def __init__(self, basis: Basis, degree: int, y: Floats, check_cancelled: CancelCheck) -> None:
        self._basis, self._check_cancelled = basis, check_cancelled
        terms = basis.terms.up_to(degree)
        self._scaling = measure(terms.blocks(basis.train, check_cancelled), terms.width)
        self._scaled = np.empty((terms.width, len(basis.train)))
        for block in terms.blocks(basis.train, check_cancelled):
            np.subtract(block.full(), self._scaling.mean[:, None], out=self._scaled[:, block.span])
        self._scaled *= self._scaling.inverse[:, None]
        self._coarseness = np.hypot(1, self._scaling.mean * self._scaling.inverse)
        self._level = y[basis.train].mean()
        self._target = y[basis.train] - self._level

    def path(self, degree: int, lambdas: Floats, tolerance: float | None) -> Path:
        width = self._basis.terms.up_to(degree).width
        scaled, scaling = self._scaled[1:width], self._scaling.up_to(width)
        if tolerance is None:
            shares = self._normal(scaled).solve(self._target, lambdas, self._check_cancelled)
            if shares is not None:
                weights = shares @ scaled.T
                errors = weights @ scaled - self._target
                return _path(scaling, self._level, weights, np.vecdot(errors, errors))
        left, spectrum = self._singular(width, tolerance)
        return _path(scaling, self._level, *_exactly(left, spectrum, self._target, lambdas))

    def spectrum(self, degree: int, tolerance: float | None) -> Spectrum:
        return self._singular(self._basis.terms.up_to(degree).width, tolerance)[1]

    def _normal(self, scaled: Floats) -> Normal:
        terms, rows = scaled.shape
        gram = np.zeros((rows, rows))
        step = max(512, 2**32 // rows**2)
        for start in range(0, terms, step):
            self._check_cancelled()
            gram += scaled[start : start + step].T @ scaled[start : start + step]
        return Normal(
            gram,
            np.full((1, rows), rows**-0.5),
            EPSILON * float(np.linalg.norm(gram)),
            lambda directions: np.linalg.norm(directions @ scaled.T, axis=1),
            default_tolerance(rows, terms),
        )

    def _singular(self, width: int, tolerance: float | None) -> tuple[Floats, Spectrum]:
        self._check_cancelled()
        scaled = self._scaled[1:width].T
        return singular(scaled, len(scaled), self._coarseness[1:width], tolerance)
