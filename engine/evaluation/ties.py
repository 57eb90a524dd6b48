"""Which differences between cv errors are more than the luck of the cv rows."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.training_data import TrainingData
from engine.evaluation import metrics
from engine.evaluation.cv_results import CvResult
from engine.evaluation.sampling import deviations, excess_score, mean_error, t_quantile

LEVEL = 0.05
# Candidates are so alike that n of them have about the luck of √n independent ones, up to this.
MOST_RIVALS = 8
# Predictions that differ by less than this share of the target's spread differ by rounding.
ROUNDING = 1e-9
LUCK_DRAWS = 400


def standard_error(cv_result: CvResult, data: TrainingData) -> float | None:
    """Of the cv error. None without one, or with a single block of cv rows."""
    error = cv_result.candidate.cv_error
    if error is None or len(data.block_rows) < 2:
        return None
    spread = float(mean_error(cv_result.losses, data.block_rows))
    return spread / (2 * error) if data.metric == "rmse" and error else spread


def tied(winner: CvResult, others: Sequence[CvResult], data: TrainingData) -> list[str]:
    """The ids of the candidates that are not clearly worse than the winner, in their order."""
    rivals = [
        each
        for each in others
        if each.candidate.cv_error is not None and each.candidate.id != winner.candidate.id
    ]
    rows = data.block_rows
    if len(rows) < 2 or not rivals:
        return [each.candidate.id for each in rivals]
    losses = np.array([each.losses for each in rivals])
    scores = worse_by(losses, winner.losses, rows, data)
    # The winner is the luckiest of the lot, so the bar rises with their number.
    bar = t_quantile(1 - LEVEL / 2 / min(sqrt(len(rivals)), MOST_RIVALS), len(rows) - 1)
    return [each.candidate.id for each, score in zip(rivals, scores, strict=True) if score <= bar]


def worse_by(losses: Floats, leader: Floats, rows: Ints, data: TrainingData) -> Floats:
    """`excess_score`, for this training data's kind of loss."""
    if data.classes:
        # Even a flawless classifier is uncertain by one mistake.
        return excess_score(losses, leader, rows, 1 / rows.sum())
    excess = (losses - leader).sum(axis=-1) / rows.sum()
    return np.where(excess > rounding_loss(data), excess_score(losses, leader, rows, 0.0), 0.0)


def rounding_loss(data: TrainingData) -> float:
    """A mean loss, or a difference of two, that is too small to mean anything."""
    if data.classes:
        return ROUNDING
    miss = np.array([ROUNDING * np.ptp(data.y)])
    losses = metrics.losses(data.metric, np.zeros(1), miss)
    assert losses is not None
    return float(losses[0])


def beats_baseline(
    winner: CvResult, fitted: Sequence[CvResult], baseline: CvResult, data: TrainingData
) -> bool:
    """Whether the winner leads by more than the luckiest of as many useless candidates would."""
    rows = data.block_rows
    if winner.cv_error >= baseline.cv_error:
        return False
    if len(rows) < 2:
        return True
    score = float(worse_by(baseline.losses, winner.losses, rows, data))
    alone = t_quantile(1 - LEVEL, len(rows) - 1)
    rivals = [each.losses for each in fitted if each.candidate.cv_error is not None]
    if score <= alone or len(rivals) < 2:
        return score > alone
    if score > t_quantile(1 - LEVEL / len(rivals), len(rows) - 1):
        return True
    # Between one test and Bonferroni's bound, draw the best score among candidates this alike.
    pulls = deviations(np.array(rivals) - baseline.losses, rows)
    pulls /= np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), np.finfo(float).tiny)
    draws = np.random.default_rng(data.seed).standard_normal((len(rows), LUCK_DRAWS))
    luckiest = np.sort((pulls @ draws).max(axis=0))[round(LUCK_DRAWS * (1 - LEVEL))]
    return bool(score > luckiest * alone / t_quantile(1 - LEVEL, np.inf))
