"""The derived columns that a candidate asks for, chosen and fitted inside one fold."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.derived.base import DerivedEncoder
from engine.data.derived.crosses import CrossEncoder
from engine.data.derived.pairs import PairEncoder
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import Fold, TrainingData
from schemas.candidates import Single

BLOCK_CELLS = 2**23
_NUMBER = Width(numbers=1, tree_inputs=1)


@dataclass(frozen=True)
class Derivation:
    encoders: Sequence[DerivedEncoder]
    # What a family fits on: the fold's rows hold the derived columns, cross-fitted for training.
    data: TrainingData

    def predict(self, predict: Callable[[Table, Ints], Floats], table: Table, rows: Ints) -> Floats:
        """For raw rows, with a model that was fitted on `data`."""
        if not self.encoders:
            return predict(table, rows)
        blocks = np.array_split(rows, 1 + len(rows) * len(self.data.table.columns) // BLOCK_CELLS)
        tables = (self._applied(table, block) for block in blocks)
        return np.concatenate([predict(each, np.arange(each.rows)) for each in tables])

    def _applied(self, table: Table, rows: Ints) -> Table:
        columns = {
            name: vector
            for encoder in self.encoders
            for name, vector in zip(encoder.names, encoder.transform(table, rows), strict=True)
        }
        raw = table.select(name for name in self.data.table.columns if name not in columns)
        return raw.take(rows).with_numbers(columns)


def derives(spec: Single, data: TrainingData) -> bool:
    return bool(_wanted(spec, data))


def derive(spec: Single, data: TrainingData, fold: Fold, check: CancelCheck) -> Derivation:
    """`data` holds just the spec's features."""
    encoders: list[DerivedEncoder] = []
    columns: dict[str, Floats] = {}
    for key, fit in _wanted(spec, data).items():
        if (known := data.derived_cache.get((fold, key))) is None:
            encoder = fit(data, fold.train, check=check)
            known = encoder, _fold_columns(encoder, data.table, fold)
            data.derived_cache.keep((fold, key), known, 8 * data.table.rows * len(encoder.names))
        encoders.append(known[0])
        columns |= known[1]
    if not encoders:
        return Derivation([], data)
    table, widths = data.table.with_numbers(columns), dict.fromkeys(columns, _NUMBER)
    widened = replace(
        data, table=table, widths={**data.widths, **widths}, derived_width=Width(), folds=[fold]
    )
    return Derivation(encoders, widened)


def _wanted(spec: Single, data: TrainingData) -> dict[Hashable, Callable[..., DerivedEncoder]]:
    """How to fit each encoder, under a key that says all that it depends on but the fold."""
    wanted: dict[Hashable, Callable[..., DerivedEncoder]] = {}
    features, crossed, paired = tuple(data.features), spec.crossed_columns, spec.paired_columns
    if crossed or spec.counts:
        fit = partial(CrossEncoder.fit, crossed=crossed, counts=spec.counts)
        wanted["crosses", crossed, spec.counts, features] = fit
    if paired:
        wanted["pairs", paired, features] = partial(PairEncoder.fit, paired=paired)
    return wanted


def _fold_columns(encoder: DerivedEncoder, table: Table, fold: Fold) -> dict[str, Floats]:
    """Rows outside the fold are left at zero."""
    on_train = encoder.cross_fitted() or encoder.transform(table, fold.train)
    on_cv = encoder.transform(table, fold.cv)
    columns = {name: np.zeros(table.rows) for name in encoder.names}
    for column, train, cv in zip(columns.values(), on_train, on_cv, strict=True):
        column[fold.train], column[fold.cv] = train, cv
    return columns
