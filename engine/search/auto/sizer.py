"""Sizing `auto`'s proposals to the table and the time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from engine.data.dense_inputs import DenseInputs
from engine.data.encoders.text import text_columns, words_width
from engine.data.shape import Width
from engine.data.training_data import TrainingData
from schemas.candidates import Single

Value = TypeVar("Value")


@dataclass(frozen=True)
class Sizer:
    # With just the columns to use.
    data: TrainingData
    # As a proposal should list them.
    features: list[str] | None
    # What one fit on `data.final` may take, and its estimate for a spec.
    seconds: float
    cost: Callable[[Single], float]

    @property
    def rows(self) -> int:
        return len(self.data.final.train)

    @property
    def width(self) -> Width:
        """As fitted on a sample, which is often well below the most that it could be."""
        raw = DenseInputs.fit(self.data, self.data.folds[0].train_sample).width
        words = [words_width(self.data.classes) for _ in text_columns(self.data.table)]
        return Width.total([raw, *words])

    def affordable(self, spec: Single, length: str, most: float) -> int:
        """How many iterations, trees or epochs fit in the time."""
        one, more = (self.cost(spec.replace(**{length: count})) for count in (1, 101))
        return int(min(most, 1 + (self.seconds - one) * 100 / max(more - one, 1e-9)))


def pick(random: np.random.Generator, *values: Value) -> Value:
    return values[random.integers(len(values))]
