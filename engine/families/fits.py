"""What fitting gives: a score on a fold, a failure, or the final model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from engine.arrays import Array, Arrays, Floats, Ints
from engine.data.table import Table
from engine.data.training_data import Fold, TrainingData
from engine.export.graph import Graph
from schemas.transforms import Transforms

MOST_KEPT_PREDICTIONS = 2**21


@dataclass(frozen=True)
class Fit:
    """The spec at `index`, fitted on a fold's training rows."""

    index: int
    fold: Fold
    cv_predictions: Floats
    train_error: float | None
    parameters: int
    # The model on `data.final`, where storing it costs less than fitting it again. Only a fit on
    # the last fold carries it.
    saved: Arrays | None = None
    # For `fold.train_sample`. Needed only when `data.blending`, for a blend's train error.
    train_predictions: Floats | None = None
    # Beside `saved`, for every row of the data, so that an export need not predict them again.
    all_predictions: Floats | None = None

    @classmethod
    def of(
        cls,
        fold: Fold,
        data: TrainingData,
        on_train: Floats,
        on_cv: Floats,
        parameters: int,
        saved: Arrays | None = None,
    ) -> "Fit":
        """At index 0, from its predictions for all of the fold's rows."""
        sample = on_train[:: fold.sample_step].copy() if data.blending else None
        everywhere = None
        if saved is not None and on_train.size + on_cv.size <= MOST_KEPT_PREDICTIONS:
            everywhere = np.empty((data.table.rows, *on_train.shape[1:]))
            everywhere[fold.train], everywhere[fold.cv] = on_train, on_cv
        error = data.error(fold.train, on_train)
        return cls(0, fold, on_cv, error, parameters, saved, sample, everywhere)

    def at(self, *indices: int) -> list["Fit"]:
        """The same fit, for each of the equal specs that asked for it."""
        return [replace(self, index=index) for index in indices]


@dataclass(frozen=True)
class Failure:
    index: int
    fold: Fold
    reason: str


class FittedModel(Protocol):
    def predict(self, table: Table, rows: Ints) -> Floats:
        """A vector, or a row of probabilities over all the training data's classes for each row."""

    def transforms(self) -> Transforms: ...

    def export(self, graph: Graph) -> str:
        """Add the nodes that give what `predict` gives, in float64, and name their output."""

    def files(self) -> Mapping[str, bytes]:
        """Artifacts of the family's own."""


def over_all_classes(probabilities: Array, present: Ints, classes: int) -> Floats:
    """Widen probabilities over the `present` classes. The others get zero."""
    if len(present) == classes:
        return np.asarray(probabilities, np.float64)
    widened = np.zeros((len(probabilities), classes))
    widened[:, present] = probabilities
    return widened
