"""The figures that readers expect beside the job's own metric."""

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.evaluation import metrics
from schemas.labels import Label
from schemas.results import ClassificationFigures, RegressionFigures


def usual_figures(
    y: Array, predicted: Floats, labels: list[Label] | None
) -> RegressionFigures | ClassificationFigures:
    """Needs a row or more, and finite predictions."""
    return _regression(y, predicted) if labels is None else _classification(y, predicted, labels)


def _regression(y: Floats, predicted: Floats) -> RegressionFigures:
    misses = np.abs(predicted - y)
    rmse, spread = _root_mean_square(misses), _root_mean_square(y - y.mean())
    defined = np.ptp(y) > 0 and rmse < spread * 1e150
    r2 = 1 - (rmse / spread) ** 2 if defined else None
    return RegressionFigures(rmse=rmse, mae=float(misses.mean()), r2=r2)


def _root_mean_square(values: Floats) -> float:
    """Scaled first, so that the squares cannot overflow."""
    largest = float(np.abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.square(values / largest).mean()))


def _classification(y: Ints, probabilities: Floats, labels: list[Label]) -> ClassificationFigures:
    """A row of a class that training never saw is a mistake, and has no cell in the matrix."""
    chosen, classes = metrics.predicted_classes(probabilities), len(labels)
    cells = np.bincount((y * classes + chosen)[y >= 0], minlength=classes**2)
    auc_error = metrics.error("auc_error", y, probabilities)
    return ClassificationFigures(
        accuracy=float(np.mean(chosen == y)),
        auc=None if auc_error is None else 1 - auc_error,
        labels=labels,
        confusion_matrix=cells.reshape(classes, classes).tolist(),
    )
