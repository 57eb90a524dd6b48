"""Reasons to doubt a result, looked for in every job."""

from collections.abc import Sequence

import numpy as np

from schemas.labels import Label, label_text
from schemas.results import Finding
from schemas.spec import Spec
from worker.engine import metrics
from worker.engine.arrays import Floats
from worker.engine.standings import Standing
from worker.engine.study import Study
from worker.engine.trust.follow_up import figure, listed, next_job
from worker.engine.trust.leaks import target_leak
from worker.engine.trust.order import time_ordered
from worker.engine.trust.ties import beats_baseline

# With fewer cv rows than this, a class can go unpredicted there by chance.
FEWEST_CLASS_ROWS = 5


def before_search(study: Study, spec: Spec) -> list[Finding]:
    """What the table alone shows."""
    return [found for check in (target_leak, time_ordered) if (found := check(study, spec))]


def after_search(
    study: Study,
    spec: Spec,
    winner: Standing,
    fitted: Sequence[Standing],
    baseline: Standing,
    predicted: Floats,
    labels: Sequence[Label] | None,
) -> list[Finding]:
    """What the winner shows. `predicted` holds its predictions for every row of the study."""
    found = [
        _no_better_than_baseline(study, winner, fitted, baseline),
        _class_never_predicted(study, spec, winner, predicted, labels) if labels else None,
    ]
    return [finding for finding in found if finding]


def _no_better_than_baseline(
    study: Study, winner: Standing, fitted: Sequence[Standing], baseline: Standing
) -> Finding | None:
    ours, constant = winner.candidate.cv_error, baseline.candidate.cv_error
    if ours is None or constant is None or beats_baseline(winner, fitted, baseline, study):
        return None
    message = (
        f"The winner's cv error is {figure(ours)}, and a constant prediction's is "
        f"{figure(constant)}. "
    )
    if ours < constant:
        who = f"the best of {len(fitted):,} candidates" if len(fitted) > 1 else "a candidate"
        message += f"On {len(study.cv_rows):,} cv rows, {who} can lead by that much through luck. "
    message += "Nothing shows that the model has learnt anything that this metric rewards."
    return Finding(code="no_better_than_baseline", message=message)


def _class_never_predicted(
    study: Study, spec: Spec, winner: Standing, predicted: Floats, labels: Sequence[Label]
) -> Finding | None:
    chosen = metrics.predicted_classes(predicted)
    never = np.bincount(chosen, minlength=study.classes) == 0
    # A model that learns its training rows by heart predicts every class on those.
    rows, unseen = study.final.cv, chosen[study.final.cv]
    if winner.cv_predictions is not None:
        rows, unseen = study.cv_rows, metrics.predicted_classes(winner.cv_predictions)
    present = np.bincount(study.y[rows] + 1, minlength=study.classes + 1)[1:] >= FEWEST_CLASS_ROWS
    never |= present & (np.bincount(unseen, minlength=study.classes) == 0)
    if not never.any():
        return None
    missed = np.flatnonzero(never).tolist()
    message = (
        f"The winner never predicts {listed([label_text(labels[code]) for code in missed])} for "
        f"a new row, though {np.isin(study.y, missed).mean():.1%} of the rows have "
        f"{'those labels' if len(missed) > 1 else 'that label'}. A low error rate may only "
        "reflect unbalanced classes. Judge by log_loss or auc_error, and set your own threshold "
        "on the probabilities."
    )
    job = next_job(spec, metric="log_loss") if study.metric == "error_rate" else None
    return Finding(code="class_never_predicted", message=message, columns=[spec.target], spec=job)
