"""What training data's networks will cost, and how they divide into units."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from engine.data.columns import category_widths
from engine.data.table import Category, Table
from engine.data.training_data import TrainingData
from engine.families.base import Batch
from engine.families.network.layers import Link
from engine.families.network.routes import FLOP_SECONDS, Route, choose_route
from schemas.candidates import Network
from schemas.widths import PERIODS, output_count

# The routes' figures are for an idle machine.
_BUSY = 1.15
_FIT_SECONDS = 0.005
_EARLY_STOPPING_SECONDS = 0.07
_PREPARED_CELL_SECONDS = 25e-9
# Folds are shorter than this only together, since each unit has a cost of its own.
_UNIT_SECONDS = 0.06
# Enough to see that a column has too few values for all its ramps.
_GLANCE_ROWS = 256


def route_for(
    spec: Network, widths: Sequence[int], link: Link, data: TrainingData, rows: int
) -> Route:
    """Folds are routed as the refit is, so that all use one program. A small sample is not."""
    final = len(data.final.train)
    if 2 * rows >= final and spec.batch_size <= rows:
        return choose_route(spec, widths, link, final, len(data.folds))
    return choose_route(spec, widths, link, rows, 1)


def seconds(spec: Network, data: TrainingData, rows: int) -> float:
    """On the high side with early stopping, whose end cannot be foreseen."""
    inputs, outputs = _likely_inputs(data.table, spec), output_count(data.classes)
    route = route_for(spec, [inputs, *spec.hidden, outputs], Link.of(data.classes), data, rows)
    # Each row is also transformed, and predicted in float64 at half the speed.
    each_row = inputs * _PREPARED_CELL_SECONDS + 6 * spec.parameters(inputs, outputs) * FLOP_SECONDS
    fixed = _FIT_SECONDS + spec.early_stopping * _EARLY_STOPPING_SECONDS
    return fixed + rows * each_row + _BUSY * route.seconds(rows, spec)


def batches(specs: Sequence[Network], data: TrainingData) -> list[Batch]:
    """Networks share no work, so each fit is a unit unless it is very short."""
    folds = range(len(data.folds))
    rows = max(len(fold.train) for fold in data.folds)
    units = []
    for index, spec in enumerate(specs):
        together = ceil(_UNIT_SECONDS / seconds(spec, data, rows))
        units += [
            Batch([index], list(folds[first : first + together])) for first in folds[::together]
        ]
    return units


def _likely_inputs(table: Table, spec: Network) -> int:
    inputs = 2 * len(PERIODS) * len(table.dates & table.columns.keys()) + sum(
        category_widths(table)
    )
    for column in table.columns.values():
        if isinstance(column, Category):
            continue
        if spec.knots:
            distinct = len(np.unique(column[:: ceil(table.rows / _GLANCE_ROWS)]))
            inputs += min(spec.inputs(1, 0), distinct) if distinct > 2 else 1
        else:
            inputs += 1
    return max(1, inputs)
