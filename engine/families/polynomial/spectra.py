"""Solving for every λ from one factorisation, and knowing when a Gram matrix is not enough."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.families.polynomial import work
from engine.families.polynomial.scaling import EPSILON
from engine.search import costs

# The largest relative error accepted in the coefficients, along the worst direction.
ACCURACY = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """A matrix's singular values above the cut, with a row of `directions` for each."""

    values: Floats
    directions: Floats

    def solve(self, right: Floats, lambdas: Floats) -> Floats:
        """(AᵀA + λ)⁺·b for each λ, where `right` is b along each direction."""
        return (right / (self.values**2 + lambdas[:, None])) @ self.directions


@dataclass(frozen=True)
class NormalEquations:
    """The Gram matrix AᵀA of some A whose columns, or rows, are the scaled terms."""

    gram: Floats
    # Orthonormal rows that A is known to send to zero.
    nulls: Floats
    # About the norm of the rounding errors in `gram`.
    noise: float
    # The norm of A·v for each row v, from the data itself.
    lengths: Callable[[Floats], Floats]
    # Singular values below this share of the largest count as zero.
    tolerance: float

    def solve(self, right: Floats, lambdas: Floats, check_cancelled: CancelCheck) -> Floats | None:
        """The minimum-norm (AᵀA + λ)⁺·right for each λ, or None if rounding would show in it."""
        side = len(self.gram)
        few = len(lambdas) * costs.seconds(work.cholesky(side)) < costs.seconds(work.eigen(side))
        if few and (solved := self._by_cholesky(right, lambdas, check_cancelled)) is not None:
            return solved
        spectrum = self.spectrum(lambdas.min())
        return spectrum.solve(spectrum.directions @ right, lambdas) if spectrum else None

    def spectrum(self, least_lambda: float) -> Spectrum | None:
        squares, vectors = np.linalg.eigh(self._with_nulls(-1))
        squares, directions = squares[len(self.nulls) :], vectors.T[len(self.nulls) :]
        enough = self.noise / ACCURACY - least_lambda
        if not len(squares) or squares[0] > enough:
            return Spectrum(np.sqrt(squares.clip(min=0)), directions)
        # Zero and merely small look the same once squared, so the data has to tell them apart.
        lost = int(np.searchsorted(squares, 100 * self.noise, "right"))
        if lost == len(squares) or squares[lost] < enough:
            return None
        leak = 10 * self.noise / np.sqrt(squares[lost])
        if self.lengths(directions[:lost]).max() > self.tolerance * np.sqrt(squares[-1]) + leak:
            return None
        return Spectrum(np.sqrt(squares[lost:]), directions[lost:])

    def _with_nulls(self, sign: int) -> Floats:
        """The known zero eigenvalues moved up or down, which changes no other."""
        if not len(self.nulls):
            return self.gram
        size = sign * max(self.gram.diagonal().max(initial=0), 1.0)
        moved: Floats = self.gram + (size * self.nulls.T) @ self.nulls
        return moved

    def _by_cholesky(
        self, right: Floats, lambdas: Floats, check_cancelled: CancelCheck
    ) -> Floats | None:
        gram, solved = self._with_nulls(1), np.empty((len(lambdas), len(right)))
        for out, lambda_ in zip(solved, lambdas, strict=True):
            check_cancelled()
            damped = gram.copy()
            np.fill_diagonal(damped, gram.diagonal() + lambda_)
            factor, failed = dpotrf(damped.T, lower=True, clean=False, overwrite_a=True)
            enough = self.noise / ACCURACY
            # Told that the norm is 1, LAPACK estimates a lower bound of the least eigenvalue.
            if failed or (lambda_ < enough and dpocon(factor, 1.0, "L")[0] < enough):
                return None
            out[:] = dpotrs(factor, right, lower=True)[0]
        return solved


def default_tolerance(rows: int, terms: int) -> float:
    return EPSILON * max(rows, terms)


def singular(
    matrix: Floats, rows: int, magnification: Floats, tolerance: float | None
) -> tuple[Floats, Spectrum]:
    """The left vectors and spectrum of `rows` rows of scaled terms, or of their triangle.

    Centring magnifies a term's rounding by its size over its spread, which is `magnification`.
    A direction no longer than its terms' rounding is cut whatever the tolerance.
    """
    left, values, directions = np.linalg.svd(matrix, full_matrices=False)
    tolerance = max(tolerance or 0, default_tolerance(rows, matrix.shape[1]))
    magnified = np.linalg.norm(directions * magnification, axis=1)
    rounding = EPSILON * max(8 * rows**0.5, rows) * magnified
    kept = values > np.maximum(tolerance * values.max(initial=0), rounding)
    # Centred rows add up to zero.
    kept[rows - 1 :] = False
    return left[:, kept], Spectrum(values[kept], directions[kept])
