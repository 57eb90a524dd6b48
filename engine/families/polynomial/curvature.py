"""Hessians of the log loss. One serves as the preconditioner for many steps and many λs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg.blas import dtrsv

from engine.arrays import Array, Floats
from engine.families.polynomial import work
from engine.families.polynomial.design import DesignMatrix
from engine.search import costs

Inverse = Callable[[Floats], Floats]

MOST_CELLS = 2**24
# The least pivots that can be told from rounding: over the rows, and over the largest diagonal.
SINGLE_PIVOT = 5e-6
DOUBLE_PIVOT = 1e-10


class Imprecise(Exception):
    """The design's precision, or its coordinates, cannot resolve the optimum."""


@dataclass(frozen=True)
class Curvature:
    design: DesignMatrix
    # The whole Hessian as one matrix, or just each class's own part of it.
    matrices: Floats

    @property
    def coupled(self) -> bool:
        return len(self.matrices) == 1

    def inverse(self, lambda_: float) -> Inverse:
        factors, count = self._factors(lambda_), len(self.matrices)

        def solve(values: Floats) -> Floats:
            parts = zip(factors, values.reshape(count, -1), strict=True)
            solved = [dtrsv(factor.T, dtrsv(factor.T, part, trans=1)) for factor, part in parts]
            return np.reshape(solved, values.shape)

        return solve

    def _factors(self, lambda_: float) -> Floats:
        design, size = self.design, self.matrices.shape[1]
        damped, at = self.matrices.copy(), np.arange(size)
        largest = damped[:, at, at].max()
        damped[:, at, at] += np.resize(lambda_ * design.penalty, size)
        least = DOUBLE_PIVOT * largest
        if design.dtype is np.float32:
            least = SINGLE_PIVOT * max(design.rows, 4 * largest)
        # Whitened terms leave only the data to blame: classes that are as good as separable.
        for jitter in 10.0 ** np.arange(-14, 1, 2) if design.whitened else [0.0]:
            design.problem.check_cancelled()
            damped[:, at, at] += jitter * largest
            try:
                factors: Array = np.linalg.cholesky(damped)
            except np.linalg.LinAlgError:
                continue
            if design.whitened or factors[:, at, at].min() ** 2 >= least:
                return factors
        raise Imprecise


def price(design: DesignMatrix, coupled: bool) -> float:
    """The seconds that `curvature` and one inverse take. Infinite where it would not fit."""
    width, outputs = len(design.penalty), design.outputs
    cells = (outputs * width) ** 2 if coupled else outputs * width**2
    if outputs > 1 and cells > MOST_CELLS:
        return np.inf
    return costs.seconds(work.hessian(design.size, outputs, coupled))


def curvature(design: DesignMatrix, coefficients: Floats, coupled: bool) -> Curvature:
    outputs, width = coefficients.shape
    if coupled and outputs > 1:
        side = coefficients.size
        return Curvature(design, _coupled(design, coefficients).reshape(1, side, side))
    matrices = np.zeros((outputs, width, width))
    for block, weights, shares in design.probabilities(coefficients):
        variances = shares[:1] * shares[1:] if outputs == 1 else shares * (1 - shares)
        for matrix, variance in zip(matrices, variances, strict=True):
            design.problem.check_cancelled()
            block.add_gram(matrix, weights * variance)
    for matrix in matrices:
        matrix[:] = design.scaled_gram(matrix)
        # No gradient points along a known null direction, so any curvature will do there.
        if len(design.nulls):
            matrix += matrix.diagonal().mean() * design.nulls.T @ design.nulls
    return Curvature(design, matrices)


def _coupled(design: DesignMatrix, coefficients: Floats) -> Floats:
    """diag(p) − ppᵀ is the sum over pairs of classes of pₐ·pᵦ·(eₐ − eᵦ)(eₐ − eᵦ)ᵀ."""
    classes, width = coefficients.shape
    hessian = np.zeros((classes, width, classes, width))
    pairs = list(combinations(range(classes), 2))
    for block, weights, shares in design.probabilities(coefficients):
        for a, b in pairs:
            design.problem.check_cancelled()
            block.add_gram(hessian[a, :, b], weights * shares[a] * shares[b])
    for a, b in pairs:
        hessian[a, :, b] = hessian[b, :, a] = -design.scaled_gram(hessian[a, :, b])
    own = -hessian.sum(axis=2)
    typical, at = np.einsum("aii", own).mean() / width, np.arange(width)
    for a in range(classes):
        hessian[a, :, a] = own[a] + typical * design.nulls.T @ design.nulls
    # Adding the same coefficients to every class changes nothing, and no step goes that way.
    hessian[:, at, :, at] += typical / classes
    return hessian
