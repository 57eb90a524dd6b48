"""What a fit will cost, and how a grid is cut into units."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from engine.data.shape import Width, output_count
from engine.data.training_data import TrainingData
from engine.families.base import Batch
from engine.families.polynomial import costs
from engine.families.polynomial.terms import SPARSE_COST
from schemas.candidates import Polynomial

# A unit has its own overhead, and may make one more worker decode the table.
LEAST_UNIT_SECONDS = 0.04
DECODE_SECONDS_PER_CELL = 2e-8
MOST_UNITS = 10
LEAST_KEPT_SECONDS = 0.01


def term_count(spec: Polynomial, width: Width) -> int:
    """Powers and hinges of the numbers, then each indicator once."""
    powers = comb(width.numbers + spec.degree, spec.degree) - 1
    return powers + width.numbers * spec.knots + width.indicators


@dataclass(frozen=True)
class _Shape:
    width: int
    cells: int
    columns: int


def _shape(spec: Polynomial, data: TrainingData) -> _Shape:
    raw = data.shape(0)
    width = 1 + term_count(spec, raw.width)
    saved = max(0, raw.width.one_hot - SPARSE_COST * (raw.width.one_hot_groups + 1))
    return _Shape(width, width - saved, raw.columns)


def seconds(spec: Polynomial, data: TrainingData, rows: int) -> float:
    shape = _shape(spec, data)
    width, cells = shape.width, shape.cells
    preparing = 2e-4 + shape.columns * (4e-5 + rows * 6e-9) + 2 * costs.expansion(rows, cells)
    side = min(rows, width)
    gram = costs.gram(rows, cells, width) if rows > width else costs.gram(width, rows, rows)
    if not data.classes:
        return preparing + gram + min(costs.eigen(side), 3e-3 + 3 * costs.cholesky(side))
    outputs = output_count(data.classes)
    passes = 12 if outputs == 1 else min(60, 14 + 2 * outputs)
    steps = passes * costs.logistic_step(rows, cells, outputs)
    hessians = 3 * outputs * (gram + costs.cholesky(side))
    return preparing + (steps + min(hessians, 10 * steps)) / (2 if rows * width > 2**17 else 1)


def refits_with_folds(spec: Polynomial, data: TrainingData) -> bool:
    """Whether the winner's refit should add up what scoring all the folds has summed."""
    rows, shape = len(data.final.train), _shape(spec, data)
    return (
        not data.classes
        and not spec.knots
        and len(data.folds) > 1
        and all(len(fold.train) + len(fold.cv) == rows for fold in data.folds)
        and costs.gram(rows, shape.cells, shape.width) > LEAST_KEPT_SECONDS
        and costs.sharing_pays(shape.width, shape.cells, rows)
    )


def batches(specs: Sequence[Polynomial], data: TrainingData) -> list[Batch]:
    """Specs that share work stay together. What is too small for a unit joins the other scraps."""
    sharing: dict[tuple[int, bool, int], list[int]] = {}
    for index, spec in enumerate(specs):
        key = spec.knots, spec.standardize_first, spec.degree if data.classes else 0
        sharing.setdefault(key, []).append(index)
    table, folds = data.table, np.arange(len(data.folds))
    least = LEAST_UNIT_SECONDS + DECODE_SECONDS_PER_CELL * table.rows * len(table.columns) / 2
    units, scraps, scrap_seconds = [], [], 0.0
    for indices in sharing.values():
        common, each = _grid_seconds([specs[index] for index in indices], data)
        if common + each * len(folds) < least:
            scraps += indices
            scrap_seconds += common + each * len(folds)
            if scrap_seconds >= least:
                units.append(Batch(sorted(scraps), folds.tolist()))
                scraps, scrap_seconds = [], 0.0
            continue
        # Every further unit repeats the common work.
        parts = int(each * len(folds) / (least + common))
        parts = min(max(1, parts), len(folds), 2 if common else MOST_UNITS)
        units += [Batch(indices, part.tolist()) for part in np.array_split(folds, parts)]
    return [*units, Batch(sorted(scraps), folds.tolist())] if scraps else units


def _grid_seconds(specs: Sequence[Polynomial], data: TrainingData) -> tuple[float, float]:
    """The work that the folds have in common, and each fold's own."""
    top, fold = max(specs, key=lambda spec: spec.degree), data.folds[-1]
    shape, rows = _shape(top, data), len(fold.train)
    first = seconds(top, data, rows)
    scoring = len(specs) * (8e-5 + len(fold.cv) * (1e-8 + shape.cells * 3e-11))
    if data.classes:
        return 0.0, first * (1 + min(len(specs) - 1, 30) / 12) + 3 * scoring
    solving = min(costs.eigen(min(rows, shape.width)), len(specs) * costs.cholesky(shape.width))
    if top.knots or not costs.sharing_pays(shape.width, shape.cells, rows):
        return 0.0, first + solving + scoring
    summing = costs.expansion(rows, shape.cells) + costs.gram(rows, shape.cells, shape.width)
    # Once for all folds, and again for the refit if they are split.
    return 2 * summing, first - summing + solving + scoring
