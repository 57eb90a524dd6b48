"""A job's last two steps: choosing the winner, and closing once it is exported."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from schemas.diagnosis import Diagnosis
from schemas.errors import ProblemError
from schemas.results import Result
from schemas.spec import Spec
from schemas.work import (
    CANDIDATE_TRANSFORMS_FILE,
    ROWS_FILE,
    Done,
    Outcome,
    Output,
    Plan,
    Round,
    Unit,
)
from worker.engine import artifacts, testing
from worker.engine.arrays import Ints
from worker.engine.blending import mix
from worker.engine.clock import Clock
from worker.engine.context import Context
from worker.engine.diagnosis import diagnose
from worker.engine.exporting import read_export
from worker.engine.fitting import fit_seconds, unit_seconds
from worker.engine.leaderboard import Leaderboard, skipped
from worker.engine.preparation import Prepared
from worker.engine.selection import select
from worker.engine.standings import Standing, baseline
from worker.engine.study import Study
from worker.engine.trust.findings import after_search
from worker.engine.trust.ties import standard_error, tied

LEAST_DIAGNOSIS_SECONDS = 0.2
DIAGNOSIS_SHARE_OF_LIMIT = 0.08
LOADING_SECONDS_PER_CELL = 7e-8


def closing_seconds(prepared: Prepared) -> float:
    """What scoring the winner and storing its files takes, whichever candidate wins."""
    table = prepared.table
    return 0.1 + table.rows * (1.5e-7 + 1e-8 * (len(table.columns) + 5 * prepared.study.classes))


def is_hurried(study: Study, spec: Spec) -> bool:
    """A second worker would be loading the table until the limit, so a round gets one unit."""
    loading = LOADING_SECONDS_PER_CELL * study.table.rows * len(study.table.columns)
    return (spec.time_limit or 0) < 2.6 * loading


def predicted_rows(prepared: Prepared, spec: Spec) -> Ints:
    """The study's rows, then the test rows unless they are sealed."""
    return np.concatenate([prepared.studied, prepared.test[: None if spec.score_test else 0]])


def choose(
    plan: Plan, prepared: Prepared, result: Result, board: Leaderboard, done: Sequence[Done]
) -> Round | Outcome:
    spec, study = plan.spec, prepared.study
    candidates = [
        skipped(each.candidate)
        if each.candidate.state == "pending"
        else each.candidate.model_copy(update={"cv_standard_error": _spread(each, board)})
        for each in board.standings
    ]
    result = result.model_copy(update={"candidates": candidates})
    if not board.fitted:
        return Outcome(result, error=_nothing_fitted(result, spec).problem)

    winner, selected = select(board, spec, baseline(study))
    others = [each for each in board.fitted if each is not winner]
    ties = tied(winner, others, study) if others else []
    decided = result.model_copy(update={"selected": selected, "tied": ties})
    saved_in = {
        score.candidate: [each.unit.key]
        for each in done
        for score in each.scores
        if score.fold == study.final.index
    }
    members = board.weights(winner.candidate)
    singles = dict(board.members(winner.candidate))
    units = [
        Unit(
            key=f"export-{name}",
            kind="export",
            candidates={name: singles[name]},
            sources=saved_in.get(name, []),
        )
        for name in sorted(members, key=lambda name: -fit_seconds(singles[name], study))
    ]
    if spec.diagnose and not is_hurried(study, spec):
        losses, budget = winner.losses.tolist(), _diagnosis_budget(board, done, spec)
        units.append(
            Unit(key="diagnose", kind="diagnose", result=decided, losses=losses, budget=budget)
        )
    return Round(decided, units, len(study.folds))


def _spread(standing: Standing, board: Leaderboard) -> float | None:
    return None if standing.candidate.cv_error is None else standard_error(standing, board.study)


