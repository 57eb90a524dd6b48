"""From the evidence to advice on each of the six actions."""

from typing import Any, get_args

from engine.diagnosis.evidence import Evidence, Trial
from engine.evaluation.follow_up import next_job
from engine.evaluation.ties import standard_error
from engine.wording import figure
from schemas.candidates import MOST_MEMBERS, Blend, Single
from schemas.diagnosis import Action, ActionName, Advice

# More rows are worth getting if four times as many lower the error by about this share.
WORTH_MORE_DATA = 0.05
# An estimate decides if CAUTION standard errors keep it above the first, or below the second.
CAUTION = 1.25
NEGLIGIBLE, LARGE = 0.02, 0.10
FEWEST_CV_ROWS = 20
# A gain of this share is worth another look, even where the cv rows cannot confirm it.
PROMISING = 0.03
# With this many rows for each parameter, a sample is as good as the whole.
AMPLE_ROWS = 50
SIMPLIFYING: tuple[ActionName, ...] = ("increase_lambda", "fewer_features")


def actions(evidence: Evidence) -> list[Action]:
    return [_action(name, evidence) for name in get_args(ActionName)]


def _action(name: ActionName, evidence: Evidence) -> Action:
    trial = evidence.trials.get(name)
    if evidence.obstacle:
        return Action(action=name, advice="unknown", evidence=f"{evidence.obstacle}.")
    if evidence.exact and evidence.data.classes:
        reason = f"The winner is flawless on the {len(evidence.data.cv_rows):,} cv rows, so they "
        return Action(action=name, advice="unknown", evidence=f"{reason}cannot show a gain.")
    if evidence.exact:
        reason = f"The cv error is {figure(evidence.error)}, which leaves nothing to gain."
        return Action(action=name, advice="skip", evidence=reason)
    if name == "more_data":
        return _more_data(evidence)
    if isinstance(trial, str):
        return Action(action=name, advice="skip", evidence=trial)
    if trial:
        return _tried(name, trial, evidence)
    advice, reason = _new_columns(evidence) if name == "more_features" else _untried(name, evidence)
    return Action(action=name, advice=advice, evidence=reason)


def _untried(name: ActionName, evidence: Evidence) -> tuple[Advice, str]:
    """A simpler model can gain no more than the gap between the train and cv errors."""
    train, error = evidence.winner.candidate.train_error or 0.0, evidence.error
    spread = standard_error(evidence.winner, evidence.data) or error
    if name in SIMPLIFYING and error - train + spread < LARGE * error:
        gap = f"The train error, {figure(train)}, is close to the cv error, {figure(error)}"
        return "skip", f"{gap}, so there is little overfitting to cure."
    return "unknown", f"Not tried: {evidence.shortfall}."


def _more_data(evidence: Evidence) -> Action:
    growth, data = evidence.growth, evidence.data
    if not growth or len(data.cv_rows) < FEWEST_CV_ROWS:
        few = f"{len(data.cv_rows)} cv rows are too few to extend the learning curve."
        reason = few if growth else f"There is no learning curve: {evidence.shortfall}."
        return Action(action="more_data", advice="unknown", evidence=reason)
    # Four times the rows weaken lambda fourfold too, which gives part of what lowering it gives.
    lowered = [0.6 * trial.contrast.gain for trial in evidence.helpful("decrease_lambda")]
    gain, reach = max([growth.gain, *lowered]), CAUTION * growth.spread
    advice: Advice = "unknown"
    if gain >= WORTH_MORE_DATA and gain - reach > NEGLIGIBLE:
        advice = "try"
    elif gain < WORTH_MORE_DATA and gain + reach < LARGE:
        advice = "skip"
    expected = evidence.error * (1 - gain)
    reason = (
        f"From {growth.smaller.rows:,} to {growth.larger.rows:,} training rows the cv error went "
        f"from {figure(growth.smaller.cv_error)} to {figure(growth.larger.cv_error)}. On "
        f"{4 * len(data.final.train):,} the winner's should be about {figure(expected)}: "
        f"{gain:.0%} lower, give or take {max(growth.spread, 0.01):.0%}."
    )
    return Action(action="more_data", advice=advice, evidence=reason, expected_error=expected)


