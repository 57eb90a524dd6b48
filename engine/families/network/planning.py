"""The work of fitting a network, and how fits divide into units."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import numpy as np

from engine.data.shape import Width, output_count
from engine.data.training_data import TrainingData
from engine.families.base import FitBatch
from engine.families.network.routes import Route, choose_route, most_steps
from engine.search import costs
from schemas.candidates import Network

# Each unit has a cost of its own, so shorter folds go together until they make this much.
_LEAST_UNIT = {"network.fit": 12}
# Enough to see that a column has too few values for all its ramps.
_GLANCE_ROWS = 256
# Early stopping usually ends a fit within the longer of these, at this learning rate or above,
# and later in proportion below it. Measured on 20 real tables.
_USUAL_EPOCHS = 40
_USUAL_STEPS = 1000
_USUAL_RATE = 0.005


def input_count(spec: Network, width: Width) -> int:
    """At most: a column with few distinct values has fewer ramps."""
    return width.numbers * (spec.knots + 2 if spec.knots else 1) + width.indicators


def parameter_count(spec: Network, inputs: int, outputs: int) -> int:
    """Of the model as it is stored, with its networks side by side."""
    hidden = [spec.networks * width for width in spec.hidden]
    return sum((left + 1) * right for left, right in pairwise([inputs, *hidden, outputs]))


def route_for(spec: Network, widths: Sequence[int], data: TrainingData, rows: int) -> Route:
    """Folds are routed as the refit is, so that all use one program. A small sample is not."""
    final = len(data.final.train)
    if 2 * rows >= final and spec.batch_size <= rows:
        return choose_route(spec, widths, final, spec.networks * len(data.folds))
    return choose_route(spec, widths, rows, spec.networks)


def work(spec: Network, data: TrainingData, rows: int) -> costs.Work:
    inputs, outputs = _likely_inputs(data, spec), output_count(data.classes)
    route = route_for(spec, [inputs, *spec.hidden, outputs], data, rows)
    each = {
        "network.fit": 1,
        "network.early_stopping": 1 if spec.early_stopping else 0,
        "network.input": rows * inputs,
        **route.work(_likely_steps(spec, rows)),
    }
    training = {name: spec.networks * count for name, count in each.items()}
    return training | {"network.prediction": rows * parameter_count(spec, inputs, outputs)}


def batches(specs: Sequence[Network], data: TrainingData) -> list[FitBatch]:
    """Networks share no work, so each fit is a unit unless it is very short."""
    folds = range(len(data.folds))
    rows = max(len(fold.train) for fold in data.folds)
    units = []
    for index, spec in enumerate(specs):
        together = ceil(costs.seconds(_LEAST_UNIT) / costs.seconds(work(spec, data, rows)))
        units += [
            FitBatch([index], list(folds[first : first + together])) for first in folds[::together]
        ]
    return units


def _likely_steps(spec: Network, rows: int) -> float:
    if not spec.early_stopping:
        return most_steps(spec, rows)
    usual = max(_USUAL_STEPS, _USUAL_EPOCHS * ceil(rows / spec.batch_size))
    return min(most_steps(spec, rows), usual * max(1, _USUAL_RATE / spec.learning_rate))


def _likely_inputs(data: TrainingData, spec: Network) -> int:
    table, inputs = data.table, 0
    for name in table.columns:
        width = data.widths[name]
        most = input_count(spec, width)
        if spec.knots and width.numbers:
            distinct = len(np.unique(table.keys(name)[:: ceil(table.rows / _GLANCE_ROWS)]))
            most = min(most, width.indicators + (distinct if distinct > 2 else 1))
        inputs += most
    return max(1, inputs)
