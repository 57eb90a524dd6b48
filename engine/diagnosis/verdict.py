"""Bias, variance, both or neither, and what the job's findings leave of that."""

from engine.diagnosis.evidence import MATERIAL, RICHER, SIMPLER, Evidence, Trial
from engine.evaluation.ties import standard_error
from engine.wording import figure
from schemas.diagnosis import Diagnosis, Verdict
from schemas.results import Result

# Four times the rows would take this share off the error of a model that has too few.
SHORT_OF_ROWS = 0.15

NOT_BORNE_OUT = "The test rows do not bear out the cv error."
# For each finding, the verdicts that cannot stand beside it, and what is said in their place.
MUTED: dict[str, tuple[tuple[Verdict, ...], str]] = {
    "target_leak": (
        ("good_fit", "weak_signal", "high_bias", "high_variance", "both"),
        "A suspected leak all but gives the target, so the errors may say nothing of the fit.",
    ),
    "no_better_than_baseline": (
        ("good_fit", "weak_signal"),
        "The winner's lead over a constant prediction, if any, may be luck.",
    ),
    "search_cut_short": (
        ("good_fit", "weak_signal"),
        "The time limit cut the search short, so a much better model may have been missed.",
    ),
    "class_never_predicted": (
        ("good_fit",),
        "The winner never predicts some label, so its low error is no sign of a good fit.",
    ),
    "time_ordered": (
        ("good_fit",),
        "The rows follow time and the split is random, so the errors may flatter the winner.",
    ),
    "groups_parted": (
        ("good_fit",),
        "The rows repeat an entity and the split is random, so the errors may flatter the winner.",
    ),
    "test_disagrees": (("good_fit",), NOT_BORNE_OUT),
}


def settled(diagnosis: Diagnosis, result: Result) -> Diagnosis:
    """With the verdict that the finished job's findings allow. The advice stays as it is."""
    assert result.selected
    codes = {finding.code for finding in result.findings}
    reasons = [
        reason
        for code, (verdicts, reason) in MUTED.items()
        if code in codes and diagnosis.verdict in verdicts
    ]
    if reasons:
        ours, constant = figure(result.selected.cv_error), figure(result.baseline.cv_error)
        summary = f"The cv error is {ours}, and a constant prediction's is {constant}."
        update = {"verdict": "unclear", "summary": " ".join([summary, *reasons])}
        return diagnosis.model_copy(update=update)
    if "test_disagrees" in codes and diagnosis.verdict != "unclear":
        return diagnosis.model_copy(update={"summary": f"{diagnosis.summary} {NOT_BORNE_OUT}"})
    return diagnosis


def verdict(evidence: Evidence) -> tuple[Verdict, str]:
    """From the training and cv rows, with a sentence that gives its numbers."""
    if evidence.obstacle:
        return "unclear", f"{evidence.obstacle}."
    error, goal = figure(evidence.error), evidence.spec.goal_error
    if evidence.exact:
        return "good_fit", f"The winner fits the cv rows all but exactly: its error is {error}."
    if evidence.goal_met:
        return "good_fit", f"The cv error, {error}, meets the goal of {figure(goal)}."
    bias, variance = _bias(evidence), _variance(evidence)
    if bias and variance:
        return "both", f"The winner both underfits and overfits: {bias}; also, {variance}."
    if bias:
        return "high_bias", f"The winner underfits: {bias}."
    if variance:
        return "high_variance", f"The winner overfits: {variance}."
    return _without_fault(evidence)


def _without_fault(evidence: Evidence) -> tuple[Verdict, str]:
    opening, goal = f"The cv error, {figure(evidence.error)},", evidence.spec.goal_error
    baseline = f"a constant prediction's {figure(evidence.baseline_error)}"
    no_cause = "the cv rows cannot say whether bias or variance is the cause"
    if better := _material(evidence.best):
        return "unclear", f"The winner can be beaten: {better[0].outcome}. But {no_cause}."
    if not evidence.learnt:
        return "unclear", f"{opening} is not clearly below {baseline}."
    if evidence.is_weak:
        lead = 1 - evidence.error / evidence.baseline_error
        return "weak_signal", f"{opening} is only {lead:.1%} below {baseline}."
    if likely := _material(evidence.suspected):
        return "unclear", f"{opening} beats {baseline}. But {likely[0].outcome}, perhaps by luck."
    if (growth := evidence.growth) and growth.gain - growth.spread > SHORT_OF_ROWS:
        more_rows = f"four times the rows may lower it by {growth.gain:.0%}"
        return "unclear", f"{opening} beats {baseline}, but {more_rows}."
    if goal is not None:
        return "unclear", f"{opening} misses the goal of {figure(goal)}, but {no_cause}."
    # On a tight budget the reference is small, and its failure alone does not clear a polynomial.
    untried = evidence.is_linear and "polynomial_features" not in evidence.trials
    if not evidence.growth or not evidence.reference or untried:
        shortfall = f"not enough was tried to judge it: {evidence.shortfall}"
        return "unclear", f"{opening} beats {baseline}, but {shortfall}."
    return "good_fit", (
        f"{opening} beats {baseline}, and nothing that was tried clearly lowers it by "
        f"{MATERIAL:.0%}."
    )


def _material(*trials: Trial | None) -> list[Trial]:
    return [trial for trial in trials if trial and trial.gain > MATERIAL]


def _bias(evidence: Evidence) -> str | None:
    """Some model reaches, on new rows, an error that the winner misses even on its own."""
    train, goal = evidence.winner.candidate.train_error or 0.0, evidence.spec.goal_error
    # The error left once the variance is gone lies between the train and cv errors.
    without_variance = min(evidence.error, (train + evidence.error) / 2)
    if evidence.error > 2 * train:
        without_variance = train
    richer = _material(*evidence.helpful(*RICHER), evidence.better_reference)
    best = min(richer, key=evidence.reachable, default=None)
    if best and evidence.reachable(best) < without_variance * (1 - MATERIAL / 2):
        return f"even its train error is {figure(train)}, and {best.outcome}"
    if goal is not None and goal < train * (1 - MATERIAL / 2):
        return f"even its train error, {figure(train)}, misses the goal of {figure(goal)}"
    return None


def _variance(evidence: Evidence) -> str | None:
    """The cv error is clearly above the train error, and closing that gap is known to pay."""
    train, error = evidence.winner.candidate.train_error or 0.0, evidence.error
    goal, growth = evidence.spec.goal_error, evidence.growth
    gap = f"its cv error, {figure(error)}, is well above its train error, {figure(train)}"
    # One wild prediction inflates the standard error as much as the error.
    spread = min(standard_error(evidence.winner, evidence.data) or error, 0.4 * error)
    if error - train < max(MATERIAL * error, spread):
        return None
    for trial in _material(*evidence.helpful(*SIMPLER)):
        if evidence.reachable(trial) < error:
            return f"{gap}, and {trial.outcome}"
    # With no simpler fit to show it, the gap must be significant at 5%, one-sided.
    if error - train < 1.65 * spread:
        return None
    for smoother in _material(evidence.better_reference):
        if evidence.reachable(smoother) > (train + error) / 2:
            return f"{gap}, and {smoother.outcome}"
    if growth and growth.conclusive and growth.gain > SHORT_OF_ROWS:
        return f"{gap}, and four times the rows should lower it by {growth.gain:.0%}"
    return f"{gap}, which meets the goal" if goal is not None and train <= goal else None
