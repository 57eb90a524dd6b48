"""Directions in the space of a text column's TF-IDF vectors: a ridge model's, and the topics'."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.shape import text_scores

# Tuned on clothes reviews and job titles. Fewer steps regularise further where the text says less.
PENALTY = 2.0
MOST_STEPS = 20
PATIENCE = 2
# The scores must agree with the target by this many standard errors, on rows they did not see.
EVIDENCE = 2.5
POWER_ITERATIONS = 2


@dataclass(frozen=True)
class Ridge:
    # A row for each term, and a column for each score.
    coefficients: Floats
    # Each row's scores, by a model that was fitted without the row's fold.
    cross_fitted: Floats


@dataclass(frozen=True)
class Centred:
    """A sparse matrix less its column means, which is never formed."""

    matrix: csr_array
    means: Array

    @classmethod
    def of(cls, matrix: csr_array, weights: Array) -> "Centred":
        return cls(matrix, matrix.T @ weights / weights.sum())

    def times(self, by_term: Array) -> Array:
        by_row: Array = self.matrix @ by_term - self.means @ by_term
        return by_row

    def transposed_times(self, by_row: Array) -> Array:
        by_term: Array = self.matrix.T @ by_row - np.outer(self.means, by_row.sum(axis=0))
        return by_term


def ridge_targets(x: Centred, y: Array, weights: Array, classes: int) -> Array:
    """Centred columns: the target, or class indicators, or the main contrasts of many classes."""
    count = text_scores(classes)
    wanted = np.equal(y[:, None], np.arange(classes)) if classes else y[:, None]
    centred = wanted - np.average(wanted, axis=0, weights=weights)
    targets = (centred / (np.abs(centred).max() or 1.0)).astype(np.float32)
    if classes > max(2, count):
        centroids = x.transposed_times(weights[:, None] * targets)
        targets = targets @ np.linalg.eigh(centroids.T @ centroids).eigenvectors
    return np.asarray(targets[:, -count:])


def fit_ridge(
    x: Centred, targets: Array, weights: Array, folds: Ints, check: CancelCheck
) -> Ridge | None:
    """None if the text says nothing.

    Conjugate gradients solve (XᵀWX + λ)·θ = XᵀWy for each fold's complement and for all the rows
    at once, so they share each pass over the matrix. The step kept is the one whose cross-fitted
    scores correlate best with the targets: the families rescale them anyway.
    """
    rows, count = targets.shape
    models = int(folds.max()) + 2
    # A column for each model and score. No row is in the last model's fold.
    by_row = np.repeat(weights[:, None] * (folds[:, None] != np.arange(models)), count, axis=1)
    residual = x.transposed_times(by_row * np.tile(targets, models))
    direction, size = residual.copy(), np.square(residual).sum(axis=0)
    solution, scores = np.zeros_like(residual), np.zeros_like(by_row)
    best, best_step, best_agreement = None, 0, 0.0
    for step in range(MOST_STEPS):
        check()
        moved = x.times(direction)
        curved = x.transposed_times(by_row * moved) + PENALTY * direction
        length = _ratio(size, (direction * curved).sum(axis=0))
        solution += length * direction
        scores += length * moved
        residual -= length * curved
        size, previous = np.square(residual).sum(axis=0), size
        direction = residual + _ratio(size, previous) * direction

        unseen = scores.reshape(rows, models, count)[np.arange(rows), folds].astype(np.float64)
        products = weights * (unseen * targets).sum(axis=1)
        agreement = products.sum() / (np.sqrt(weights @ np.square(unseen).sum(axis=1)) or 1.0)
        if agreement > best_agreement:
            best_step, best_agreement = step, agreement
            if products.sum() > EVIDENCE * np.linalg.norm(products):
                coefficients = solution[:, -count:].astype(np.float64)
                best = Ridge(coefficients, unseen + x.means @ coefficients)
        elif step >= best_step + PATIENCE:
            break
    return best


def _ratio(above: Array, below: Array) -> Array:
    """Zero for a system that is solved already."""
    ratio: Array = np.divide(above, below, out=np.zeros_like(above), where=below > 1e-20)
    return ratio


def fit_topics(x: Centred, weights: Array, count: int, seed: int, check: CancelCheck) -> Floats:
    """At most `count` principal axes, as columns, by subspace iteration."""
    sketch = np.random.default_rng(seed).standard_normal((len(weights), count), np.float32)
    for _ in range(POWER_ITERATIONS):
        check()
        axes = np.linalg.qr(x.transposed_times(weights[:, None] * sketch)).Q
        sketch = x.times(axes)
    variances, rotation = np.linalg.eigh(sketch.T @ (weights[:, None] * sketch))
    # A few distinct cells span few axes, and the rest are rounding.
    real = variances > 1e-4 * variances.max(initial=0)
    return np.asarray(axes @ rotation[:, real][:, ::-1], np.float64)
