"""What limits the winner, and what to try next."""

from typing import Any, Literal

from pydantic import Field

from schemas.base import Schema

Verdict = Literal["high_bias", "high_variance", "both", "good_fit", "weak_signal", "unclear"]
ActionName = Literal[
    "more_data",
    "fewer_features",
    "more_features",
    "polynomial_features",
    "decrease_lambda",
    "increase_lambda",
]
Advice = Literal["try", "skip", "unknown"]


class CurvePoint(Schema):
    """The winner's errors when it is fitted on this many training rows."""

    rows: int
    train_error: float
    cv_error: float


class Action(Schema):
    action: ActionName
    advice: Advice
    evidence: str = Field(description="A sentence with the numbers behind the advice.")
    expected_error: float | None = Field(
        default=None,
        description="The cv error when tried. For `more_data`, an estimate at four times the rows.",
    )
    spec: dict[str, Any] | None = Field(default=None, description="A job, ready to submit.")


class Diagnosis(Schema):
    verdict: Verdict
    summary: str = Field(description="The verdict in a sentence, with its numbers.")
    reference_error: float | None = Field(
        default=None, description="The cv error of a flexible reference model."
    )
    learning_curve: list[CurvePoint]
    actions: list[Action] = Field(description="All six, always in the same order.")
