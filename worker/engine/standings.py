"""A fitted candidate with the evidence behind its cv error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from schemas.candidates import Polynomial, Single
from schemas.results import Candidate
from schemas.work import with_scores
from worker.engine import metrics, scoring
from worker.engine.arrays import Floats
from worker.engine.families.base import Pulse
from worker.engine.scoring import Scored
from worker.engine.study import Fold, Study


@dataclass(frozen=True)
class Standing:
    candidate: Candidate
    # Its cv losses, summed by `study.blocks`; `study.block_rows` counts their rows.
    losses: Floats
    # For the folds' cv rows, fold after fold. Kept only where something needs them.
    cv_predictions: Floats | None = None

    @property
    def cv_error(self) -> float:
        return np.inf if self.candidate.cv_error is None else self.candidate.cv_error


def standing(
    candidate: Candidate, fits: Sequence[Scored], folds: Sequence[Fold], study: Study
) -> Standing:
    """Join a candidate's folds. It stays pending if some are missing."""
    fits = sorted(fits, key=lambda fit: fit.score.fold)
    if candidate.state == "pending":
        candidate = with_scores(candidate, [fit.score for fit in fits], len(folds))
    losses = sum((fit.losses for fit in fits), np.zeros(len(study.block_rows)))
    kept = [fit.cv_predictions for fit in fits if fit.cv_predictions is not None]
    if candidate.state != "fitted" or len(kept) < len(folds):
        return Standing(candidate, losses)
    predictions = np.concatenate(kept)
    if candidate.cv_error is None:
        # Some fold has no error of its own (AUC on one class), so the folds are pooled.
        rows = np.concatenate([fold.cv for fold in folds])
        if (pooled := metrics.losses(study.metric, study.y[rows], predictions)) is not None:
            losses = study.block_losses(rows, pooled)
            error = metrics.from_mean_loss(study.metric, pooled.mean())
            candidate = candidate.model_copy(update={"cv_error": error})
    return Standing(candidate, losses, predictions)


def trial(
    candidates: Mapping[str, Single], folds: Sequence[Fold], study: Study, pulse: Pulse
) -> dict[str, Standing]:
    """Fit and score a few candidates here and now, keeping their cv predictions."""
    fits: dict[str, list[Scored]] = {name: [] for name in candidates}
    for fit in scoring.score(candidates, folds, study, pulse):
        fits[fit.score.candidate].append(fit)
    return {
        name: standing(Candidate(id=name, spec=spec), fits[name], folds, study)
        for name, spec in candidates.items()
    }


def baseline(study: Study) -> Standing:
    """The constant prediction. Its candidate's spec is only a filler."""
    fits = [
        scoring.scored("baseline", scoring.constant_fit(fold, study), study) for fold in study.folds
    ]
    return standing(Candidate(id="baseline", spec=Polynomial()), fits, study.folds, study)
