"""Raw columns as trees read them: gaps left open, dates with their phases, categories as scores.

A category becomes the mean target of its training rows, so one threshold parts the high values
from the low ones, where indicators would need a split for each value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.columns import codes, fit_columns
from engine.data.table import Category, Table
from engine.data.training_data import TrainingData, independent_blocks
from engine.families.base import CancelCheck
from schemas.transforms import CategoryColumn, FittedColumn, NumberColumn, Transforms, TreeInputs

if TYPE_CHECKING:
    from engine.export.graph import Graph

MAX_CATEGORIES = 10_000
# A category's mean is shrunk as if it had this many more rows at the overall mean.
PRIOR_ROWS = 10
# With more than two classes, the scores are this many principal components of the class shares.
COMPONENTS = 3
# Above this many categories, a row's own target shows through its category's score.
MANY_CATEGORIES = 50
SCORE_FOLDS = 5


@dataclass(frozen=True)
class Inputs:
    columns: list[FittedColumn]
    scores: dict[str, Floats]

    @property
    def width(self) -> int:
        return sum(
            1 + len(column.periods)
            if isinstance(column, NumberColumn)
            else self.scores[column.name].shape[1]
            for column in self.columns
        )

    def vectors(self, table: Table, rows: Ints) -> Iterator[Floats]:
        """The matrix, one column at a time."""
        for column in self.columns:
            yield from self.vectors_of(column, table, rows)

    def vectors_of(self, column: FittedColumn, table: Table, rows: Ints) -> list[Floats]:
        if isinstance(column, CategoryColumn):
            return list(self.scores[column.name].T[:, codes(column, table, rows)])
        values = table.numbers(column.name)[rows]
        return [values, *(values - period * np.floor(values / period) for period in column.periods)]

    def matrix(self, table: Table, rows: Ints) -> Floats:
        out = np.empty((len(rows), self.width), order="F")
        for position, vector in enumerate(self.vectors(table, rows)):
            out[:, position] = vector
        return out

    def transforms(self) -> Transforms:
        scores = {name: values.tolist() for name, values in self.scores.items()}
        return Transforms(columns=self.columns, steps=[TreeInputs(scores=scores)])

    def export(self, graph: "Graph") -> str:
        vectors = []
        for column in self.columns:
            if isinstance(column, CategoryColumn):
                positions = graph.codes(column)
                for scores in self.scores[column.name].T:
                    vectors.append(graph.op("Gather", graph.constant(scores), positions))
                continue
            vectors.append(column.name)
            for period in map(graph.constant, column.periods):
                turns = graph.op("Floor", graph.op("Div", column.name, period))
                vectors.append(graph.op("Sub", column.name, graph.op("Mul", period, turns)))
        return graph.stack(vectors)


@dataclass(frozen=True)
class Training:
    """Inputs fitted on `rows`, and those rows as the trees learn from them.

    A row's score in a column of many categories is taken from other rows alone. Trees would
    otherwise trust the score far more than new rows bear out.
    """

    inputs: Inputs
    rows: Ints
    held_out: dict[str, Floats]

    def vectors(self, table: Table) -> Iterator[Floats]:
        for column in self.inputs.columns:
            if column.name in self.held_out:
                yield from self.held_out[column.name].T
            else:
                yield from self.inputs.vectors_of(column, table, self.rows)


def fit_inputs(data: TrainingData, train: Ints, check_cancelled: CancelCheck) -> Training:
    columns: list[FittedColumn] = []
    scores, held_out = {}, {}
    y = data.y[train]
    for name in data.table.columns:
        check_cancelled()
        [column] = fit_columns(data.table.select([name]), train, MAX_CATEGORIES)
        columns.append(column)
        if isinstance(column, NumberColumn):
            continue
        positions, size = codes(column, data.table, train), len(column.categories) + 1
        means = _means(positions, size, y, data.classes)
        axes = _axes(means, np.bincount(positions, minlength=size))
        scores[name] = means @ axes
        if size > MANY_CATEGORIES:
            held_out[name] = np.empty((len(train), axes.shape[1]))
            folds = _score_folds(data, train)
            for fold in range(folds.max() + 1):
                inside = folds == fold
                others = _means(positions[~inside], size, y[~inside], data.classes) @ axes
                held_out[name][inside] = others[positions[inside]]
    return Training(Inputs(columns, scores), train, held_out)


def expected_width(data: TrainingData) -> int:
    """About how wide the matrix is, from the shapes alone."""
    table = data.table
    categories = sum(isinstance(column, Category) for column in table.columns.values())
    further_scores = min(COMPONENTS, max(1, data.classes - 1)) - 1
    dates = len(table.dates.intersection(table.columns))
    return len(table.columns) + categories * further_scores + 3 * dates


def _means(positions: Ints, size: int, y: Array, classes: int) -> Floats:
    """Each category's mean target or class shares, shrunk, less those of all the rows."""
    rows = np.bincount(positions, minlength=size)[:, None]
    sums: Array
    if classes:
        sums = np.bincount(positions * classes + y, minlength=size * classes).reshape(size, classes)
    else:
        sums = np.bincount(positions, y, size)[:, None]
    excess = sums - rows * (sums.sum(axis=0) / max(1, len(y)))
    means: Floats = excess / (rows + PRIOR_ROWS)
    return means


def _axes(means: Floats, rows: Ints) -> Floats:
    """The directions in which the categories differ most, as columns."""
    classes = means.shape[1]
    if classes <= 2:
        return np.eye(classes)[:, -1:]
    count = max(1, min(COMPONENTS, classes - 1, np.count_nonzero(rows) - 1))
    axes: Floats = np.linalg.eigh((means.T * rows) @ means).eigenvectors[:, ::-1][:, :count]
    return axes


def _score_folds(data: TrainingData, train: Ints) -> Ints:
    """Rows that belong together share a fold."""
    return independent_blocks(data.lined_up(train, data.seed), data.ordered, SCORE_FOLDS)
