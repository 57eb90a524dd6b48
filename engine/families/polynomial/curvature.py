"""Hessians of the log loss. One serves as the preconditioner for many steps and many λs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from engine.arrays import Array, Floats
from engine.families.polynomial import costs
from engine.families.polynomial.blocks import Block
from engine.families.polynomial.design import Design

Inverse = Callable[[Floats], Floats]

MOST_CELLS = 2**24
MANY_CLASSES = 10
# Up to this size, inverting with NumPy costs less than importing SciPy for triangular solves.
MOST_INVERTED = 80
# The least pivots that can be told from rounding: over the rows, and over the largest diagonal.
SINGLE_PIVOT = 5e-6
DOUBLE_PIVOT = 1e-10


class Imprecise(Exception):
    """The design's precision, or its coordinates, cannot resolve the optimum."""


@dataclass(frozen=True)
class Curvature:
    design: Design
    # The whole Hessian as one matrix, or just each class's own part of it.
    matrices: Floats

    @property
    def whole(self) -> bool:
        return len(self.matrices) == 1

    def inverse(self, lambda_: float) -> Inverse:
        factors, count = self._factors(lambda_), len(self.matrices)
        if factors.shape[1] <= MOST_INVERTED:
            roots = np.linalg.inv(factors)
            return lambda x: (roots.mT @ (roots @ x.reshape(count, -1, 1))).reshape(x.shape)
        from scipy.linalg.blas import dtrsv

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
            design.examples.check_cancelled()
            damped[:, at, at] += jitter * largest
            try:
                factors: Array = np.linalg.cholesky(damped)
            except np.linalg.LinAlgError:
                continue
            if design.whitened or factors[:, at, at].min() ** 2 >= least:
                return factors
        raise Imprecise


def price(design: Design, whole: bool) -> float:
    """The seconds that `curvature` and one inverse take. Infinite where it would not fit."""
    width, outputs = len(design.penalty), design.outputs
    if outputs > 1 and outputs * width**2 * (outputs if whole else 1) > MOST_CELLS:
        return np.inf
    grams = max(1, outputs * (outputs - 1) // 2) if whole else outputs
    factoring = costs.cholesky(width * outputs) if whole else outputs * costs.cholesky(width)
    return grams * costs.gram(design.rows, design.cells, width) + factoring


def curvature(design: Design, weights: Floats, whole: bool, floor: float) -> Curvature:
    """See `Design.probabilities` for `floor`."""
    outputs, width = weights.shape
    if whole and outputs > 1:
        return Curvature(
            design, _coupled(design, weights, floor).reshape(1, weights.size, weights.size)
        )
    matrices = np.zeros((outputs, width, width))
    for block, shares in design.probabilities(weights, floor):
        variances = shares[:1] * shares[1:] if outputs == 1 else shares * (1 - shares)
        for matrix, variance in zip(matrices, variances, strict=True):
            design.examples.check_cancelled()
            _weighted(design, block, variance).add_gram(matrix)
    for matrix in matrices:
        _complete(design, matrix)
    return Curvature(design, matrices)


def _coupled(design: Design, weights: Floats, floor: float) -> Floats:
    """diag(p) − ppᵀ is the sum over pairs of classes of pₐ·pᵦ·(eₐ − eᵦ)(eₐ − eᵦ)ᵀ."""
    classes, width = weights.shape
    hessian = np.zeros((classes, width, classes, width))
    pairs = list(combinations(range(classes), 2))
    for block, shares in design.probabilities(weights, floor):
        for a, b in pairs:
            design.examples.check_cancelled()
            _weighted(design, block, shares[a] * shares[b]).add_gram(hessian[a, :, b])
    for a, b in pairs:
        hessian[a, :, b] = hessian[b, :, a] = -design.scaled_gram(hessian[a, :, b])
    own = -hessian.sum(axis=2)
    typical, at = np.einsum("aii", own).mean() / width, np.arange(width)
    for a in range(classes):
        hessian[a, :, a] = own[a] + typical * design.nulls.T @ design.nulls
    # Adding the same weights to every class changes nothing, and no step goes that way.
    hessian[:, at, :, at] += typical / classes
    return hessian


def _complete(design: Design, matrix: Floats) -> None:
    """No gradient points along a known null direction, so any curvature will do there."""
    matrix[:] = design.scaled_gram(matrix)
    if len(design.nulls):
        matrix += matrix.diagonal().mean() * design.nulls.T @ design.nulls


def _weighted(design: Design, block: Block, weights: Array) -> Block:
    """With many classes, most examples are far from any one of them and can be left out."""
    examples = None
    if design.outputs >= MANY_CLASSES and not design.whitened:
        matter = np.flatnonzero(weights > 1e-3 * weights.mean())
        examples = matter if len(matter) < len(weights) / 2 else None
    return block.weighted(np.sqrt(weights), examples)
