"""Blends: weighted means of members, judged on rows that did not set the weights."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult, cv_result
from engine.evaluation.metrics.classification import true_probability
from engine.families.fits import Fit
from engine.search import scoring
from engine.search.scoring import Scored
from schemas.results import Candidate

# A member below this share is not worth its refit and its place in the stored model.
LEAST_WEIGHT = 0.03
MAX_ROWS = 30_000
PARTS = 5
STEPS = 100


def residuals_of(data: TrainingData, rows: Ints, predictions: Floats) -> Floats:
    """What weights and searches go by: each row's residual, or its true class's probability.

    Both are linear in the weights. Error rates are too coarse to steer by.
    """
    if data.classes:
        return true_probability(data.y[rows], predictions).clip(min=1e-15)
    residuals: Floats = predictions - data.y[rows]
    return residuals


def mean_residual_loss(data: TrainingData, rows: Ints, residuals: Floats) -> float:
    return float(np.average(residual_losses(data, residuals), weights=data.weights[rows]))


def residual_losses(data: TrainingData, residuals: Floats) -> Floats:
    return -np.log(residuals) if data.classes else np.square(residuals)


def fit_weights(data: TrainingData, rows: Ints, residuals: Floats) -> Floats:
    """Weights that sum to 1, from each member's out-of-fold residuals on these rows."""
    step = ceil(len(rows) / MAX_ROWS)
    residuals, row_weights = residuals[:, ::step], data.weights[rows[::step]]
    solve = _mixture if data.classes else _least_squares
    weights = solve(residuals, row_weights / row_weights.sum())
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    return weights


def _least_squares(residuals: Floats, shares: Floats) -> Floats:
    """Greedy forward selection with replacement, on the members' Gram matrix."""
    gram = (residuals * shares) @ residuals.T
    picks, pull = np.zeros(len(gram)), np.zeros(len(gram))
    for _ in range(STEPS):
        best = np.argmin(2 * pull + gram.diagonal())
        picks[best] += 1
        pull += gram[best]
    return picks / STEPS


def _mixture(probabilities: Floats, shares: Floats) -> Floats:
    """Expectation-maximisation, over-relaxed because members agree on most rows."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    loss, power = np.inf, 1.0
    best = weights
    for _ in range(STEPS // 2):
        mixed = weights @ probabilities
        if (now := -shares @ np.log(mixed)) <= loss:
            best, loss, power = weights, now, min(2 * power, 64)
            ratios = np.log(probabilities @ (shares / mixed))
        else:
            power = max(1.0, power / 4)
        weights = best * np.exp(power * (ratios - ratios.max()))
        weights /= weights.sum()
    return best


def blend(
    candidate: Candidate, members: Sequence[Sequence[Scored]], data: TrainingData
) -> CvResult:
    """The blend of members that are fitted on every fold, each given as its folds in order."""
    rows = data.cv_rows
    on_cv = [np.concatenate([_kept(fit.cv_predictions) for fit in fits]) for fits in members]
    residuals = np.array([residuals_of(data, rows, predictions) for predictions in on_cv])
    weights = fit_weights(data, rows, residuals)

    ends = np.cumsum([len(fold.cv) for fold in data.folds])
    parts: Ints = np.searchsorted(ends, np.arange(len(rows)), "right")
    if len(data.folds) == 1:
        parts = data.blocks[rows] % PARTS
    crossed = np.empty_like(on_cv[0])
    for part in np.unique(parts):
        own = parts == part
        others = np.ones(len(members)) / len(members)
        if not own.all():
            others = fit_weights(data, rows[~own], residuals[:, ~own])
        crossed[own] = mix(others, [predictions[own] for predictions in on_cv])

    fits = []
    for fold, predictions in zip(data.folds, np.split(crossed, ends[:-1]), strict=True):
        own_fits = [each[fold.index] for each in members]
        on_train = mix(weights, [_kept(fit.train_predictions) for fit in own_fits])
        parameters = (weights > 0) @ np.array([fit.score.parameters + 1 for fit in own_fits])
        fit = Fit(0, fold, predictions, data.error(fold.train_sample, on_train), int(parameters))
        fits.append(scoring.scored(candidate.id, fit, data))
    seconds = sum(fit.score.seconds for each in members for fit in each)
    joined = cv_result(candidate, fits, data.folds, data)
    update = {"weights": weights.tolist(), "seconds": seconds}
    return replace(joined, candidate=joined.candidate.model_copy(update=update))


def mix(weights: Floats | Sequence[float], predictions: Sequence[Floats]) -> Floats:
    total = np.zeros(predictions[0].shape)
    for weight, each in zip(weights, predictions, strict=True):
        if weight:
            total += weight * each
    return total


def _kept(predictions: Floats | None) -> Floats:
    assert predictions is not None, "training data with a blend keeps its predictions"
    return predictions
