"""A text column as numbers: a linear model's scores on its TF-IDF vector, and its main topics.

Each number is a sum over the cell's terms, so the graph looks terms up and adds their weights.
The weights are whole numbers, which makes those sums the same in NumPy and in ONNX.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from onnx import TensorProto
from scipy.sparse import csr_array

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.cache import SizedCache
from engine.data.derived.base import DerivedEncoder, derived_name
from engine.data.derived.term_weights import Centred, fit_ridge, fit_topics, ridge_targets
from engine.data.encoders.text import words_width
from engine.data.shape import TEXT_TOPICS
from engine.data.table import Table
from engine.data.target_means import cross_fitting_folds
from engine.data.terms import terms
from engine.data.text_costs import MOST_FITTED_BYTES, cell_sizes
from engine.data.training_data import Fold, TrainingData
from engine.export.graph import ML, Graph, cells_of
from schemas.transforms import DerivedColumns, ModelInput, Words

# On clothes reviews, 10,000 terms were 3% worse than this many, and more gained nothing.
MOST_TERMS = 30_000
MOST_WEIGHTS = 2**20
LARGEST_WEIGHT = 9_999
ROWS_FOR_A_TOPIC = 200
BLOCK_CELLS = 2048
# What the cache spends on an entry beside its characters.
ENTRY_BYTES = 400


@dataclass(frozen=True)
class Reader:
    """Preparing a cell takes longer than all that a fold does with it, so the job keeps it."""

    characters: int
    cache: SizedCache

    def terms(self, cells: Sequence[str], check: CancelCheck) -> pa.ListArray:
        prepared = []
        for cell in cells:
            if (known := self.cache.get(cell)) is None:
                check()
                known = terms(cell, self.characters).encode()
                self.cache.keep(cell, known, len(known) + ENTRY_BYTES)
            prepared.append(known)
        return pc.split_pattern(pa.array(prepared, pa.binary()), " ")


@dataclass(frozen=True, eq=False)
class WordsEncoder(DerivedEncoder):
    column: str
    reader: Reader
    vocabulary: pa.Array
    # A row for each term: its squared IDF, then its weight in each score and each topic.
    weights: Array
    scores: int

    @property
    def names(self) -> list[str]:
        scores = [f"score {number}" for number in range(1, 1 + self.scores)]
        topics = [f"topic {number}" for number in range(1, self.weights.shape[1] - self.scores)]
        return [derived_name(f"{each} of {self.column!r}") for each in scores + topics]

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        # Every member of a blend asks for the same rows.
        key = self, tuple(table.category(self.column).cells(rows))
        if (values := self.reader.cache.get(key)) is None:
            values = self.values(table, rows, never_cancelled)
            self.reader.cache.keep(key, values, values.nbytes)
        return list(values.T)

    def values(self, table: Table, rows: Ints, check: CancelCheck) -> Floats:
        """As `transform`, with a row for each row."""
        held = table.category(self.column).take(rows)
        values = np.empty((len(held.values), len(self.names)))
        for start in range(0, len(values), BLOCK_CELLS):
            check()
            block = slice(start, start + BLOCK_CELLS)
            listed = self.reader.terms(held.values[block], check)
            values[block] = _sums(_present(listed, self.vocabulary), self.weights)
        return values[held.codes]

    def export(self) -> dict[str, Graph]:
        (prepared,) = self.model_inputs
        graph, unknown = Graph(prepared.name), len(self.vocabulary)
        positions = graph.op(
            "LabelEncoder",
            graph.split_at_spaces(graph.op("Reshape", cells_of(prepared.name), graph.ints([-1]))),
            domain=ML,
            keys_strings=self.vocabulary.to_pylist(),
            values_int64s=list(range(unknown)),
            default_int64=unknown,
        )
        weights = graph.constant(np.pad(self.weights, ((0, 1), (0, 0))), np.int16)
        each = graph.op("Gather", graph.op("Cast", weights, to=TensorProto.INT32), positions)
        sums = graph.to_double(graph.op("ReduceSum", each, graph.ints([1]), keepdims=0))
        squares, *others = (
            graph.op("Gather", sums, graph.ints(at), axis=1) for at in range(self.weights.shape[1])
        )
        length = graph.op("Sqrt", graph.op("Max", squares, graph.constant(1)))
        for name, total in zip(self.names, others, strict=True):
            graph.output(graph.op("Div", total, length), name)
        return {prepared.name: graph}

    def describe(self) -> list[DerivedColumns]:
        squares, *weights = self.weights.T.tolist()
        words = Words(
            names=self.names,
            column=self.column,
            characters=self.reader.characters,
            terms=self.vocabulary.cast(pa.string()).to_pylist(),
            squares=squares,
            weights=weights,
        )
        return [words]

    @property
    def model_inputs(self) -> list[ModelInput]:
        """Not under the column's name, so that a program which feeds it raw text fails."""
        name, characters = derived_name(f"terms of {self.column!r}"), self.reader.characters
        return [ModelInput(name=name, type="text", column=self.column, characters=characters)]


