"""A fold's scaled terms and classes, held for the many passes that logistic regression makes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.families.polynomial.blocks import Block
from engine.families.polynomial.scaling import Scaling
from engine.families.polynomial.spectra import Spectrum
from engine.families.polynomial.terms import Terms

# Blocks beyond this are built again on every pass.
MOST_KEPT_BYTES = 200 * 2**20
# exp(−40) is lost beside 1, and products of such odds stay clear of float32's slow denormals.
SUREST = 40.0


@dataclass(frozen=True)
class Examples:
    terms: Terms
    scaling: Scaling
    rows: Ints
    # Codes from 0, all of which occur.
    y: Ints
    # Rows of weights: one for two classes, else one for each.
    outputs: int
    check_cancelled: CancelCheck


@dataclass(frozen=True)
class Point:
    """The summed log loss and its gradient, without the penalty."""

    weights: Floats
    loss: float
    gradient: Floats


class Design:
    """Its weights are for the scaled terms or, given a spectrum, for their whitened directions."""

    def __init__(self, examples: Examples, dtype: type, spectrum: Spectrum | None = None) -> None:
        self.examples, self.dtype, self.whitened = examples, dtype, spectrum is not None
        terms, scaling = examples.terms, examples.scaling
        self.rows, self.outputs, self.cells = len(examples.rows), examples.outputs, terms.cells
        self._axes: Floats | None = None
        # Scaling would fill a sparse block in, so its weights and sums are converted in its place.
        self._late: Scaling | None = None
        if spectrum:
            stretch = np.append(1, np.sqrt(self.rows) / spectrum.values)
            self._axes = np.pad(spectrum.directions, (1, 0)) * stretch[:, None]
            self._axes[0, 0] = 1
            self.penalty, self.nulls = stretch**2, np.empty((0, len(stretch)))
            self.cells = len(stretch)
        else:
            self.penalty, self.nulls = np.ones(terms.width), scaling.nulls(terms)
            if terms.dense_start:
                sparse = np.arange(terms.width) < terms.dense_start
                self._late = Scaling(scaling.mean * sparse, np.where(sparse, scaling.spread, 1))
        self.penalty[0] = 0
        self._signs: Array = (1 - 2 * examples.y).astype(dtype)
        self._kept: list[Block] = []
        room = MOST_KEPT_BYTES
        for block in self._built(0):
            if (room := room - block.dense.nbytes - 12 * getattr(block.sparse, "nnz", 0)) < 0:
                break
            self._kept.append(block)
        self.streamed_rows = self.rows - (self._kept[-1].span.stop if self._kept else 0)

    def to_scaled(self, weights: Floats) -> Floats:
        """The scaled terms' weights of least norm that give the same scores."""
        if self._axes is not None:
            return weights @ self._axes
        return weights - weights @ self.nulls.T @ self.nulls

    def from_scaled(self, weights: Floats) -> Floats:
        if self._axes is None:
            return weights
        along: Floats = weights @ self._axes.T / np.vecdot(self._axes, self._axes)
        return along

    def at(self, weights: Floats) -> Point:
        loss, gradient = 0.0, np.zeros(weights.shape)
        for block, scores in self._scored(weights):
            if self.outputs == 1:
                loss += _binary_residuals(scores, self._signs[block.span])
            else:
                loss += _residuals(scores, self.examples.y[block.span])
            gradient += block.sums(scores)
        return Point(weights, loss, self._late.scaled_sums(gradient) if self._late else gradient)

    def probabilities(self, weights: Floats, floor: float) -> Iterator[tuple[Block, Array]]:
        """A row for each class, two classes included, with none below floor / (1 + margin²).

        An example that the model is sure of has no curvature, so Newton's step would run straight
        through it. The floor is a log barrier's curvature, and fades as the fit converges.
        """
        for block, scores in self._scored(weights):
            if self.outputs == 1:
                scores = np.concatenate([np.zeros_like(scores), scores])
            least = min(floor, 0.1) / (1 + np.square(scores.max(axis=0) - scores))
            _softmax(scores)
            np.maximum(scores, least, out=scores)
            scores /= scores.sum(axis=0)
            yield block, scores

    def scaled_gram(self, gram: Floats) -> Floats:
        """From a weighted sum of the blocks' own Gram matrices."""
        return self._late.scaled_sums(self._late.scaled_sums(gram).T) if self._late else gram

    def _scored(self, weights: Floats) -> Iterator[tuple[Block, Array]]:
        cast: Array = (self._late.unscaled(weights) if self._late else weights).astype(self.dtype)
        for block in self._kept:
            self.examples.check_cancelled()
            yield block, block.scores(cast)
        if self.streamed_rows:
            for block in self._built(self.rows - self.streamed_rows):
                yield block, block.scores(cast)

    def _built(self, start: int) -> Iterator[Block]:
        examples = self.examples
        mean, inverse = examples.scaling.mean[:, None], examples.scaling.inverse[:, None]
        for block in examples.terms.blocks(examples.rows[start:], examples.check_cancelled):
            span = slice(start + block.span.start, start + block.span.stop)
            if self._axes is not None:
                yield Block(span, self._axes @ ((block.full() - mean) * inverse))
                continue
            centred = block.dense
            centred -= mean[block.dense_start :]
            centred *= inverse[block.dense_start :]
            yield Block(span, centred.astype(self.dtype), block.sparse)


def _binary_residuals(scores: Array, signs: Array) -> float:
    """Turn the scores into p − y in place, and give the loss. `signs` is 1 − 2y."""
    scores *= signs
    odds = np.exp(scores.clip(-SUREST, SUREST))
    total = odds + 1
    loss = np.maximum(np.log(total), scores).sum()
    np.divide(odds, total, out=scores)
    scores *= signs
    return float(loss)


def _residuals(scores: Array, y: Ints) -> float:
    """As `_binary_residuals`, with a row of scores for each class."""
    true = y, np.arange(len(y))
    margins = scores.max(axis=0) - scores[true]
    loss = (np.log(_softmax(scores)) + margins).sum()
    scores[true] -= 1
    return float(loss)


def _softmax(scores: Array) -> Array:
    """In place. Gives each example's total, relative to its likeliest class."""
    scores -= scores.max(axis=0)
    np.maximum(scores, -SUREST, out=scores)
    np.exp(scores, out=scores)
    totals: Array = scores.sum(axis=0)
    scores /= totals
    return totals
