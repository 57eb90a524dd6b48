"""Which differences between cv errors are more than the luck of the cv rows."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from engine.arrays import Floats
from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult
from engine.evaluation.sampling import deviations, excess_score, mean_error

LEVEL = 0.05
# Candidates are so alike that n of them have about the luck of √n independent ones, up to this.
MOST_RIVALS = 8
# Predictions that differ by less than this share of the target's spread differ by rounding.
ROUNDING = 1e-9
LUCK_DRAWS = 400


def standard_error(cv_result: CvResult, data: TrainingData) -> float | None:
    """Of the cv error. None without one, or with a single block of cv rows."""
    error = cv_result.candidate.cv_error
    if error is None or len(data.block_sizes) < 2:
        return None
    spread = float(mean_error(cv_result.losses, data.block_sizes))
    # The slope of the root carries it from the mean loss to the error.
    root = data.metric.root
    return spread / (root * error ** (root - 1)) if error else spread


def tied(winner: CvResult, others: Sequence[CvResult], data: TrainingData) -> list[str]:
    """The ids of the candidates that are not clearly worse than the winner, in their order."""
    rivals = [
        each
        for each in others
        if each.candidate.cv_error is not None and each.candidate.id != winner.candidate.id
    ]
    sizes = data.block_sizes
    if len(sizes) < 2 or not rivals:
        return [each.candidate.id for each in rivals]
    losses = np.array([each.losses for each in rivals])
    scores = worse_by(losses, winner.losses, sizes, data)
    # The winner is the luckiest of the lot, so the bar rises with their number.
    bar = stdtrit(len(sizes) - 1, 1 - LEVEL / 2 / min(sqrt(len(rivals)), MOST_RIVALS))
    return [each.candidate.id for each, score in zip(rivals, scores, strict=True) if score <= bar]


def worse_by(losses: Floats, leader: Floats, sizes: Floats, data: TrainingData) -> Floats:
    """`excess_score`, for this training data's kind of loss."""
    if data.classes:
        # Even a flawless classifier is uncertain by one mistake.
        return excess_score(losses, leader, sizes, 1 / sizes.sum())
    excess = (losses - leader).sum(axis=-1) / sizes.sum()
    return np.where(excess > rounding_loss(data), excess_score(losses, leader, sizes, 0.0), 0.0)


def rounding_loss(data: TrainingData) -> float:
    """A mean loss, or a difference of two, that is too small to mean anything."""
    if data.classes:
        return ROUNDING
    miss = np.array([ROUNDING * np.ptp(data.y)])
    losses = data.metric.losses(np.zeros(1), miss, np.ones(1))
    assert losses is not None
    return float(losses[0])


def beats_baseline(
    winner: CvResult, fitted: Sequence[CvResult], baseline: CvResult, data: TrainingData
) -> bool:
    """Whether the winner leads by more than the luckiest of as many useless candidates would."""
    sizes = data.block_sizes
    if winner.cv_error >= baseline.cv_error:
        return False
    if len(sizes) < 2:
        return True
    score = float(worse_by(baseline.losses, winner.losses, sizes, data))
    alone = stdtrit(len(sizes) - 1, 1 - LEVEL)
    rivals = [each.losses for each in fitted if each.candidate.cv_error is not None]
    if score <= alone or len(rivals) < 2:
        return bool(score > alone)
    if score > stdtrit(len(sizes) - 1, 1 - LEVEL / len(rivals)):
        return True
    # Between one test and Bonferroni's bound, draw the best score among candidates this alike.
    pulls = deviations(np.array(rivals) - baseline.losses, sizes)
    pulls /= np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), np.finfo(float).tiny)
    draws = np.random.default_rng(data.seed).standard_normal((len(sizes), LUCK_DRAWS))
    luckiest = np.sort((pulls @ draws).max(axis=0))[round(LUCK_DRAWS * (1 - LEVEL))]
    return bool(score > luckiest * alone / ndtri(1 - LEVEL))
