"""What limits the winner and what to try next, from the training and cv rows alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from schemas.diagnosis import Diagnosis
from schemas.results import Result
from schemas.spec import Spec
from worker.engine.clock import OutOfTime
from worker.engine.diagnosis import advice, curve, experiments, reference, verdict
from worker.engine.diagnosis.bench import Bench
from worker.engine.diagnosis.evidence import Evidence
from worker.engine.families.base import Pulse
from worker.engine.standings import Standing
from worker.engine.study import Study
from worker.engine.trust.ties import beats_baseline, rounding_loss

log = logging.getLogger(__name__)

FEWEST_CV_ROWS = 8
FEWEST_TRAIN_ROWS = 12
# Misses of this share of the baseline's are not worth advice, unless a goal asks for less.
NEGLIGIBLE_MISS = 1e-4


def diagnose(
    study: Study,
    spec: Spec,
    result: Result,
    winner: Standing,
    baseline: Standing,
    budget: float,
    pulse: Pulse,
) -> Diagnosis:
    """`budget` is in estimated seconds, so that the same job always makes the same fits."""
    evidence = Evidence(study, spec, winner, baseline.cv_error)
    cv_rows, train_rows = len(study.cv_rows), len(study.final.train)
    if not cv_rows:
        evidence.obstacle = "There are no cv rows to judge by"
    elif winner.candidate.cv_error is None:
        evidence.obstacle = f"The cv rows give no {study.metric} to judge by"
    elif cv_rows < FEWEST_CV_ROWS or train_rows < FEWEST_TRAIN_ROWS:
        evidence.obstacle = f"{train_rows} training and {cv_rows} cv rows are too few to tell"
    else:
        evidence.learnt = beats_baseline(winner, [winner], baseline, study)
        evidence.exact = _exact(evidence, baseline)
        with _survived(evidence), np.errstate(all="ignore"):
            _gather(evidence, Bench(study, winner, budget, pulse), result)
    judged, summary = verdict.verdict(evidence)
    if evidence.stand_in and evidence.subject:
        summary += f" The trial fits vary the blend's {evidence.subject.family} member."
    return Diagnosis(
        verdict=judged,
        summary=summary,
        reference_error=evidence.reference.error if evidence.reference else None,
        learning_curve=evidence.curve,
        actions=advice.actions(evidence),
    )


def _exact(evidence: Evidence, baseline: Standing) -> bool:
    study, loss = evidence.study, evidence.winner.losses.sum()
    least = rounding_loss(study) * len(study.cv_rows)
    if not study.classes and evidence.spec.goal_error is None:
        share = NEGLIGIBLE_MISS if study.metric == "mae" else NEGLIGIBLE_MISS**2
        least = max(least, share * baseline.losses.sum())
    return bool(loss <= least)


def _gather(evidence: Evidence, bench: Bench, result: Result) -> None:
    """The most useful first, in case time runs out."""
    evidence.subject, evidence.stand_in = bench.subject, bench.stand_in
    evidence.trials.update(experiments.searched(bench, result))
    evidence.curve, evidence.growth = curve.learning_curve(bench)
    if evidence.exact:
        return
    evidence.reference, relevance = reference.compare(bench)
    settled = set(evidence.trials)
    # A higher degree can pay where the next one did not, and the reference shows when to look.
    if evidence.reference_wins:
        settled.discard("polynomial_features")
    for action, trial in experiments.run(bench, relevance, settled):
        evidence.trials[action] = trial


@contextmanager
def _survived(evidence: Evidence) -> Iterator[None]:
    """A diagnosis cannot fail a job: what has been measured stands, and the rest is unknown."""
    try:
        yield
    except OutOfTime:
        evidence.shortfall = "the job's time limit came first"
    except Exception:
        log.warning("A diagnosis failed", exc_info=True)
        evidence.shortfall = "a trial fit failed"
