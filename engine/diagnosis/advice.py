"""From the evidence to advice on each of the six actions."""

from typing import Any, get_args

from engine.diagnosis.evidence import MATERIAL, PROMISING, RICHER, SIMPLER, Evidence, Trial
from engine.evaluation.follow_up import next_job
from engine.evaluation.ties import standard_error
from engine.wording import figure
from schemas.candidates import MOST_MEMBERS, Blend, Single
from schemas.diagnosis import Action, ActionName, Advice, Verdict

# More rows are worth getting if four times as many lower the error by about this share.
WORTH_MORE_DATA = 0.05
# An estimate decides if CAUTION standard errors keep it above NEGLIGIBLE, or below MATERIAL.
CAUTION = 1.25
NEGLIGIBLE = 0.02
FEWEST_CV_ROWS = 20
# Four times the rows weaken lambda fourfold too, which gives this share of what lowering it gives.
WEAKER_LAMBDA = 0.6

NOT_TRIED = "Not tried:"

# The actions that treat the opposite fault, and so must wait.
OPPOSED: dict[Verdict, tuple[tuple[ActionName, ...], str]] = {
    "high_bias": (("more_data", *SIMPLER), "But the winner underfits, so deal with that first."),
    "high_variance": (RICHER, "But the winner overfits, so deal with that first."),
}


def actions(evidence: Evidence, verdict: Verdict) -> list[Action]:
    return [_agreeing(_action(name, evidence), verdict, evidence) for name in get_args(ActionName)]


def _agreeing(action: Action, verdict: Verdict, evidence: Evidence) -> Action:
    opposed, reason = OPPOSED.get(verdict, ((), ""))
    if action.advice != "try" or action.action not in opposed:
        return action
    # A polynomial in place of trees or a network is the smoother model, not a richer one.
    if action.action == "polynomial_features" and not evidence.is_linear:
        return action
    advice = "unknown"
    if action.action == "more_data" and evidence.helpful("decrease_lambda"):
        advice, reason = (
            "try",
            "More rows cure this bias by outweighing lambda. Lowering it is cheaper.",
        )
    return action.model_copy(update={"advice": advice, "evidence": f"{action.evidence} {reason}"})


def _action(name: ActionName, evidence: Evidence) -> Action:
    trial = evidence.trials.get(name)
    if evidence.obstacle:
        return _not_tried(name, "unknown", f"{evidence.obstacle}.")
    if evidence.exact and evidence.data.classes:
        reason = f"The winner is flawless on the {len(evidence.data.cv_rows):,} cv rows, so they "
        return _not_tried(name, "unknown", f"{reason}cannot show a gain.")
    if evidence.exact:
        reason = f"The cv error is {figure(evidence.error)}, which leaves nothing to gain."
        return _not_tried(name, "skip", reason)
    if name == "more_data":
        return _more_data(evidence)
    if isinstance(trial, str):
        if evidence.stand_in and evidence.model:
            trial = f"For the {evidence.model.family} member, {_uncapitalised(trial)}"
        return _not_tried(name, "skip", trial)
    if trial:
        return _tried(name, trial, evidence)
    if name == "more_features" and (found := _new_columns(evidence)):
        return Action(action=name, advice=found[0], evidence=found[1])
    if name in SIMPLER and (reason := _little_overfitting(evidence)):
        return _not_tried(name, "skip", reason)
    return _not_tried(name, "unknown", f"{evidence.shortfall}.")


def _not_tried(name: ActionName, advice: Advice, reason: str) -> Action:
    return Action(action=name, advice=advice, evidence=f"{NOT_TRIED} {_uncapitalised(reason)}")


def _uncapitalised(sentence: str) -> str:
    return f"{sentence[0].lower()}{sentence[1:]}"


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _little_overfitting(evidence: Evidence) -> str:
    """A simpler model can gain no more than the gap between the train and cv errors."""
    train, error = evidence.winner.candidate.train_error or 0.0, evidence.error
    spread = standard_error(evidence.winner, evidence.data) or error
    if error - train + spread >= MATERIAL * error:
        return ""
    gap = f"The train error, {figure(train)}, is close to the cv error, {figure(error)}"
    return f"{gap}, so there is little overfitting to cure."


