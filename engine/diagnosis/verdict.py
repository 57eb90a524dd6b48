"""Bias, variance, both or neither."""

from engine.diagnosis.evidence import Evidence
from engine.evaluation.ties import standard_error
from engine.wording import figure
from schemas.diagnosis import Verdict

# A share of the error that is worth naming as a fault.
MATERIAL = 0.1


def verdict(evidence: Evidence) -> tuple[Verdict, str]:
    """With a sentence that gives its numbers."""
    if evidence.obstacle:
        return "unclear", f"{evidence.obstacle}."
    error, goal = figure(evidence.error), evidence.spec.goal_error
    if evidence.exact:
        return "good_fit", f"The winner fits the cv rows all but exactly: its error is {error}."
    if goal is not None and evidence.goal_met:
        return "good_fit", f"The cv error, {error}, meets the goal of {figure(goal)}."
    bias, variance = _bias(evidence), _variance(evidence)
    if bias and variance:
        return "both", f"The winner both underfits and overfits: {bias}; also, {variance}."
    if bias:
        return "high_bias", f"The winner underfits: {bias}."
    if variance:
        return "high_variance", f"The winner overfits: {variance}."
    baseline = f"a constant prediction's {figure(evidence.baseline_error)}"
    if not evidence.learnt:
        return "unclear", (
            f"The cv error, {error}, is not clearly below {baseline}, and nothing that was tried "
            "does much better."
        )
    if goal is not None:
        return "unclear", (
            f"The cv error, {error}, misses the goal of {figure(goal)}, but the cv rows cannot "
            "say whether bias or variance is the cause."
        )
    # On a tight budget the reference is small, and its failure alone does not clear a polynomial.
    untried = evidence.is_linear and "polynomial_features" not in evidence.trials
    if not evidence.growth or not evidence.reference or untried:
        return "unclear", (
            f"The cv error, {error}, beats {baseline}, but not enough was tried to judge it: "
            f"{evidence.shortfall}."
        )
    return "good_fit", (
        f"The cv error, {error}, beats {baseline}, and neither underfitting nor overfitting "
        f"clearly costs it {MATERIAL:.0%}."
    )


def _bias(evidence: Evidence) -> str | None:
    """Some model reaches, on new rows, an error that the winner misses even on its own."""
    train, goal = evidence.winner.candidate.train_error or 0.0, evidence.spec.goal_error
    richer = evidence.helpful("polynomial_features", "decrease_lambda", "more_features")
    levels = [
        (trial.contrast.error, f"{trial.change} has a cv error of")
        for trial in richer
        if trial.contrast.gain > MATERIAL
    ]
    if (reference := _far_better_reference(evidence)) is not None:
        levels.append((reference, "a flexible reference model has a cv error of"))
    # The error left once the variance is gone lies between the train and cv errors.
    settled = min(evidence.error, (train + evidence.error) / 2)
    if evidence.error > 2 * train:
        settled = train
    levels = [level for level in levels if level[0] < settled * (1 - MATERIAL / 2)]
    if goal is not None and goal < train * (1 - MATERIAL / 2):
        levels.append((goal, "the goal is"))
    if not levels:
        return None
    level, who = min(levels)
    return (
        f"its train error is {figure(train)} and its cv error {figure(evidence.error)}, "
        f"where {who} {figure(level)}"
    )


def _variance(evidence: Evidence) -> str | None:
    """The cv error is clearly above the train error, and closing that gap is known to pay."""
    train, error = evidence.winner.candidate.train_error or 0.0, evidence.error
    goal, growth = evidence.spec.goal_error, evidence.growth
    gap = f"its cv error, {figure(error)}, is well above its train error, {figure(train)}"
    # One wild prediction inflates the standard error as much as the error.
    spread = min(standard_error(evidence.winner, evidence.data) or error, 0.4 * error)
    if error - train < max(MATERIAL * error, spread):
        return None
    for trial in evidence.helpful("increase_lambda", "fewer_features"):
        if trial.contrast.gain > MATERIAL and trial.contrast.error < error:
            return f"{gap}, and {trial.change} brings it to {figure(trial.contrast.error)}"
    if error - train < 1.65 * spread:
        return None
    reference = _far_better_reference(evidence)
    if reference is not None and reference > (train + error) / 2:
        return f"{gap}, and a smoother reference model has {figure(reference)}"
    if growth and growth.gain > 1.5 * MATERIAL:
        return f"{gap}, and four times the rows should lower it by {growth.gain:.0%}"
    return f"{gap}, which meets the goal" if goal is not None and train <= goal else None


def _far_better_reference(evidence: Evidence) -> float | None:
    found = evidence.reference
    return found.error if found and evidence.reference_wins and found.gain > MATERIAL else None
