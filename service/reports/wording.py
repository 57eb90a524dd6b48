"""The words and numbers that the report and the command line have in common."""

from collections import defaultdict

from engine.families import family_of
from engine.wording import counted, figure, quoted
from schemas.candidates import Blend, Single
from schemas.decisions import EVEN_ODDS, SelectedDecision
from schemas.diagnosis import ActionName, Verdict
from schemas.labels import label_text
from schemas.results import Candidate, RegressionFigures, Selected

VERDICTS: dict[Verdict, str] = {
    "high_bias": "High bias",
    "high_variance": "High variance",
    "both": "High bias and high variance",
    "good_fit": "Good fit",
    "unclear": "Unclear",
}
ACTIONS: dict[ActionName, str] = {
    "more_data": "Get more rows",
    "fewer_features": "Use fewer features",
    "more_features": "Get more features",
    "polynomial_features": "Add polynomial features",
    "decrease_lambda": "Decrease lambda",
    "increase_lambda": "Increase lambda",
}
# The findings to deal with before any of those steps, with what to do and why.
REPAIRS = {
    "target_leak": (
        "Leave out the suspected leak",
        "Unless it is known at the time of prediction, the verdict and the other steps are void.",
    ),
    "time_ordered": (
        "Split by time",
        "If the model is to predict later rows, only that split gives an honest error.",
    ),
}
NOTHING_TO_TRY = "None of the six usual steps was shown to help."


def sentence_case(code: str) -> str:
    words = code.replace("_", " ")
    return words[:1].upper() + words[1:]


def percentage(share: float) -> str:
    return f"{share:.0%}" if share > 0.005 else "<1%"


def description(candidate: Candidate) -> str:
    """Its parameters, or for a fitted blend each family's share of the weight."""
    if not isinstance(candidate.spec, Blend) or not candidate.weights:
        return parameters(candidate.spec)
    shares: dict[str, float] = defaultdict(float)
    for member, weight in zip(candidate.spec.members, candidate.weights, strict=True):
        shares[member.family] += weight
    heaviest = sorted(shares.items(), key=lambda pair: -pair[1])
    return " + ".join(f"{percentage(share)} {family}" for family, share in heaviest if share)


def parameters(spec: Single | Blend, without: str = "") -> str:
    """What tells a candidate from others of its family, such as `degree 2, lambda 0.1`."""
    if isinstance(spec, Blend):
        return counted(len(spec.members), "member")
    return family_of(spec).describe(spec, without)


def usual_figures(selected: Selected) -> dict[str, str]:
    """The winner's other figures on the test rows, by name."""
    found = selected.test_figures
    if found is None:
        return {}
    if isinstance(found, RegressionFigures):
        figures = {"RMSE": figure(found.rmse), "MAE": figure(found.mae)}
        return figures if found.r2 is None else figures | {"R²": figure(found.r2)}
    figures = {"Accuracy": f"{found.accuracy:.2%}"}
    if found.auc is not None:
        figures["AUC"] = figure(found.auc)
    if selected.decision is None:
        return figures
    if selected.decision.threshold == EVEN_ODDS:
        return figures | decision_figures(selected.decision)
    return decision_figures(selected.decision) | figures


def decision_figures(decision: SelectedDecision) -> dict[str, str]:
    """Each with its 95% interval."""
    figures = {}
    label = quoted(label_text(decision.positive))
    for name, share, interval in (
        ("Precision", decision.precision, decision.precision_interval),
        ("Recall", decision.recall, decision.recall_interval),
    ):
        if share is not None and interval:
            figures[f"{name} for {label}"] = f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"
    if decision.cost_interval:
        low, high = map(figure, decision.cost_interval)
        figures["Cost per row"] = f"{figure(decision.cost)} ({low} to {high})"
    if decision.threshold != EVEN_ODDS:
        figures["Threshold"] = figure(decision.threshold)
    return figures
