"""One candidate of each family, with a single value for each parameter."""

from collections.abc import Sequence
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from schemas.base import Schema
from schemas.unions import OneOf

MOST_COUNT = 1_000_000
MOST_LAMBDA = 1e30
MOST_DEGREE = 100
MOST_MEMBERS = 100

Count = Annotated[int, Field(ge=1, le=MOST_COUNT)]
Penalty = Annotated[float, Field(ge=0, le=MOST_LAMBDA)]
Rate = Annotated[float, Field(gt=0, le=1e30)]
Share = Annotated[float, Field(gt=0, le=1)]
Features = Annotated[list[str], Field(min_length=1, fail_fast=True)]


class BaseCandidate(Schema):
    family: str
    features: Features | None = Field(
        default=None,
        description="The columns to use, in place of the job's.",
        exclude_if=lambda features: features is None,
    )

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def key(self) -> str:
        """Equal for equal candidates."""
        return self.model_dump_json()

    @property
    def count(self) -> int:
        """What it counts for against the limit on candidates."""
        return 1

    def parts(self) -> "list[Single]":
        """The models that it is known to need."""
        return []

    def columns(self, default: Sequence[str]) -> list[str]:
        """Those that it may use, where the job's features are `default`."""
        lists = [each.features or default for each in self.parts()] or [self.features or default]
        return list(dict.fromkeys(name for names in lists for name in names))


class Single(BaseCandidate):
    """One model. Each family has a subclass."""

    counts: bool = Field(
        default=False,
        description="Adds the count and the mean target of each discrete column's values.",
        exclude_if=not_,
    )
    crossed_columns: Annotated[int, Field(ge=0, le=16)] = Field(
        default=0,
        description="Adds the same for the pairs and triples of this many discrete columns.",
        exclude_if=not_,
    )
    paired_columns: Annotated[int, Field(ge=0, le=32)] = Field(
        default=0,
        description="Adds sums, differences, products and ratios of this many numeric columns.",
        exclude_if=not_,
    )
    non_negative: bool = Field(
        default=False,
        description="For regression: a prediction below zero becomes zero.",
        exclude_if=not_,
    )

    @property
    def inputs(self) -> tuple[object, ...]:
        """Equal for candidates that are fitted on the same columns."""
        return self.counts, self.crossed_columns, self.paired_columns, *(self.features or ())

    def parts(self) -> "list[Single]":
        return [self]


class Polynomial(Single):
    """Ridge or logistic regression on scaled polynomial terms."""

    family: Literal["polynomial"] = "polynomial"
    degree: Annotated[int, Field(ge=1, le=MOST_DEGREE)] = 1
    lambda_: Penalty = Field(default=0.0, alias="lambda")
    knots: Annotated[int, Field(ge=0, le=1000)] = 0
    standardize_first: bool = True
    rank_tolerance: Annotated[float, Field(ge=0, lt=1)] | None = Field(
        default=None,
        description="Singular values below this share of the largest are cut. "
        "Machine precision when null.",
    )


class Network(Single):
    """ReLU layers and a linear output, trained with Adam."""

    family: Literal["network"] = "network"
    hidden: Annotated[list[Count], Field(max_length=100)] = [64, 32]
    learning_rate: Rate = 0.001
    epochs: Count = 200
    batch_size: Count = 32
    lambda_: Penalty = Field(default=0.0, alias="lambda")
    early_stopping: bool = False
    knots: Annotated[int, Field(ge=0, le=1000)] = Field(
        default=0, description="Each numeric column also enters as ramps between these quantiles."
    )
    input_scales: bool = Field(
        default=False,
        description="Learns a scale for each input, which mutes those that do not help.",
        exclude_if=not_,
    )
    networks: Annotated[int, Field(ge=1, le=16)] = Field(
        default=1,
        description="Trains this many networks and averages their outputs, as one wider network.",
        exclude_if=lambda networks: networks == 1,
    )


class Boosting(Single):
    """Histogram gradient boosting."""

    family: Literal["boosting"] = "boosting"
    learning_rate: Rate = 0.1
    iterations: Count = 100
    max_leaves: Annotated[int, Field(ge=2, le=4096)] = 31
    min_leaf_rows: Count = 20
    lambda_: Penalty = Field(default=0.0, alias="lambda")
    early_stopping: bool = False
    max_features: Share = Field(default=1.0, description="The share of columns tried at a split.")
    tree_features: Share = Field(default=1.0, description="The share of columns drawn for a tree.")
    random_thresholds: Annotated[int, Field(ge=0, le=254)] = Field(
        default=0,
        description="About how many random thresholds a tree may use in each column. When 0, it "
        "tries all of up to 254. Fewer give a smoother model.",
    )


class Forest(Single):
    """A random forest, or extremely randomised trees."""

    family: Literal["forest"] = "forest"
    trees: Count = 100
    max_features: Share | Literal["sqrt"] | None = Field(
        default=None,
        description="The share of columns tried at a split. When null, all for regression "
        "and `sqrt` for classification.",
    )
    min_leaf_rows: Count = 1
    extra_random: bool = False
    max_rows: Annotated[int, Field(ge=1, le=10**9)] = Field(
        default=100_000, description="The most rows drawn for one tree, which bounds its size."
    )


def family_names() -> tuple[str, ...]:
    return tuple(spec.model_fields["family"].default for spec in Single.__subclasses__())


AnySingle = Annotated[Single, OneOf(Single.__subclasses__)]


class Blend(BaseCandidate):
    """A weighted mean of other candidates. The weights are fitted on out-of-fold predictions."""

    family: Literal["blend"] = "blend"
    members: Annotated[list[AnySingle], Field(min_length=1, max_length=MOST_MEMBERS)]

    @property
    def count(self) -> int:
        return 1 + len(self.members)

    def parts(self) -> list[Single]:
        """The members, with the blend's `features` where they have none of their own."""
        return [each.replace(features=each.features or self.features) for each in self.members]


class Auto(BaseCandidate):
    """Searches every family within the time limit."""

    family: Literal["auto"] = "auto"


def requestable() -> list[type[BaseCandidate]]:
    return [*Single.__subclasses__(), Blend, Auto]


# What a result lists, and what a spec may ask for.
CandidateSpec = Annotated[Single | Blend, OneOf(lambda: [*Single.__subclasses__(), Blend])]
Requested = Annotated[BaseCandidate, OneOf(requestable)]
