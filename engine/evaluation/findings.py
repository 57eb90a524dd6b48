"""Reasons to doubt a result, looked for in every job."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult
from engine.evaluation.decision import LIKELIEST, Cutoff, predicted_classes
from engine.evaluation.follow_up import next_job
from engine.evaluation.leaks import target_leak
from engine.evaluation.ties import beats_baseline
from engine.evaluation.time_order import time_ordered
from engine.wording import figure, listed
from schemas.labels import Label, label_text
from schemas.results import Finding
from schemas.spec import Spec

# With fewer cv rows than this, a class can go unpredicted there by chance.
FEWEST_CLASS_ROWS = 5


def before_search(data: TrainingData, spec: Spec) -> list[Finding]:
    """What the table alone shows."""
    return [found for check in (target_leak, time_ordered) if (found := check(data, spec))]


def after_search(
    data: TrainingData,
    spec: Spec,
    winner: CvResult,
    fitted: Sequence[CvResult],
    baseline: CvResult,
    predicted: Floats,
    labels: Sequence[Label] | None,
    cutoff: Cutoff,
) -> list[Finding]:
    """What the winner shows. `predicted` has an entry for every row of the training data."""
    found = [
        _no_better_than_baseline(data, winner, fitted, baseline),
        _class_never_predicted(data, spec, winner, predicted, labels, cutoff) if labels else None,
    ]
    return [finding for finding in found if finding]


def _no_better_than_baseline(
    data: TrainingData, winner: CvResult, fitted: Sequence[CvResult], baseline: CvResult
) -> Finding | None:
    ours, constant = winner.candidate.cv_error, baseline.candidate.cv_error
    if ours is None or constant is None or beats_baseline(winner, fitted, baseline, data):
        return None
    message = (
        f"The winner's cv error is {figure(ours)}, and a constant prediction's is "
        f"{figure(constant)}. "
    )
    if ours < constant:
        who = f"the best of {len(fitted):,} candidates" if len(fitted) > 1 else "a candidate"
        message += f"On {len(data.cv_rows):,} cv rows, {who} can lead by that much through luck. "
    message += "The cv rows do not show that it has learnt anything that this metric rewards."
    return Finding(code="no_better_than_baseline", message=message)


def _class_never_predicted(
    data: TrainingData,
    spec: Spec,
    winner: CvResult,
    predicted: Floats,
    labels: Sequence[Label],
    cutoff: Cutoff,
) -> Finding | None:
    chosen = predicted_classes(predicted, cutoff)
    never = np.bincount(chosen, minlength=data.classes) == 0
    # A model that learns its training rows by heart predicts every class on those.
    rows, unseen = data.final.cv, chosen[data.final.cv]
    if winner.cv_predictions is not None:
        rows, unseen = data.cv_rows, predicted_classes(winner.cv_predictions, cutoff)
    present = np.bincount(data.y[rows] + 1, minlength=data.classes + 1)[1:] >= FEWEST_CLASS_ROWS
    never |= present & (np.bincount(unseen, minlength=data.classes) == 0)
    if not never.any():
        return None
    missed = np.flatnonzero(never).tolist()
    message = (
        f"The winner never predicts {listed([label_text(labels[code]) for code in missed])} for "
        f"a new row, though {np.isin(data.y, missed).mean():.1%} of the rows have "
        f"{'those labels' if len(missed) > 1 else 'that label'}. "
    )
    changes: dict[str, object] = {}
    if cutoff != LIKELIEST:
        message += f"That follows from the threshold of {figure(cutoff.threshold)}: see `decision`."
    else:
        message += "A high accuracy may only reflect unbalanced classes. "
        if data.metric.counts_mistakes:
            message += "Judge by log_loss. "
            # A goal is a figure in the old metric.
            changes |= {"metric": "log_loss", "goal_error": None}
        if data.classes == 2:
            message += "Let `decision` choose the threshold."
            changes["decision"] = {"maximize": "f1"}
        else:
            message += "To find such rows, set your own thresholds on the probabilities."
    job = next_job(spec, **changes) if changes else None
    return Finding(code="class_never_predicted", message=message, columns=[spec.target], spec=job)
