"""How a probability becomes one of two labels: as a spec asks for it, and as it was settled."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from schemas.base import Schema
from schemas.labels import Label

EVEN_ODDS = 0.5
FORMS = ("threshold", "min_recall", "min_precision", "costs", "maximize")

Interval = tuple[float, float]
Cost = Annotated[float, Field(gt=0, le=1e30)]


def optional(description: str) -> Any:
    """A field that is left out of the JSON while it is unset."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class Costs(Schema):
    """What one mistake of each kind costs."""

    false_positive: Cost
    false_negative: Cost


class Decision(Schema):
    """For two classes: when to predict `positive`. It takes one of the other keys."""

    positive: Label | None = optional("The label to look for. The rarer when left out.")
    threshold: Annotated[float, Field(ge=0, le=1)] | None = optional(
        "The probability from which `positive` is predicted."
    )
    min_recall: Annotated[float, Field(gt=0, le=1)] | None = optional(
        "The share of the positive rows to find."
    )
    min_precision: Annotated[float, Field(gt=0, le=1)] | None = optional(
        "The share of the positive predictions that must be right."
    )
    costs: Costs | None = optional("The threshold gives the lowest mean cost.")
    maximize: Literal["f1", "balanced_accuracy"] | None = optional(
        "The threshold gives the most of this."
    )

    @property
    def forms(self) -> list[str]:
        return [name for name in FORMS if getattr(self, name) is not None]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self.forms) > 1:
            named = " and ".join(f"`{name}`" for name in self.forms)
            raise ValueError(f"{named} would each set the threshold. Keep one of them")
        return self


class Threshold(Schema):
    """`positive` is predicted from this probability on. At 0.5, a tie goes to the second label."""

    positive: Label
    threshold: float


class SelectedDecision(Threshold):
    """The figures are from the test rows, with 95% intervals."""

    precision: float | None = Field(default=None, description="Null if none is predicted positive.")
    precision_interval: Interval | None = None
    recall: float | None = Field(default=None, description="Null if none is positive.")
    recall_interval: Interval | None = None
    cost: float | None = Field(default=None, description="For each row, if `costs` were given.")
    cost_interval: Interval | None = None
