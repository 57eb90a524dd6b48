"""The words and numbers that the report and the command line have in common."""

from collections import defaultdict

from engine.families import family_of
from engine.wording import counted
from schemas.candidates import Blend, Single
from schemas.diagnosis import ActionName, Verdict
from schemas.results import Candidate

VERDICTS: dict[Verdict, str] = {
    "high_bias": "High bias",
    "high_variance": "High variance",
    "both": "High bias and high variance",
    "good_fit": "Good fit",
    "weak_signal": "Weak signal",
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
# The findings to deal with before any of those steps, in this order, with what to do and why.
REPAIRS = {
    "search_cut_short": (
        "Allow more time",
        "The other steps vary a winner that a full search may well beat.",
    ),
    "target_leak": (
        "Leave out the suspected leak",
        "Unless it is known at the time of prediction, the verdict and the other steps are void.",
    ),
    "time_ordered": (
        "Split by time",
        "If the model is to predict later rows, only that split gives an honest error.",
    ),
    "class_never_predicted": (
        "Give the rare label its due",
        "A model that never predicts a label cannot find it, however low its error.",
    ),
}
# The findings that say how the test error was kept honest. Their specs are no advice.
EXPLANATIONS = {
    "split_by_group": "Tested on unseen groups",
    "split_by_time": "Tested on later rows",
    "leak_dropped": "A leak was left out",
    "unseen_values_worse": "Unseen values do worse",
}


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
