"""How a grid is cut into units."""

from collections.abc import Sequence

import numpy as np

from engine.data.training_data import TrainingData
from engine.families.base import FitBatch
from engine.families.polynomial import work
from engine.search import costs
from schemas.candidates import Polynomial

MOST_UNITS = 10
# A further λ costs about this share of the first, which gives it its start.
NEXT_LAMBDA = 0.1


def batches(specs: Sequence[Polynomial], data: TrainingData) -> list[FitBatch]:
    """Specs that share work stay together, and groups too small for a unit join each other."""
    groups: dict[tuple[int, bool, int], list[int]] = {}
    highest = max(spec.degree for spec in specs)
    for index, spec in enumerate(specs):
        # Ridge's lower degrees share one Gram matrix, on another worker than the highest.
        degree = spec.degree if data.classes or spec.degree == highest else 0
        groups.setdefault((spec.knots, spec.standardize_first, degree), []).append(index)

    # A unit has its own overhead, and may make one more worker decode the table.
    loading = costs.loading(data.table.rows, len(data.table.columns))
    least = costs.seconds(work.total((1, {"polynomial.unit": 1}), (0.15, loading)))
    shape, folds = data.shape(len(data.folds[-1].train)), list(range(len(data.folds)))
    units, small, small_seconds = [], [], 0.0
    for indices in groups.values():
        top = max((specs[index] for index in indices), key=lambda spec: spec.degree)
        fits = len(folds) * (1 + NEXT_LAMBDA * min(len(indices) - 1, 30))
        seconds = fits * costs.seconds(work.fit(top, shape))
        if seconds < least:
            small += indices
            small_seconds += seconds
            if small_seconds >= least:
                units.append(FitBatch(sorted(small), folds))
                small, small_seconds = [], 0.0
        elif (
            not data.classes and not top.knots and work.sharing_pays(work.MatrixSize.of(top, shape))
        ):
            units.append(FitBatch(indices, folds))
        else:
            parts = min(int(seconds / least), len(folds), MOST_UNITS)
            units += [FitBatch(indices, part.tolist()) for part in np.array_split(folds, parts)]
    if small:
        units.append(FitBatch(sorted(small), folds))
    return units
