"""What a metric provides.

Predictions are a vector for regression, and a row of probabilities for each example. Every metric
is the weighted mean of one loss for each row, or a root of that mean. So sums over blocks of rows
give standard errors and paired comparisons in the same way for all.
"""

from abc import ABC, abstractmethod

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.evaluation.intervals import Design, Sample, design_of
from schemas.spec import MetricName, Task


class Metric(ABC):
    name: MetricName
    # As a sentence or an axis shows it.
    label: str
    task: Task
    # The error is this root of the mean loss.
    root = 1
    # The loss grows as this power of a miss.
    miss_power = 1
    # It counts wrong classes, and so moves a whole row at a time.
    counts_mistakes = False
    # One fold may have no error of its own, and the folds' predictions are then pooled.
    may_pool_folds = False
    # How it moves, in relative terms, with the squared error (for classes, the Brier score).
    sensitivity = 1.0

    def losses(self, y: Array, predicted: Floats, weights: Floats) -> Floats | None:
        """One for each row. None where the metric is undefined, as on no rows."""
        return self._losses(y, predicted, weights) if weights.any() else None

    def from_mean_loss(self, mean: float) -> float:
        return float(max(mean, 0.0) ** (1 / self.root))

    def from_losses(self, losses: Floats, weights: Floats) -> float:
        return self.from_mean_loss(losses @ weights / weights.sum())

    def from_mean_square(self, mean_square: float) -> float | None:
        """The error, where it follows from the mean squared residual alone."""
        return None

    def error(self, y: Array, predicted: Floats, weights: Floats) -> float | None:
        losses = self.losses(y, predicted, weights)
        return None if losses is None else self.from_losses(losses, weights)

    def interval(
        self,
        y: Array,
        predicted: Floats,
        weights: Floats,
        groups: Ints | None = None,
        ordered: bool = False,
    ) -> tuple[float, float] | None:
        """95%, for the true error. If `ordered`, the groups, or else the rows, follow time."""
        with np.errstate(over="ignore", invalid="ignore"):
            if (losses := self.losses(y, predicted, weights)) is None:
                return None
            sample = Sample(y, predicted, weights / weights.mean(), losses)
            if not np.isfinite(mean := sample.mean):
                return None
        low, high = self._bounds(sample, design_of(sample, groups, ordered))
        high = min(max(high, mean), np.finfo(float).max)
        return self.from_mean_loss(min(low, mean)), self.from_mean_loss(high)

    def variance_share(self, y: Array, first: Floats, second: Floats, weights: Floats) -> float:
        """How much of two fits' loss is variance, if they were fitted on separate rows."""
        truth = y if first.ndim == 1 else np.equal(y[:, None], np.arange(first.shape[1]))
        misses = np.sum(weights @ (np.square(first - truth) + np.square(second - truth)))
        apart = np.sum(weights @ np.square(first - second))
        return float(self.sensitivity * apart / misses) if misses else 0.0

    @abstractmethod
    def _losses(self, y: Array, predicted: Floats, weights: Floats) -> Floats | None: ...

    @abstractmethod
    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        """The interval's ends, as mean losses."""
