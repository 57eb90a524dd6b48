"""A candidate's derived columns, fitted inside one fold: its text's, and those it asks for."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.derived.base import DerivedEncoder
from engine.data.derived.crosses import CrossEncoder
from engine.data.derived.pairs import PairEncoder
from engine.data.derived.words import MOST_TERMS, fit_words
from engine.data.encoders import column_widths
from engine.data.encoders.text import prose_columns, text_columns
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import Fold, TrainingData
from engine.search.costs import Work
from schemas.candidates import Single
from schemas.datasets import ColumnType

BLOCK_CELLS = 2**23
# Where half of the rows have a combination of their own, as with columns of thousands of ids.
CROSS_CELL_BYTES = 4
_NUMBER = Width(numbers=1, tree_inputs=1)

# An encoder, and its columns for one fold's rows.
Made = tuple[DerivedEncoder, dict[str, Floats]]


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
    return bool(_wanted(spec, data) or text_columns(data.table))


def derive(spec: Single, data: TrainingData, fold: Fold, check: CancelCheck) -> Derivation:
    """`data` holds just the spec's features."""
    if not derives(spec, data):
        return Derivation([], data)
    raw, made = _from_text(data, fold, check)
    for key, fit in _wanted(spec, raw).items():
        if (known := data.derived_cache.get((fold, key))) is None:
            encoder = fit(raw, fold.train, check=check)
            known = encoder, _fold_columns(encoder, data.table, fold)
            # The columns, and at most as much again in the encoder.
            data.derived_cache.keep((fold, key), known, 16 * data.table.rows * len(encoder.names))
        made.append(known)
    return _widened(raw, fold, made)


def derive_text(data: TrainingData, fold: Fold, check: CancelCheck) -> Derivation:
    """With only the derived columns that every candidate has."""
    if not text_columns(data.table):
        return Derivation([], data)
    raw, made = _from_text(data, fold, check)
    return _widened(raw, fold, made)


def _from_text(
    data: TrainingData, fold: Fold, check: CancelCheck
) -> tuple[TrainingData, list[Made]]:
    """The raw columns that stay, and the numbers of each text column that says something."""
    texts, made = text_columns(data.table), list[Made]()
    for name in texts if data.text_characters else ():
        key = fold.digest, "words", name
        if (known := data.derived_cache.get(key)) is None:
            found = fit_words(data, name, fold, check)
            known = [found] if found else []
            size = 8 * (data.table.rows + MOST_TERMS) * len(found[1]) if found else 0
            data.derived_cache.keep(key, known, size)
        made += known
    prose = prose_columns(data.table, fold.train)
    kept = [name for name in data.table.columns if name not in prose]
    # A family needs some column, even one that says nothing.
    return data.with_features(kept) if kept or made else data, made


def _widened(raw: TrainingData, fold: Fold, made: Sequence[Made]) -> Derivation:
    columns = {name: vector for _, vectors in made for name, vector in vectors.items()}
    categories: dict[str, ColumnType] = dict.fromkeys(text_columns(raw.table), "category")
    plain = replace(raw.table, types={**raw.table.types, **categories})
    widths = {**raw.widths, **column_widths(plain.select(categories), raw.classes)}
    table = plain.with_numbers(columns)
    widened = replace(
        raw,
        table=table,
        features=list(table.columns),
        widths=widths | dict.fromkeys(columns, _NUMBER),
        derived_width=Width(),
        folds=[fold],
    )
    return Derivation([encoder for encoder, _ in made], widened)


def work(spec: Single, data: TrainingData, rows: int) -> Work:
    """Of the columns that a spec asks for. `data` is `using` it."""
    if not (columns := data.derived_width.numbers):
        return {}
    pairs = data.derived_width.indicators
    return {
        "derived.ranked_cell": rows * len(data.features),
        "derived.cross": columns - pairs,
        "derived.cross_cell": rows * (columns - pairs),
        "derived.pair_cell": rows * pairs,
    }


def stored_bytes(spec: Single, data: TrainingData) -> float:
    """About what they add to the graph."""
    cells = work(spec, data.using(spec), len(data.final.train)).get("derived.cross_cell", 0)
    return CROSS_CELL_BYTES * cells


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