def _diagnosis_budget(board: Leaderboard, done: Sequence[Done], spec: Spec) -> float:
    """From estimates and not from the clock, so that the same job gets the same diagnosis."""
    units = [unit_seconds(each.unit, board.study) for each in done if each.scores]
    most = DIAGNOSIS_SHARE_OF_LIMIT * (spec.time_limit or 0)
    # The search was spread over workers, two as a rule, and the diagnosis has one.
    return max(LEAST_DIAGNOSIS_SECONDS, min(max(sum(units) / 2, 0.9 * max(units)), most))


def _nothing_fitted(result: Result, spec: Spec) -> ProblemError:
    reasons = Counter(each.reason for each in result.candidates if each.state == "failed")
    if reasons and reasons.total() == len(result.candidates):
        causes = " ".join(str(reason) for reason, _ in reasons.most_common(3))
        return ProblemError("all_candidates_failed", f"Every candidate failed. {causes}")
    return ProblemError(
        "time_limit",
        f"No candidate finished within the time limit of {spec.time_limit:g} s. "
        "Raise `time_limit`, or add a cheaper candidate.",
    )


def run_diagnosis(unit: Unit, prepared: Prepared, spec: Spec, context: Context) -> Output:
    result, study = unit.result, prepared.study
    assert result and result.selected
    candidate = next(each for each in result.candidates if each.id == result.selected.id)
    winner = Standing(candidate, np.array(unit.losses))
    pulse = Clock(context, closing_seconds(prepared)).pulse
    diagnosis = diagnose(study, spec, result, winner, baseline(study), unit.budget, pulse)
    return Output(blob=diagnosis.model_dump_json().encode())


def close(
    plan: Plan,
    prepared: Prepared,
    result: Result,
    board: Leaderboard,
    done: Sequence[Done],
    context: Context,
) -> Outcome:
    spec, study, target, selected = plan.spec, prepared.study, prepared.target, result.selected
    assert selected
    last = {each.unit.key: each for each in done if each.unit.kind != "fit"}
    for each in last.values():
        if each.unit.kind == "export" and not each.has_blob:
            detail = f"The winner, {selected.id}, could not be refitted. {each.failure}"
            problem = ProblemError("export_failed", detail, status=500).problem
            return Outcome(result.model_copy(update={"selected": None}), error=problem)

    winner = next(each for each in board.fitted if each.candidate.id == selected.id)
    weighted = board.weights(winner.candidate)
    members = {name: read_export(context.read(f"export-{name}")) for name in weighted}
    weights = list(weighted.values())
    predictions = mix(weights, [member.predictions for member in members.values()])
    on_study, on_test = np.split(predictions, [len(prepared.studied)])

    findings = after_search(
        study, spec, winner, board.fitted, baseline(study), on_study, target.labels
    )
    if len(on_test):
        selected, more = testing.score_test(selected, prepared, on_test)
        findings += more
    diagnosis = None
    if "diagnose" in last and last["diagnose"].has_blob:
        diagnosis = Diagnosis.model_validate_json(context.read("diagnose"))
    elif spec.diagnose and "diagnose" not in last:
        pulse, budget = Clock(context, closing_seconds(prepared)).pulse, LEAST_DIAGNOSIS_SECONDS
        diagnosis = diagnose(study, spec, result, winner, baseline(study), budget, pulse)

    transforms = artifacts.winner_transforms(selected, members, weights, target)
    others = artifacts.candidate_transforms(board, selected.id)
    files = {
        "transforms.json": transforms.model_dump_json(exclude_none=True).encode(),
        "model.onnx": artifacts.onnx_model(members, weights, target),
        CANDIDATE_TRANSFORMS_FILE: others.model_dump_json(exclude_none=True).encode(),
        ROWS_FILE: artifacts.rows_file(prepared, predicted_rows(prepared, spec), predictions),
        **(members[selected.id].files if selected.id in members else {}),
    }
    update = {"selected": selected, "diagnosis": diagnosis, "findings": result.findings + findings}
    return Outcome(result.model_copy(update=update), files, testing.look(selected, prepared, spec))
