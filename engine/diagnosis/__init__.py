"""What limits the winner and what to try next, from the training and cv rows alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from engine.context import CancelCheck
from engine.data.training_data import TrainingData
from engine.diagnosis import advice, curve, trials, verdict
from engine.diagnosis.evidence import Allows, Evidence
from engine.diagnosis.experiments import Experiments
from engine.diagnosis.reference import Reference
from engine.evaluation import cv_results
from engine.evaluation.cv_results import CvResult
from engine.evaluation.ties import beats_baseline, rounding_loss
from engine.search.budget import OutOfTime
from schemas.diagnosis import Diagnosis
from schemas.results import Result
from schemas.spec import Spec

log = logging.getLogger(__name__)

FEWEST_CV_ROWS = 8
FEWEST_TRAIN_ROWS = 12
# Misses of this share of the baseline's are not worth advice, unless a goal asks for less.
NEGLIGIBLE_MISS = 1e-4
OUT_OF_TIME = "the job's time limit came first"


def diagnose(
    data: TrainingData,
    spec: Spec,
    result: Result,
    winner: CvResult,
    budget: float,
    check_cancelled: CancelCheck,
    allows: Allows,
) -> Diagnosis:
    """`budget` is in estimated seconds, so that the same job always makes the same fits."""
    evidence = _first_look(data, spec, winner, allows)
    if not evidence.obstacle:
        with _survived(evidence), np.errstate(all="ignore"):
            _gather(evidence, Experiments(data, winner, budget, check_cancelled), result)
    return _concluded(evidence)


def _first_look(data: TrainingData, spec: Spec, winner: CvResult, allows: Allows) -> Evidence:
    baseline = cv_results.baseline(data)
    evidence = Evidence(data, spec, winner, baseline.cv_error, allows)
    cv_rows, train_rows = len(data.cv_rows), len(data.final.train)
    if not cv_rows:
        evidence.obstacle = "There are no cv rows to judge by"
    elif winner.candidate.cv_error is None:
        evidence.obstacle = f"The cv rows give no {data.metric.name} to judge by"
    elif cv_rows < FEWEST_CV_ROWS or train_rows < FEWEST_TRAIN_ROWS:
        evidence.obstacle = f"{train_rows} training and {cv_rows} cv rows are too few to tell"
    else:
        evidence.learnt = beats_baseline(winner, [winner], baseline, data)
        evidence.exact = _exact(evidence, baseline)
    return evidence


def _concluded(evidence: Evidence) -> Diagnosis:
    judged, summary = verdict.verdict(evidence)
    if evidence.stand_in and evidence.model and (evidence.growth or evidence.tried_any):
        summary += f" The trial fits vary the blend's {evidence.model.family} member."
    return Diagnosis(
        verdict=judged,
        summary=summary,
        reference_error=_reference_error(evidence),
        learning_curve=evidence.curve,
        actions=advice.actions(evidence, judged),
    )


def _reference_error(evidence: Evidence) -> float | None:
    if not (reference := evidence.reference):
        return None
    # Against one member of a blend, its gain says nothing about the winner's error.
    return reference.contrast.after if reference.doubt else evidence.reachable(reference)


def _exact(evidence: Evidence, baseline: CvResult) -> bool:
    data, loss = evidence.data, evidence.winner.losses.sum()
    least = rounding_loss(data) * len(data.cv_rows)
    if not data.classes and evidence.spec.goal_error is None:
        share = NEGLIGIBLE_MISS**data.metric.miss_power
        least = max(least, share * baseline.losses.sum())
    return bool(loss <= least)


def _gather(evidence: Evidence, experiments: Experiments, result: Result) -> None:
    """The most useful first, in case time runs out."""
    evidence.model, evidence.stand_in = experiments.model, experiments.stand_in
    evidence.trials.update(trials.searched(experiments, result))
    evidence.curve, evidence.growth = curve.learning_curve(experiments)
    if evidence.exact:
        return
    if reference := Reference.affordable(experiments):
        evidence.reference = reference.compare()
    settled = set(evidence.trials)
    # A higher degree can pay where the next one did not, and the reference shows when to look.
    if evidence.better_reference:
        settled.discard("polynomial_features")
    ranking = reference if evidence.reference else None
    for action, trial in trials.Trials(experiments, ranking, evidence.allows).run(settled):
        evidence.trials[action] = trial
    rough = evidence.growth
    if rough and not rough.conclusive and rough.gain >= advice.WORTH_MORE_DATA:
        points, growth = curve.on_every_fold(experiments)
        if growth:
            evidence.curve, evidence.growth = points, growth


@contextmanager
def _survived(evidence: Evidence) -> Iterator[None]:
    """A diagnosis cannot fail a job: what has been measured stands, and the rest is unknown."""
    try:
        yield
    except OutOfTime:
        evidence.shortfall = OUT_OF_TIME
    except Exception:
        log.warning("A diagnosis failed", exc_info=True)
        evidence.shortfall = "a trial fit failed"
