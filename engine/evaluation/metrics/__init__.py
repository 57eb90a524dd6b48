"""The metrics, by the names that a spec uses."""

from engine.evaluation.metrics.base import Metric
from engine.evaluation.metrics.classification import (
    AucError,
    BalancedErrorRate,
    Brier,
    ErrorRate,
    LogLoss,
)
from engine.evaluation.metrics.regression import HalfMse, Mae, Mse, Rmse
from schemas.spec import MetricName, Task

__all__ = ["METRICS", "Metric", "metrics_for"]

METRICS: dict[MetricName, Metric] = {
    metric.name: metric
    for metric in (
        HalfMse(),
        Mse(),
        Rmse(),
        Mae(),
        ErrorRate(),
        BalancedErrorRate(),
        LogLoss(),
        Brier(),
        AucError(),
    )
}


def metrics_for(task: Task) -> list[MetricName]:
    """The first is the task's default."""
    return [name for name, metric in METRICS.items() if metric.task == task]
