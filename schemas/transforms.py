"""What a fitted model does to raw columns: `transforms.json`, and the card inside `model.onnx`.

`columns` build a matrix: first each number and date in order, then each column's indicators in
order. `steps` then change that matrix one after another.
"""

from collections.abc import Mapping
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field

from schemas.base import Schema
from schemas.candidates import Single
from schemas.datasets import Clock
from schemas.decisions import Threshold, optional
from schemas.labels import Label
from schemas.spec import Task


class NumberColumn(Schema):
    """A number, a date as seconds since the epoch, or a time of day as those since midnight.

    Its indicators are the sine and cosine of 2π·value/period for each period, then a 1 where the
    cell is missing, if `indicator` is set.
    """

    type: Literal["number", "datetime"]
    name: str
    fill: float = Field(
        description="Stands in for a missing cell: the training mean, or with `periods` the median."
    )
    indicator: bool
    periods: list[float] = []


class CategoryColumn(Schema):
    """An indicator for each of `categories`, then one for all others if `other` is set."""

    type: Literal["category"] = "category"
    name: str
    categories: list[str] = Field(description='Commonest first. A blank cell is "".')
    other: bool
    fill: str | None = optional("The one of `categories` that a blank stands for.")


FittedColumn = Annotated[NumberColumn | CategoryColumn, Field(discriminator="type")]


class Scale(Schema):
    """(matrix − mean) / scale."""

    step: Literal["scale"] = "scale"
    mean: list[float]
    scale: list[float]


class Hinges(Schema):
    """Appends max(0, matrix[:, column] − knot) for each pair."""

    step: Literal["hinges"] = "hinges"
    columns: list[int]
    knots: list[float]


class Powers(Schema):
    """A new matrix. Each term is the product of the columns listed: [0, 0, 2] is x₀²·x₂."""

    step: Literal["powers"] = "powers"
    powers: list[list[int]]


class TreeInputsStep(Schema):
    """A new matrix, read from the raw columns in order.

    A number gives itself. A missing one stays NaN if `indicator` is set, and else takes `fill`. A
    date gives the same, then value − period·floor(value/period) for each period. A time of day (a
    number with a period) gives the same, then the seconds since noon. A category gives the row of
    `scores[name]` at its position in `categories`, or the last row for any other value.
    """

    step: Literal["tree_inputs"] = "tree_inputs"
    scores: dict[str, list[list[float]]]


Step = Annotated[Scale | Hinges | Powers | TreeInputsStep, Field(discriminator="step")]


class Levels(Schema):
    """A column's code: its value's position in the list, or the list's length for any other."""

    kind: Literal["levels"] = "levels"
    column: str
    strings: list[str] | None = None
    numbers: list[float] | None = None
    fill: str | float | None = optional("The one in the list that a missing cell stands for.")


class Cross(Schema):
    """Columns that are looked up by the codes of `columns`.

    The key is the first code, times the next column's number of codes, plus its code, and so on.
    `values` has a list for each name, with an entry for each key and a last one for any other.
    """

    kind: Literal["cross"] = "cross"
    names: list[str]
    columns: list[str]
    keys: list[int]
    values: list[list[int]]


Operator = Literal["+", "-", "*", "/"]


class Pair(Schema):
    """A column that is missing where the result is not finite."""

    kind: Literal["pair"] = "pair"
    name: str
    left: str
    operator: Operator
    right: str


class Words(Schema):
    """Columns that are sums over the terms in the first `characters` of a text cell.

    `weights` has a list for each name, with an entry for each term. A column is the sum of the
    cell's weights, over the root of the sum of its `squares` (or of 1). Other terms add nothing.
    """

    kind: Literal["words"] = "words"
    names: list[str]
    column: str
    characters: int
    terms: list[str]
    squares: list[int]
    weights: list[list[int]]


DerivedColumns = Annotated[Levels | Cross | Pair | Words, Field(discriminator="kind")]


class Transforms(Schema):
    format: Literal[1] = 1
    markers: dict[str, list[float | str]] | None = Field(
        default=None, description="By column, the cells that are made missing first."
    )
    derived: list[DerivedColumns] | None = Field(
        default=None,
        description="The winner's columns that are made from raw ones, before all else.",
    )
    columns: list[FittedColumn]
    steps: list[Step] = []
    coefficients: list[float] | list[list[float]] | None = Field(
        default=None,
        description="A polynomial winner's: one for each term, or with more than two labels "
        "a row for each label.",
    )
    intercept: float | list[float] | None = None
    labels: list[Label] | None = None
    decision: Threshold | None = optional("Left out where the likeliest label is predicted.")
    non_negative: Literal[True] | None = optional("A prediction below zero becomes zero.")
    members: "list[Transforms] | None" = Field(default=None, description="A blend's members.")
    weights: list[float] | None = None

    def with_bound_of(self, spec: Single) -> Self:
        return self.model_copy(update={"non_negative": spec.non_negative or None})


class CandidateTransforms(Schema):
    """Every fitted candidate's transforms, with the equal ones stored once."""

    distinct: list[Transforms]
    positions: dict[str, int]

    @classmethod
    def of(cls, by_candidate: Mapping[str, Transforms]) -> Self:
        objects = {id(each): each for each in by_candidate.values()}
        texts = {identity: each.model_dump_json() for identity, each in objects.items()}
        distinct = {texts[identity]: each for identity, each in objects.items()}
        position = {text: index for index, text in enumerate(distinct)}
        positions = {name: position[texts[id(each)]] for name, each in by_candidate.items()}
        return cls(distinct=list(distinct.values()), positions=positions)


class Seen(Schema):
    """What the training rows held in one column. `predict` warns of cells that are unlike them."""

    rows: int
    blanks: bool
    # A category's values that were pooled, and its rows whose value is alone or in neither list.
    rare: list[str] = []
    novel_rows: int = 0
    # A number's extremes. Few new rows should lie outside `near`, and none outside `far`.
    range: tuple[float, float] | None = None
    near: tuple[float, float] | None = None
    far: tuple[float, float] | None = None


class ModelInput(Schema):
    name: str
    type: Literal["number", "datetime", "category", "text"]
    categories: list[str] = []
    # A text input takes the terms in the first `characters` of each cell of `column`.
    column: str | None = Field(default=None, exclude_if=not_)
    characters: int = Field(default=0, exclude_if=not_)
    # The cells that the graph takes for missing.
    markers: list[float | str] = Field(default=[], exclude_if=not_)
    # As the dataset's column has them.
    unit: str | None = Field(default=None, exclude_if=not_)
    clock: Clock | None = Field(default=None, exclude_if=not_)
    seen: Seen | None = None


class ModelCard(Schema):
    """Stored in `model.onnx` under the metadata key `modelpick`.

    Each input is a vector with an entry a row: doubles with NaN for missing, or strings with "".
    A text input is a matrix with one column.
    The first output is the prediction or the label. A classifier's second is the probabilities,
    in the order of `labels`.
    """

    task: Task
    inputs: list[ModelInput]
    labels: list[Label] | None
    decision: Threshold | None = optional("Left out where the likeliest label is predicted.")

    @property
    def columns(self) -> list[ModelInput]:
        """The table's columns that the inputs come from. One may be both a category and text."""
        found = {each.name: each for each in self.inputs if not each.column}
        for each in self.inputs:
            if each.column:
                found.setdefault(each.column, ModelInput(name=each.column, type=each.type))
        return list(found.values())
