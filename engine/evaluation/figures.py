"""The figures that readers expect beside the job's own metric."""

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.evaluation.decision import LIKELIEST, Cutoff, predicted_classes
from engine.evaluation.metrics.classification import AucError
from schemas.labels import Label
from schemas.results import ClassificationFigures, RegressionFigures


def usual_figures(
    y: Array,
    predicted: Floats,
    weights: Floats,
    labels: list[Label] | None,
    cutoff: Cutoff = LIKELIEST,
) -> RegressionFigures | ClassificationFigures:
    """Needs a row or more, and finite predictions."""
    if labels is None:
        return _regression(y, predicted, weights)
    return _classification(y, predicted, weights, labels, cutoff)


def _regression(y: Floats, predicted: Floats, weights: Floats) -> RegressionFigures:
    misses = np.abs(predicted - y)
    rmse = _root_mean_square(misses, weights)
    spread = _root_mean_square(y - np.average(y, weights=weights), weights)
    defined = np.ptp(y) > 0 and rmse < spread * 1e150
    r2 = 1 - (rmse / spread) ** 2 if defined else None
    return RegressionFigures(rmse=rmse, mae=float(np.average(misses, weights=weights)), r2=r2)


def _root_mean_square(values: Floats, weights: Floats) -> float:
    """Scaled first, so that the squares cannot overflow."""
    largest = float(np.abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.average(np.square(values / largest), weights=weights)))


def _classification(
    y: Ints, probabilities: Floats, weights: Floats, labels: list[Label], cutoff: Cutoff
) -> ClassificationFigures:
    """A row of a class that training never saw is a mistake, and has no cell in the matrix."""
    chosen, classes = predicted_classes(probabilities, cutoff), len(labels)
    cells = np.bincount((y * classes + chosen)[y >= 0], minlength=classes**2)
    auc_error = AucError().error(y, probabilities, weights)
    return ClassificationFigures(
        accuracy=float(np.average(chosen == y, weights=weights)),
        auc=None if auc_error is None else 1 - auc_error,
        labels=labels,
        confusion_matrix=cells.reshape(classes, classes).tolist(),
    )
