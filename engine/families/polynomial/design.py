"""A fold's scaled terms and classes, held for the many passes that logistic regression makes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.families.polynomial.blocks import Block
from engine.families.polynomial.scaling import Scaling
from engine.families.polynomial.spectra import Spectrum
from engine.families.polynomial.terms import Terms
from engine.families.polynomial.work import MatrixSize

# Blocks beyond this are built again on every pass.
MOST_KEPT_BYTES = 200 * 2**20
# exp(−40) is lost beside 1, and products of such odds stay clear of float32's slow denormals.
SUREST = 40.0


@dataclass(frozen=True)
class LogisticProblem:
    terms: Terms
    scaling: Scaling
    rows: Ints
    # Codes from 0, all of which occur.
    y: Ints
    # They average 1.
    weights: Floats
    # Rows of coefficients: one for two classes, else one for each.
    outputs: int
    check_cancelled: CancelCheck


@dataclass(frozen=True)
class Point:
    """The summed log loss and its gradient, without the penalty."""

    coefficients: Floats
    loss: float
    gradient: Floats


class DesignMatrix:
    """Of the scaled terms or, given a spectrum, of their whitened directions."""

    def __init__(
        self, problem: LogisticProblem, dtype: type, spectrum: Spectrum | None = None
    ) -> None:
        self.problem, self.dtype, self.whitened = problem, dtype, spectrum is not None
        terms, scaling = problem.terms, problem.scaling
        self.rows, self.outputs = len(problem.rows), problem.outputs
        self.size = terms.size(self.rows)
        self._axes: Floats | None = None
        # Scaling would fill a sparse block in, so coefficients and sums are converted instead.
        self._sparse_scaling: Scaling | None = None
        if spectrum:
            stretch = np.append(1, np.sqrt(self.rows) / spectrum.values)
            self._axes = np.pad(spectrum.directions, (1, 0)) * stretch[:, None]
            self._axes[0, 0] = 1
            self.penalty, self.nulls = stretch**2, np.empty((0, len(stretch)))
            self.size = MatrixSize(self.rows, len(stretch), len(stretch))
        else:
            self.penalty, self.nulls = np.ones(terms.width), scaling.nulls(terms)
            if terms.dense_start:
                sparse = np.arange(terms.width) < terms.dense_start
                self._sparse_scaling = Scaling(
                    np.where(sparse, scaling.mean, 0), np.where(sparse, scaling.spread, 1)
                )
        self.penalty[0] = 0
        self._signs: Array = (1 - 2 * problem.y).astype(dtype)
        self._weights: Array = problem.weights.astype(dtype)
        self._kept: list[Block] = []
        room = MOST_KEPT_BYTES
        for block in self._built(0):
            room -= block.nbytes
            if room < 0:
                break
            self._kept.append(block)
        self.streamed_rows = self.rows - (self._kept[-1].span.stop if self._kept else 0)

    def to_scaled(self, coefficients: Floats) -> Floats:
        """The scaled terms' coefficients of least norm that give the same scores."""
        if self._axes is not None:
            return coefficients @ self._axes
        return coefficients - coefficients @ self.nulls.T @ self.nulls

    def from_scaled(self, coefficients: Floats) -> Floats:
        if self._axes is None:
            return coefficients
        along: Floats = coefficients @ self._axes.T / np.vecdot(self._axes, self._axes)
        return along

    def at(self, coefficients: Floats) -> Point:
        loss, gradient = 0.0, np.zeros(coefficients.shape)
        for block, scores in self._scored(coefficients):
            if self.outputs == 1:
                losses, residuals = _binary_loss(scores, self._signs[block.span])
            else:
                losses, residuals = _multinomial_loss(scores, self.problem.y[block.span])
            weights = self._weights[block.span]
            loss += float((losses * weights).sum())
            gradient += block.sums(residuals * weights)
        if self._sparse_scaling:
            gradient = self._sparse_scaling.scaled_sums(gradient)
        return Point(coefficients, loss, gradient)

    def probabilities(self, coefficients: Floats) -> Iterator[tuple[Block, Array, Array]]:
        """Each block, its rows' weights, and a row for each class, two classes included."""
        for block, scores in self._scored(coefficients):
            if self.outputs == 1:
                scores = np.concatenate([np.zeros_like(scores), scores])
            clipped = np.maximum(scores - scores.max(axis=0), -SUREST)
            yield block, self._weights[block.span], softmax(clipped, axis=0)

    def scaled_gram(self, gram: Floats) -> Floats:
        """From a weighted sum of the blocks' own Gram matrices."""
        if not self._sparse_scaling:
            return gram
        return self._sparse_scaling.scaled_sums(self._sparse_scaling.scaled_sums(gram).T)

    def _scored(self, coefficients: Floats) -> Iterator[tuple[Block, Array]]:
        if self._sparse_scaling:
            coefficients = self._sparse_scaling.unscaled(coefficients)
        cast: Array = coefficients.astype(self.dtype)
        for block in self._kept:
            self.problem.check_cancelled()
            yield block, block.scores(cast)
        for block in self._built(self.rows - self.streamed_rows):
            yield block, block.scores(cast)

    def _built(self, start: int) -> Iterator[Block]:
        problem = self.problem
        mean, inverse = problem.scaling.mean[:, None], problem.scaling.inverse[:, None]
        for block in problem.terms.blocks(problem.rows[start:], problem.check_cancelled):
            span = slice(start + block.span.start, start + block.span.stop)
            if self._axes is not None:
                yield Block(span, self._axes @ ((block.full() - mean) * inverse))
                continue
            centred = block.dense
            centred -= mean[block.dense_start :]
            centred *= inverse[block.dense_start :]
            yield Block(span, centred.astype(self.dtype), block.sparse)


def _binary_loss(scores: Array, signs: Array) -> tuple[Array, Array]:
    """Each example's log loss, and p − y. `signs` is 1 − 2y."""
    against = scores * signs
    # One exponential serves both, where SciPy's expit and log_expit would each take their own.
    odds = np.exp(against.clip(-SUREST, SUREST))
    return np.maximum(np.log(1 + odds), against), signs * odds / (1 + odds)


def _multinomial_loss(scores: Array, y: Ints) -> tuple[Array, Array]:
    """As `_binary_loss`, with a row of scores for each class."""
    logs, true = log_softmax(scores, axis=0), (y, np.arange(len(y)))
    residuals = np.exp(np.maximum(logs, -SUREST))
    residuals[true] -= 1
    return -logs[true], residuals
