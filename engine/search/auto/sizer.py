"""Sizing `auto`'s proposals to the table and the time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from engine.data import derived
from engine.data.dense_inputs import DenseInputs
from engine.data.derived.levels import Discrete
from engine.data.encoders.text import prose_columns, text_columns, words_width
from engine.data.shape import Width
from engine.data.training_data import TrainingData
from engine.search import costs
from schemas.candidates import Single

Value = TypeVar("Value")
Spec = TypeVar("Spec", bound=Single)

# Derived columns may take this share of a fit's time. So many cells of crosses make about 25 MB
# of graph, and their columns for three folds fit in a worker's cache.
DERIVING_SHARE = 0.3
MOST_DERIVED_CELLS = 6e6


@dataclass(frozen=True)
class Sizer:
    # With just the columns to use.
    data: TrainingData
    width: Width
    # As a proposal should list them.
    features: list[str] | None
    # What one fit on `data.final` may take, and its estimate for a spec.
    seconds: float
    cost: Callable[[Single], float]
    # By family, the best spec of its first answer, once that is fitted.
    first_answers: Mapping[str, Single] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.data.final.train)

    def crossed(self, spec: Spec, most: int) -> Spec | None:
        """With as many crossed columns as there is time and room for. None if that is under two."""
        if not self._may_derive(spec.replace(counts=True, crossed_columns=2)):
            return None
        sample = self.data.folds[0].train_sample
        discrete = sum(
            Discrete.fit(self.data, name, sample) is not None for name in self._raw_columns
        )
        counts = range(min(most, discrete), 1, -1)
        wider = (spec.replace(counts=True, crossed_columns=count) for count in counts)
        return next(filter(self._may_derive, wider), None)

    def paired(self, spec: Spec, most: int) -> Spec | None:
        numbers = sum(not self.data.table.holds_strings(name) for name in self._raw_columns)
        counts = range(min(most, numbers), 1, -1)
        wider = (spec.replace(paired_columns=count) for count in counts)
        return next(filter(self._may_derive, wider), None)

    @property
    def _raw_columns(self) -> list[str]:
        """Prose gives way to its words' numbers, which are neither crossed nor paired."""
        prose = prose_columns(self.data.table, self.data.final.train)
        return [name for name in self.data.table.columns if name not in prose]

    def _may_derive(self, spec: Single) -> bool:
        data = self.data.using(spec)
        seconds = costs.seconds(derived.work(spec, data, self.rows))
        small = self.rows * data.derived_width.numbers <= MOST_DERIVED_CELLS
        return small and seconds <= DERIVING_SHARE * self.seconds

    def affordable(self, spec: Single, length: str, most: float) -> int:
        """How many iterations, trees or epochs fit in the time."""
        one, more = (self.cost(spec.replace(**{length: count})) for count in (1, 101))
        return int(min(most, 1 + (self.seconds - one) * 100 / max(more - one, 1e-9)))


def fitted_width(data: TrainingData) -> Width:
    """As fitted on a sample, which is often well below the most that it could be."""
    raw = DenseInputs.fit(data, data.folds[0].train_sample).width
    return Width.total([raw, *(words_width(data.classes) for _ in text_columns(data.table))])


def pick(random: np.random.Generator, *values: Value) -> Value:
    return values[random.integers(len(values))]
