"""A fitted candidate with the evidence behind its cv error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.data.training_data import Fold, TrainingData
from engine.evaluation.thresholds import Tally
from engine.search import scoring
from engine.search.scoring import Scored
from schemas.candidates import Polynomial, Single
from schemas.results import Candidate
from schemas.work import with_scores


@dataclass(frozen=True)
class CvResult:
    candidate: Candidate
    # Its cv losses, summed by `data.blocks`; `data.block_sizes` has the blocks' weights.
    losses: Floats
    # For the folds' cv rows, fold after fold. Kept only where something needs them.
    cv_predictions: Floats | None = None
    # One for each fold, where the job chooses a threshold.
    tallies: Sequence[Tally] = ()

    @property
    def cv_error(self) -> float:
        return np.inf if self.candidate.cv_error is None else self.candidate.cv_error


def cv_result(
    candidate: Candidate, fits: Sequence[Scored], folds: Sequence[Fold], data: TrainingData
) -> CvResult:
    """Join a candidate's folds. It stays pending if some are missing."""
    fits = sorted(fits, key=lambda fit: fit.score.fold)
    if candidate.state == "pending":
        candidate = with_scores(candidate, [fit.score for fit in fits], len(folds))
    losses = sum((fit.losses for fit in fits), np.zeros(len(data.block_sizes)))
    tallies = [fit.tally for fit in fits if fit.tally]
    kept = [fit.cv_predictions for fit in fits if fit.cv_predictions is not None]
    if candidate.state != "fitted" or len(kept) < len(folds):
        return CvResult(candidate, losses, tallies=tallies)
    predictions = np.concatenate(kept)
    if candidate.cv_error is None or data.pools_folds:
        # Some fold has no error of its own (AUC on one class), or all share one threshold.
        rows = np.concatenate([fold.cv for fold in folds])
        error, pooled = data.cv_losses(rows, predictions)
        if error is not None:
            losses = pooled
            candidate = candidate.model_copy(update={"cv_error": error})
    return CvResult(candidate, losses, predictions, tallies)


def trial(
    candidates: Mapping[str, Single],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> dict[str, CvResult]:
    """Fit and score a few candidates here and now, keeping their cv predictions."""
    fits: dict[str, list[Scored]] = {name: [] for name in candidates}
    for fit in scoring.score(candidates, folds, data, check_cancelled):
        fits[fit.score.candidate].append(fit)
    return {
        name: cv_result(Candidate(id=name, spec=spec), fits[name], folds, data)
        for name, spec in candidates.items()
    }


def baseline(data: TrainingData) -> CvResult:
    """The constant prediction. Its candidate's spec is only a filler."""
    if data.error_rule:
        # A constant has no rows to tell apart by a threshold, so it predicts the commoner class.
        data = replace(data, rule=None)
    fits = [
        scoring.scored("baseline", scoring.constant_fit(fold, data), data) for fold in data.folds
    ]
    return cv_result(Candidate(id="baseline", spec=Polynomial()), fits, data.folds, data)