def _tried(name: ActionName, trial: Trial, evidence: Evidence) -> Action:
    contrast = trial.contrast
    before, after = figure(contrast.before), figure(contrast.after)
    effect = f"takes the cv error from {before} to {after}"
    if before == after:
        effect = f"leaves the cv error at {after}"
    source = f" (candidate {trial.candidate})" if trial.candidate else ""
    reason = f"{trial.change}{source} {effect}"
    if contrast.sample:
        reason += f" when fitted on {contrast.sample:,} of the training rows"
    elif contrast.cv_rows:
        reason += f" on {contrast.cv_rows:,} of the cv rows"
    advice: Advice = "try" if contrast.helps else "skip"
    simpler = [
        each for each in evidence.helpful(*SIMPLIFYING) if each.contrast.error < contrast.error
    ]
    if name == "polynomial_features" and simpler and contrast.gain > 0:
        reached = figure(simpler[0].contrast.error)
        advice, reason = "skip", f"{reason}, but {simpler[0].change} alone gives {reached}"
    elif not contrast.helps and contrast.gain > PROMISING:
        advice, reason = "unknown", f"{reason}, which may be the luck of the cv rows"
    elif contrast.sample and _favoured_by_sample(name, trial, evidence):
        advice, reason = "unknown", f"{reason}, but a sample favours the simpler model"
    job = _job(trial.spec, evidence) if advice != "skip" else None
    return Action(
        action=name,
        advice=advice,
        evidence=f"{reason[0].upper()}{reason[1:]}.",
        expected_error=None if contrast.sample or evidence.stand_in else contrast.error,
        spec=job,
    )


def _favoured_by_sample(name: ActionName, trial: Trial, evidence: Evidence) -> bool:
    """Whether the simpler model won, by a margin that the full rows could reverse."""
    contrast = trial.contrast
    if name in SIMPLIFYING or (evidence.model and evidence.model.family != trial.spec.family):
        return contrast.helps and contrast.after > evidence.error
    return not contrast.helps and (contrast.sample or 0) < AMPLE_ROWS * contrast.parameters


def _job(changed: Single, evidence: Evidence) -> dict[str, Any]:
    """A blend keeps its members and gains the changed one, so that its weights can choose."""
    winner = evidence.winner.candidate
    candidate: Single | Blend = changed
    if isinstance(winner.spec, Blend):
        parts = winner.spec.parts()
        weights = winner.weights or [1.0] * len(parts)
        used = [part for part, weight in zip(parts, weights, strict=True) if weight > 0]
        others = [part for part in used if part != changed][: MOST_MEMBERS - 1]
        wider = Blend(members=[*others, changed])
        candidate = wider if evidence.allows(wider) else changed
    return next_job(evidence.spec, candidates=[candidate.model_dump(mode="json")])


def _new_columns(evidence: Evidence) -> tuple[Advice, str]:
    """Columns that the table lacks cannot be tried, so this asks whether anything else would do."""
    error, goal, reference = figure(evidence.error), evidence.spec.goal_error, evidence.reference
    if evidence.goal_met:
        return "skip", f"The cv error, {error}, meets the goal already."
    reachable = [
        evidence.error,
        *(trial.contrast.error for trial in evidence.helpful(*evidence.trials)),
    ]
    if reference and evidence.reference_wins:
        # Powers were tried in vain, so the terms that are missing are of another kind.
        powers = evidence.is_linear and "polynomial_features" in evidence.trials
        if powers and len(reachable) == 1 and reference.gain > LARGE:
            return "try", (
                f"A flexible model gets {figure(reference.error)} from these columns, where the "
                f"winner has {error} and higher powers do not help. Derive new ones from them, "
                "such as a number times a category, or let `boosting` or `auto` find those."
            )
        reachable.append(reference.error)
    best = min(reachable)
    if not evidence.learnt and best > evidence.baseline_error * (1 - PROMISING):
        return "try", (
            "Nothing fitted on these columns clearly beats a constant prediction: "
            f"{figure(best)} against {figure(evidence.baseline_error)}."
        )
    if goal is not None:
        best = min(best, evidence.error * (1 - evidence.growth.gain) if evidence.growth else best)
        if best > goal:
            return "try", (
                f"No change that was tried, nor four times the rows, gets below {figure(best)} "
                f"with these columns, and the goal is {figure(goal)}."
            )
    if best < evidence.error * (1 - LARGE) or goal is not None:
        return "skip", f"These columns can give {figure(best)}, where the winner has {error}."
    return "unknown", (
        f"Nothing tried on these columns gets far below {error}, so a large gain would need new "
        "ones. Set goal_error to say whether one is needed."
    )