def _more_data(evidence: Evidence) -> Action:
    growth, data = evidence.growth, evidence.data
    if not growth:
        return _not_tried("more_data", "unknown", f"{evidence.shortfall}.")
    if len(data.cv_rows) < FEWEST_CV_ROWS:
        reason = f"{len(data.cv_rows)} cv rows are too few to extend the learning curve."
        return Action(action="more_data", advice="unknown", evidence=reason)
    lowered = [WEAKER_LAMBDA * trial.gain for trial in evidence.helpful("decrease_lambda")]
    gain, reach = max([growth.gain, *lowered]), CAUTION * growth.spread
    advice: Advice = "unknown"
    if gain >= WORTH_MORE_DATA and gain - reach > NEGLIGIBLE and growth.conclusive:
        advice = "try"
    elif gain < WORTH_MORE_DATA and gain + reach < MATERIAL:
        advice = "skip"
    expected = evidence.error * (1 - gain)
    # The curve's own errors may be of other cv rows, or of one member, so they are not quoted.
    reason = (
        f"On {4 * len(data.final.train):,} training rows the cv error should go from "
        f"{figure(evidence.error)} to about {figure(expected)}: {gain:.0%} lower, give or take "
        f"{max(growth.spread, 0.01):.0%}. That extends the learning curve from "
        f"{growth.smaller.rows:,} to {growth.larger.rows:,} rows"
    )
    reason += "." if growth.conclusive else ", on too little of the table to rely on."
    return Action(action="more_data", advice=advice, evidence=reason, expected_error=expected)


def _tried(name: ActionName, trial: Trial, evidence: Evidence) -> Action:
    advice: Advice = "try" if trial.helps else "skip"
    reason = trial.outcome
    simpler = [each for each in evidence.helpful(*SIMPLER) if each.gain > trial.gain > 0]
    if name == "polynomial_features" and simpler:
        advice, reason = "skip", f"{reason}, but {simpler[0].change} alone gains more"
    elif trial.doubt:
        advice, reason = "unknown", f"{reason}, {trial.doubt}"
    return Action(
        action=name,
        advice=advice,
        evidence=_sentence(reason),
        expected_error=trial.cv_error,
        spec=_job(trial.spec, evidence) if trial.spec and advice != "skip" else None,
    )


def _job(changed: Single, evidence: Evidence) -> dict[str, Any]:
    """A blend keeps its members and gains the changed one, so that its weights can choose."""
    winner, spec = evidence.winner.candidate, evidence.spec
    candidate: Single | Blend = changed
    if isinstance(winner.spec, Blend):
        parts = winner.spec.parts()
        weights = winner.weights or [1.0] * len(parts)
        used = [part for part, weight in zip(parts, weights, strict=True) if weight > 0]
        others = [part for part in used if part != changed][: MOST_MEMBERS - 1]
        wider = Blend(members=[*others, changed])
        candidate = wider if evidence.allows(wider) else changed
    job = next_job(spec, candidates=[candidate.model_dump(mode="json")])
    # `auto` fills its limit, and a lone candidate that overran that one would fail the job.
    if any(each["family"] == "auto" for each in next_job(spec)["candidates"]):
        job["time_limit"] = None
    return job


def _new_columns(evidence: Evidence) -> tuple[Advice, str] | None:
    """Columns that the table lacks cannot be tried, so this asks whether anything else would do."""
    error, goal, best = figure(evidence.error), evidence.spec.goal_error, evidence.best
    if evidence.goal_met:
        return "skip", f"The cv error, {error}, meets the goal already."
    if not evidence.tried_any:
        return None
    powers = evidence.trials.get("polynomial_features")
    powers_failed = evidence.is_linear and isinstance(powers, Trial) and not powers.doubt
    only_reference_helps = not evidence.helpful(*evidence.trials)
    if best and best.gain > MATERIAL and powers_failed and only_reference_helps:
        return "try", (
            f"{_sentence(best.outcome)} Higher powers do not help, so derive new "
            "columns, such as a number times a category, or let `boosting` or `auto` find those."
        )
    lowest = evidence.reachable(best) if best else evidence.error
    if not evidence.learnt and lowest > evidence.baseline_error * (1 - PROMISING):
        return "try", "Nothing that was tried on these columns clearly beats a constant prediction."
    if goal is not None:
        if growth := evidence.growth:
            lowest = min(lowest, evidence.error * (1 - growth.gain))
        if lowest > goal:
            return (
                "try",
                f"Nothing that was tried on these columns reaches the goal, {figure(goal)}.",
            )
        return "skip", f"These columns should be enough for the goal, {figure(goal)}."
    if best and best.gain > MATERIAL:
        return "skip", f"These columns have more to give: {best.outcome}."
    if (likely := evidence.suspected) and likely.gain > MATERIAL:
        return "unknown", f"These columns may have more to give: {likely.outcome}."
    if evidence.is_weak:
        return "try", "These columns say little about the target, in every model that was tried."
    return "unknown", (
        f"Nothing that was tried on these columns gets far below {error}, so a large gain would "
        "need new ones. Set `goal_error` to say whether one is needed."
    )