def fit_words(
    data: TrainingData, name: str, fold: Fold, check: CancelCheck
) -> tuple[WordsEncoder, dict[str, Floats]] | None:
    """The encoder and its columns for the fold's rows, or None if the text says nothing."""
    rows = _fitted_rows(data, name, fold)
    reader = Reader(data.text_characters, data.derived_cache)
    listed = reader.terms(data.table.category(name).cells(rows), check)
    most = min(MOST_TERMS, MOST_WEIGHTS // words_width(data.classes).numbers)
    if not len(vocabulary := _commonest(listed, most)):
        return None
    check()
    present = _present(listed, vocabulary)
    del listed
    weights = (data.weights[rows] / data.weights[rows].mean()).astype(np.float32)
    squares = np.square(1 + np.log((1 + len(rows)) / (1 + present.T @ weights))).round()
    x = Centred.of(_tf_idf(present, squares), weights)
    targets = ridge_targets(x, data.y[rows], weights, data.classes)
    if not (ridge := fit_ridge(x, targets, weights, cross_fitting_folds(data, rows), check)):
        return None
    topics = fit_topics(
        x, weights, min(TEXT_TOPICS, len(rows) // ROWS_FOR_A_TOPIC), data.seed, check
    )

    by_term = np.sqrt(squares)[:, None] * np.hstack([ridge.coefficients, topics])
    units = np.abs(by_term).max(axis=0).clip(min=1e-30) / LARGEST_WEIGHT
    whole = np.column_stack([squares, by_term / units]).round().astype(np.int32)
    encoder = WordsEncoder(name, reader, vocabulary, whole, targets.shape[1])

    values = np.zeros((data.table.rows, len(units)), order="F")
    values[rows] = _sums(present, whole)
    values[rows, : encoder.scores] = ridge.cross_fitted / units[: encoder.scores]
    others = np.concatenate([np.setdiff1d(fold.train, rows), fold.cv])
    values[others] = encoder.values(data.table, others, check)
    return encoder, dict(zip(encoder.names, values.T, strict=True))


def _fitted_rows(data: TrainingData, name: str, fold: Fold) -> Ints:
    """The training rows that count, or a sample of them where there is too much text."""
    rows = fold.train[data.weights[fold.train] > 0]
    size = cell_sizes(data, name)[data.table.category(name).codes[rows]].sum()
    draws = np.random.default_rng(data.seed).random(len(rows))
    return np.compress(draws * size < MOST_FITTED_BYTES, rows)


def _commonest(listed: pa.ListArray, most: int) -> pa.Array:
    """Of the terms that are in two rows or more."""
    counts = pa.Table.from_struct_array(listed.flatten().value_counts())
    repeated = counts.filter(pc.field("counts") > 1)
    ranked = repeated.sort_by([("counts", "descending"), ("values", "ascending")])
    return ranked["values"][:most].combine_chunks()


def _present(listed: pa.ListArray, vocabulary: pa.Array) -> csr_array:
    """A one where a cell has a term."""
    positions = pc.index_in(listed.flatten(), vocabulary).fill_null(-1).to_numpy()
    known = positions >= 0
    starts = np.cumulative_sum(known, dtype=np.int32, include_initial=True)[listed.offsets]
    ones = np.ones(starts[-1], np.float32)
    return csr_array((ones, positions[known], starts), (len(listed), len(vocabulary)))


def _tf_idf(present: csr_array, squares: Array) -> csr_array:
    """Each row has a length of one."""
    lengths = np.repeat(np.sqrt(present @ squares), np.diff(present.indptr))
    values = np.sqrt(squares)[present.indices] / lengths
    return csr_array((values, present.indices, present.indptr), present.shape)


def _sums(present: csr_array, weights: Array) -> Floats:
    sums = present @ weights.astype(np.float64)
    return np.asarray(sums[:, 1:] / np.sqrt(sums[:, :1].clip(min=1)))
