"""The words and numbers that the report and the command line have in common."""

from collections import defaultdict
from collections.abc import Sequence

from schemas.candidates import BaseCandidate, Blend
from schemas.diagnosis import ActionName, Verdict
from schemas.results import Candidate, RegressionFigures, Selected
from schemas.spec import MetricName

METRICS: dict[MetricName, str] = {
    "half_mse": "half MSE",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "error_rate": "error rate",
    "balanced_error_rate": "balanced error rate",
    "log_loss": "log loss",
    "brier": "Brier score",
    "auc_error": "1 − AUC",
}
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

# Named even at their defaults. Other parameters are named only where they differ.
_ALWAYS_NAMED = {
    "polynomial": ("degree", "lambda_"),
    "network": ("hidden",),
    "boosting": ("iterations",),
    "forest": ("trees",),
}


def figure(value: float | None) -> str:
    """At least four significant digits, with an exponent only at the extremes."""
    if value is None:
        return "–"
    if 999.95 <= abs(value) < 1e11:
        return f"{value:,.0f}"
    return f"{value:#.4g}" if value else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 3) -> str:
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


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


def parameters(spec: BaseCandidate, without: str = "") -> str:
    """What tells a candidate from others of its family, such as `degree 2, lambda 0.1`."""
    if isinstance(spec, Blend):
        return counted(len(spec.members), "member")
    fields, always = type(spec).model_fields, _ALWAYS_NAMED.get(spec.family, ())
    named = [
        _parameter(name.replace("_", " ").strip(), value)
        for name, value in vars(spec).items()
        if name not in ("family", "features", without)
        and (name in always or value != fields[name].default)
    ]
    if spec.features:
        named.append(f"features {listing(spec.features)}")
    return ", ".join(named)


def _parameter(name: str, value: object) -> str:
    if isinstance(value, bool):
        return name if value else f"{name} off"
    if isinstance(value, list):
        return f"{name} {'-'.join(map(str, value)) or 'none'}"
    return f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"


def usual_figures(selected: Selected) -> dict[str, str]:
    """The winner's other figures on the test rows, by name."""
    found = selected.test_figures
    if found is None:
        return {}
    if isinstance(found, RegressionFigures):
        figures = {"RMSE": figure(found.rmse), "MAE": figure(found.mae)}
        return figures if found.r2 is None else figures | {"R²": figure(found.r2)}
    figures = {"Accuracy": f"{found.accuracy:.2%}"}
    return figures if found.auc is None else figures | {"AUC": figure(found.auc)}
