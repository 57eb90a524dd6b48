"""The errors of a regression."""

from math import sqrt

import numpy as np

from engine.arrays import Floats
from engine.evaluation.intervals import Design, Sample, log_normal
from engine.evaluation.metrics.base import Metric
from schemas.spec import MetricName


class Mse(Metric):
    name: MetricName = "mse"
    label, task = "MSE", "regression"
    miss_power = 2
    factor = 1.0

    def from_mean_square(self, mean_square: float) -> float:
        return self.from_mean_loss(self.factor * mean_square)

    def _losses(self, y: Floats, predicted: Floats, weights: Floats) -> Floats:
        return self.factor * np.square(predicted - y)

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        # The fewer the rows, the more of the residuals' tail lies beyond the largest.
        beyond = min(2.5, 1 + 10 / sqrt(sample.rows))
        return log_normal(sample, design, worst=beyond * sample.largest, usual_spread=2.0)


class HalfMse(Mse):
    name, label = "half_mse", "half MSE"
    factor = 0.5


class Rmse(Mse):
    name, label = "rmse", "RMSE"
    root = 2


class Mae(Metric):
    name, label, task = "mae", "MAE", "regression"
    sensitivity = 0.5

    def _losses(self, y: Floats, predicted: Floats, weights: Floats) -> Floats:
        return np.abs(predicted - y)

    def _bounds(self, sample: Sample, design: Design) -> tuple[float, float]:
        return log_normal(sample, design, worst=sample.largest, usual_spread=0.57)
