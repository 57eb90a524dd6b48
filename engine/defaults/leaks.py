"""Leaving out the columns that give the target away, where the spec lists no features."""

from dataclasses import replace

from engine.data.training_data import TrainingData
from engine.defaults.quick_fits import QuickModel, folded, sample_rows
from engine.evaluation.cv_results import baseline
from engine.evaluation.follow_up import next_job
from engine.evaluation.leaks import Leak, find_leak, line_predicts
from engine.evaluation.metrics import METRICS
from engine.evaluation.ties import beats_baseline
from schemas.candidates import BaseCandidate
from schemas.results import Finding
from schemas.work import Plan

# One leak can hide another. Beyond a few, the table is simply easy.
MOST_LOOKS = 3
# The share of a constant's squared error or log loss that the other columns must save.
LEAST_GAIN = 0.05


def without_leaks(plan: Plan, data: TrainingData) -> tuple[list[str], Finding] | None:
    """The features that remain, and the finding. None if no column leaves."""
    if all(map(_lists_its_features, plan.candidates)):
        return None
    kept, gone = list(data.features), Leak([], [])
    for _ in range(MOST_LOOKS):
        leak = find_leak(data, kept)
        # A copy of the target leaves first, since the sum beside it may be the true formula.
        if leak.alone:
            leak = Leak(leak.alone, [])
        others = [name for name in kept if name not in leak.columns]
        if not leak.columns or not others or not _predict(plan, data.with_features(others)):
            break
        kept, gone = others, Leak(gone.alone + leak.alone, gone.combined + leak.combined)
    if not gone.columns:
        return None
    several = len(gone.columns) > 1
    message = (
        f"{gone.evidence(plan.spec.target)} The other columns predict it too, so "
        f"{'these look' if several else 'this looks'} made from the target and "
        f"{'were' if several else 'was'} left out. If {'they are' if several else 'it is'} known "
        f"at the time of prediction, list {'them' if several else 'it'} in `features`."
    )
    job = next_job(plan.spec)
    finding = Finding(code="leak_dropped", message=message, columns=gone.columns, spec=job)
    return [name for name in plan.spec.features or () if name not in gone.columns], finding


def _lists_its_features(candidate: BaseCandidate) -> bool:
    parts = candidate.parts()
    return all(part.features for part in parts) if parts else bool(candidate.features)


def _predict(plan: Plan, others: TrainingData) -> bool:
    if line_predicts(others):
        return True
    # A line through the raw columns misses categories, curves and weak signs of a rare class.
    others = replace(others, metric=METRICS["log_loss" if others.classes else "mse"])
    data = folded(others, sample_rows(others))
    if not data.folds:
        return False
    fitted, constant = QuickModel.suiting(plan).cross_validate(data), baseline(data)
    gains = fitted.cv_error < (1 - LEAST_GAIN) * constant.cv_error
    return gains and beats_baseline(fitted, [fitted], constant, data)
