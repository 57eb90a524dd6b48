"""What a family of models provides. No code outside a family asks which one it has.

The API imports every family, to plan a job and to describe it. So a family keeps the code that
needs a large library in its `Fitter`, which only workers load.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from engine.arrays import Arrays
from engine.context import CancelCheck
from engine.data import derived
from engine.data.shape import Shape
from engine.data.training_data import Fold, TrainingData
from engine.families.fits import Failure, Fit, FittedModel
from engine.search import costs
from engine.search.auto.sizer import Sizer
from engine.wording import listing, setting
from schemas.candidates import MOST_LAMBDA, Single
from schemas.limits import Limits
from schemas.transforms import Transforms

Spec = TypeVar("Spec", bound=Single)
Fitted = TypeVar("Fitted", bound=Single, contravariant=True)

# Bytes.
DOUBLE, SINGLE = 8, 4


@dataclass(frozen=True)
class FitBatch:
    """Positions of the specs and folds that one unit fits, because they share work."""

    specs: Sequence[int]
    folds: Sequence[int]


class Excess(NamedTuple):
    """A limit that a spec would pass, as `Limits.refusal` takes it."""

    limit: str
    fact: str
    remedy: str


@dataclass(frozen=True)
class Change:
    # Such as "degree 3", to begin a sentence with.
    description: str
    spec: Single


# The changes to try, the likeliest first, or a sentence that says why there are none.
Changes = list[Change] | str


class Fitter(Protocol[Fitted]):
    """`data` holds just the specs' features, and every fold trains on two classes or more."""

    def score(
        self,
        specs: Sequence[Fitted],
        folds: Sequence[Fold],
        data: TrainingData,
        check_cancelled: CancelCheck,
    ) -> Iterator[Fit | Failure]:
        """Yield each spec on each fold as soon as it is ready. Any specs and folds will do."""

    def fit(
        self, spec: Fitted, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
    ) -> FittedModel:
        """The model on `data.final`, rebuilt from `saved` if that is given."""

    def transforms(self, specs: Sequence[Fitted], data: TrainingData) -> list[Transforms]:
        """Each spec's transforms on `data.final`. Equal ones are the same object."""


class Family(ABC, Generic[Spec]):
    # The parameters that a description names even at their defaults.
    always_named: tuple[str, ...] = ()
    # The parameter that regularises it. A larger value gives a simpler model.
    penalty = "lambda_"
    # The parameter whose values one fit can serve together, if there is one.
    shared_parameter: str | None = None
    # That parameter is the fit's length, so that a longer fit may go on gaining.
    gains_with_length = False
    # Its fit depends on the seed.
    is_random = True
    # It weighs a fixed list of terms, so more rows cure its variance and none of its bias.
    is_linear = False
    # `auto` tries it even on a table that is too large for the usual probes.
    suits_large_tables = False
    # What each of a fit's `parameters` takes in `model.onnx`.
    parameter_bytes = DOUBLE
    # Its library still works in a process that was forked after it loaded.
    survives_fork = True

    # Fitting

    @abstractmethod
    def fitter(self) -> Fitter[Spec]:
        """Import it, and its library."""

    def warm_up(self, compile_ahead: bool) -> None:
        """Do the imports and set-up that a first job would otherwise wait for."""
        self.fitter()

    def batches(self, specs: Sequence[Spec], data: TrainingData) -> list[FitBatch]:
        """Cover every spec on each of `data.folds` once, whatever the number of workers."""
        return [
            FitBatch([index], [fold.index]) for index in range(len(specs)) for fold in data.folds
        ]

    # Costs and limits

    @abstractmethod
    def work(self, spec: Spec, data: TrainingData, rows: int) -> costs.Work:
        """The operations of one fit on this many rows. `data` holds just the spec's features."""

    def whole_work(self, spec: Spec, data: TrainingData, rows: int) -> costs.Work:
        """With that of its derived columns."""
        data = data.using(spec)
        return {**derived.work(spec, data, rows), **self.work(spec, data, rows)}

    def seconds(self, spec: Spec, data: TrainingData, rows: int) -> float:
        return costs.seconds(self.whole_work(spec, data, rows))

    @abstractmethod
    def memory(self, spec: Spec, shape: Shape) -> int:
        """The bytes that a fit and its export take, beside the table."""

    def excess(self, spec: Spec, shape: Shape, limits: Limits) -> Excess | None:
        """For a limit that only this family has."""
        return None

    # Advice

    def penalty_of(self, spec: Spec) -> float:
        return float(getattr(spec, self.penalty))

    def with_penalty(self, spec: Spec, value: float) -> Change:
        value = min(float(f"{value:.3g}"), MOST_LAMBDA)
        return Change(setting(self.penalty, value), spec.replace(**{self.penalty: value}))

    def more_penalty(self, spec: Spec, rows: int) -> Changes:
        now = self.penalty_of(spec)
        return [self.with_penalty(spec, max(now, 0.1) * factor) for factor in (10, 100)]

    def less_penalty(self, spec: Spec) -> Changes:
        now = self.penalty_of(spec)
        return [self.with_penalty(spec, now / 10)] if now else "Lambda is 0 already."

    def higher_degrees(self, spec: Spec) -> list[Change]:
        """With more polynomial terms, the next degree first. Empty if it has no such terms."""
        return []

    # `auto`. A proposal is a list of specs that differ in `shared_parameter` alone.

    def first_answer(self, sizer: Sizer) -> Sequence[Spec]:
        """A plain model, which a job has before it explores."""
        return []

    def probes(self, sizer: Sizer) -> Iterator[Sequence[Spec]]:
        """A proposal for each kind of table that it may suit, the likeliest first."""
        return iter([])

    def neighbour(
        self, spec: Spec, cut_short: bool, sizer: Sizer, random: np.random.Generator
    ) -> Sequence[Spec]:
        """A variation. `cut_short` says that the spec was the longest of its run, and gaining."""
        return []

    # Words

    def describe(self, spec: Spec, without: str = "") -> str:
        """What tells it from others of the family, such as `degree 2, lambda 0.1`."""
        fields = type(spec).model_fields
        named = [
            setting(name, value)
            for name, value in spec
            if name not in ("family", "features", "non_negative", without)
            and (name in self.always_named or value != fields[name].default)
        ]
        if spec.features:
            named.append(f"features {listing(spec.features)}")
        return ", ".join(named)
