"""Blends: weighted means of members, judged on rows that did not set the weights."""

from collections.abc import Sequence

import numpy as np

from schemas.results import Candidate
from worker.engine import metrics, scoring
from worker.engine.arrays import Floats, Ints
from worker.engine.families.base import Fit
from worker.engine.scoring import Scored
from worker.engine.standings import Standing, standing
from worker.engine.study import Study

# A member below this share is not worth its refit and its place in the stored model.
LEAST_WEIGHT = 0.03
MAX_ROWS = 30_000
PARTS = 5
STEPS = 100


def guide(study: Study, rows: Ints, predictions: Floats) -> Floats:
    """What weights and searches go by: each row's residual, or its true class's probability.

    Both are linear in the weights. Error rates are too coarse to steer by.
    """
    if study.classes:
        return metrics.true_probability(study.y[rows], predictions).clip(min=1e-15)
    residuals: Floats = predictions - study.y[rows]
    return residuals


def guide_losses(study: Study, guides: Floats) -> Floats:
    return -np.log(guides) if study.classes else np.square(guides)


def fit_weights(study: Study, guides: Floats) -> Floats:
    """Weights that sum to 1, from a row of `guide` values for each member."""
    guides = guides[:, :: -(-guides.shape[1] // MAX_ROWS)]
    weights = _mixture(guides) if study.classes else _least_squares(guides)
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    return weights


def _least_squares(residuals: Floats) -> Floats:
    """Greedy forward selection with replacement, on the members' Gram matrix."""
    gram = residuals @ residuals.T
    picks, pull = np.zeros(len(gram)), np.zeros(len(gram))
    for _ in range(STEPS):
        best = np.argmin(2 * pull + gram.diagonal())
        picks[best] += 1
        pull += gram[best]
    return picks / STEPS


def _mixture(probabilities: Floats) -> Floats:
    """Expectation-maximisation, over-relaxed because members agree on most rows."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    loss, power = np.inf, 1.0
    best = weights
    for _ in range(STEPS // 2):
        mixed = weights @ probabilities
        if (now := -np.log(mixed).mean()) <= loss:
            best, loss, power = weights, now, min(2 * power, 64)
            ratios = np.log(probabilities @ (1 / mixed) / len(mixed))
        else:
            power = max(1.0, power / 4)
        weights = best * np.exp(power * (ratios - ratios.max()))
        weights /= weights.sum()
    return best


def blend(candidate: Candidate, members: Sequence[Sequence[Scored]], study: Study) -> Standing:
    """The blend of members that are fitted on every fold, each given as its folds in order."""
    rows = study.cv_rows
    on_cv = [np.concatenate([_kept(fit.cv_predictions) for fit in fits]) for fits in members]
    guides = np.array([guide(study, rows, predictions) for predictions in on_cv])
    weights = fit_weights(study, guides)

    ends = np.cumsum([len(fold.cv) for fold in study.folds])
    parts: Ints = np.searchsorted(ends, np.arange(len(rows)), "right")
    if len(study.folds) == 1:
        parts = study.blocks[rows] % PARTS
    crossed = np.empty_like(on_cv[0])
    for part in np.unique(parts):
        own = parts == part
        others = np.ones(len(members)) / len(members)
        if not own.all():
            others = fit_weights(study, guides[:, ~own])
        crossed[own] = mix(others, [predictions[own] for predictions in on_cv])

    fits = []
    for fold, predictions in zip(study.folds, np.split(crossed, ends[:-1]), strict=True):
        own_fits = [each[fold.index] for each in members]
        on_train = mix(weights, [_kept(fit.train_predictions) for fit in own_fits])
        parameters = (weights > 0) @ np.array([fit.score.parameters + 1 for fit in own_fits])
        fit = Fit(0, fold, predictions, study.error(fold.train_sample, on_train), int(parameters))
        fits.append(scoring.scored(candidate.id, fit, study))
    seconds = sum(fit.score.seconds for each in members for fit in each)
    joined = standing(candidate, fits, study.folds, study)
    update = {"weights": weights.tolist(), "seconds": seconds}
    return Standing(joined.candidate.model_copy(update=update), joined.losses, crossed)


def mix(weights: Floats | Sequence[float], predictions: Sequence[Floats]) -> Floats:
    total = np.zeros(predictions[0].shape)
    for weight, each in zip(weights, predictions, strict=True):
        if weight:
            total += weight * each
    return total


def _kept(predictions: Floats | None) -> Floats:
    assert predictions is not None, "a study with a blend keeps its predictions"
    return predictions
