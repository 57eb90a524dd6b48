"""A job's last two steps: choosing the winner, and closing once it is exported."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.arrays import Ints
from engine.data.preparation import Prepared
from engine.data.text_costs import reading_seconds
from engine.data.training_data import TrainingData
from engine.diagnosis import diagnose
from engine.diagnosis.verdict import settled
from engine.evaluation import test_set
from engine.evaluation.agreement import with_test_baseline
from engine.evaluation.cut_short import search_cut_short
from engine.evaluation.cv_results import CvResult, baseline
from engine.evaluation.decision import Cutoff
from engine.evaluation.findings import after_search
from engine.evaluation.leaderboard import Leaderboard, skipped
from engine.evaluation.selection import select
from engine.evaluation.ties import standard_error, tied
from engine.evaluation.winner_decision import settle
from engine.export import artifacts
from engine.export.final_fit import read_export
from engine.search.blending import mix
from engine.search.budget import TimeBudget
from engine.search.limits import SizeLimits
from engine.search.units import fit_seconds, total_seconds, unit_seconds
from schemas.artifacts import CANDIDATE_TRANSFORMS_FILE, ONNX_MODEL, ROWS_FILE, TRANSFORMS
from schemas.diagnosis import Diagnosis
from schemas.errors import ProblemError
from schemas.results import Result
from schemas.spec import Spec
from schemas.work import Done, Outcome, Output, Plan, Round, Unit


def predicted_rows(prepared: Prepared, spec: Spec) -> Ints:
    """The training data's rows, then the test rows unless they are sealed."""
    if not spec.score_test:
        return prepared.non_test_rows
    return np.concatenate([prepared.non_test_rows, prepared.test])


def choose(
    plan: Plan,
    result: Result,
    board: Leaderboard,
    done: Sequence[Done],
    budget: TimeBudget,
    answers: Sequence[str],
) -> Round | Outcome:
    """`answers` holds the id of what each search ended with."""
    spec, data = plan.spec, board.data
    candidates = [
        skipped(each.candidate)
        if each.candidate.state == "pending"
        else each.candidate.model_copy(update={"cv_standard_error": _spread(each, board)})
        for each in board.cv_results
    ]
    result = result.model_copy(update={"candidates": candidates})
    if not board.fitted:
        return Outcome(result, error=_nothing_fitted(result, spec).problem)

    winner, selected = select(board, spec, baseline(data), answers)
    others = [each for each in board.fitted if each is not winner]
    ties = tied(winner, others, data) if others else []
    decided = result.model_copy(update={"selected": selected, "tied": ties})
    saved_in = {
        score.candidate: [each.unit.key]
        for each in done
        for score in each.scores
        if score.fold == data.folds[-1].index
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
        for name in sorted(members, key=lambda name: -fit_seconds(singles[name], data))
    ]
    # Another worker may have to load the table first. With no time for that, the close diagnoses.
    if spec.diagnose and budget.loading < budget.left:
        losses, seconds = winner.losses.tolist(), budget.for_diagnosis(_search_seconds(done, data))
        units.append(
            Unit(key="diagnose", kind="diagnose", result=decided, losses=losses, budget=seconds)
        )
    return Round(decided, units, len(data.folds))


def _spread(cv_result: CvResult, board: Leaderboard) -> float | None:
    return None if cv_result.candidate.cv_error is None else standard_error(cv_result, board.data)


def _search_seconds(done: Sequence[Done], data: TrainingData) -> float:
    """From estimates and not from the clock, so that the same job gets the same diagnosis."""
    units = [unit_seconds(each.unit, data) for each in done if each.scores]
    # The search was spread over workers, two as a rule, and the diagnosis has one.
    return max(sum(units) / 2, 0.9 * max(units)) + reading_seconds(data)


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


def run_diagnosis(
    unit: Unit, data: TrainingData, spec: Spec, budget: TimeBudget, sizes: SizeLimits
) -> Output:
    result = unit.result
    assert result and result.selected
    candidate = next(each for each in result.candidates if each.id == result.selected.id)
    winner = CvResult(candidate, np.array(unit.losses))
    diagnosis = diagnose(data, spec, result, winner, unit.budget, budget.check, sizes.allows)
    return Output(blob=diagnosis.model_dump_json().encode())


def close(
    plan: Plan,
    prepared: Prepared,
    result: Result,
    board: Leaderboard,
    done: Sequence[Done],
    budget: TimeBudget,
    sizes: SizeLimits,
) -> Outcome:
    # As it was before the test rows were read, which is all that a diagnosis may see.
    chosen, context = result, budget.context
    spec, data, target, selected = plan.spec, prepared.data, prepared.target, result.selected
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
    on_non_test, on_test = np.split(predictions, [len(prepared.non_test_rows)])

    decision, findings = settle(winner, data, on_non_test, target.labels)
    selected = selected.model_copy(update={"decision": decision})
    cutoff = Cutoff.of(decision, target.labels)
    findings += after_search(
        data, spec, winner, board.fitted, baseline(data), on_non_test, target.labels, cutoff
    )
    if len(on_test):
        selected, more = test_set.score_test(selected, prepared, on_test)
        findings += more
    if cut_short := search_cut_short(plan, result.candidates, partial(total_seconds, data=data)):
        findings.append(cut_short)
    update = {"selected": selected, "findings": result.findings + findings}
    result = with_test_baseline(result.model_copy(update=update), prepared)
    if spec.diagnose:
        if "diagnose" in last and last["diagnose"].has_blob:
            diagnosis = Diagnosis.model_validate_json(context.read("diagnose"))
        else:
            least = budget.for_diagnosis(0)
            diagnosis = diagnose(data, spec, chosen, winner, least, budget.check, sizes.allows)
        result = result.model_copy(update={"diagnosis": settled(diagnosis, result)})

    transforms = artifacts.winner_transforms(selected, members, weights, target, plan)
    others = artifacts.candidate_transforms(board, selected.id, plan)
    files = {
        TRANSFORMS: transforms.model_dump_json(exclude_none=True).encode(),
        ONNX_MODEL: artifacts.onnx_model(selected, members, weights, prepared, plan),
        CANDIDATE_TRANSFORMS_FILE: others.model_dump_json(exclude_none=True).encode(),
        ROWS_FILE: artifacts.rows_file(
            prepared, predicted_rows(prepared, spec), predictions, cutoff
        ),
        **(members[selected.id].files if selected.id in members else {}),
    }
    return Outcome(result, files, test_set.look(selected, prepared, spec))
