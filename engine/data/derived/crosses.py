"""Crossed categories and counts.

Each combination of values in one, two or three discrete columns becomes its number of training
rows, and their mean target. A tree would need a split for each combination to find the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.derived.base import DerivedEncoder, derived_name
from engine.data.derived.levels import Discrete, export_positions, positions_in, usefulness
from engine.data.table import Table
from engine.data.target_means import cross_fitting_folds, fit_target_means
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import Cross, DerivedColumns, ModelInput

# A mean is counted in this many steps of the target's range.
STEPS_OF_A_MEAN = 1e6


@dataclass(frozen=True)
class Combination:
    columns: Sequence[Discrete]
    # Those of the training rows, sorted.
    keys: Ints
    # A row for each key, and a last one for any other: the count, then the target's scores.
    values: Floats
    # The same for each training row, from the other rows alone.
    cross_fitted: Floats

    @property
    def title(self) -> str:
        return " × ".join(repr(column.levels.column) for column in self.columns)

    @property
    def names(self) -> list[str]:
        means = (f"mean {number}" for number in range(1, self.values.shape[1]))
        return [derived_name(f"{what} of {self.title}") for what in ("count", *means)]

    def export(self) -> Graph:
        graph = Graph(self.title)
        keys = self.columns[0].value_name
        for column in self.columns[1:]:
            keys = graph.op(
                "Add", graph.op("Mul", keys, graph.ints(column.size)), column.value_name
            )
        positions = export_positions(graph, self.keys, keys)
        for name, values in zip(self.names, self.values.T, strict=True):
            graph.output(
                graph.to_double(graph.op("Gather", graph.constant(values, np.float32), positions)),
                name,
            )
        return graph


@dataclass(frozen=True)
class CrossEncoder(DerivedEncoder):
    combinations: Sequence[Combination]

    @classmethod
    def fit(
        cls, data: TrainingData, train: Ints, crossed: int, counts: bool, check: CancelCheck
    ) -> "CrossEncoder":
        """Pairs and triples of the `crossed` most useful columns, and with `counts` each alone."""
        table = data.table
        found = {name: each for name in table.columns if (each := Discrete.fit(data, name, train))}
        codes = {name: column.codes(table, train) for name, column in found.items()}
        ranked = sorted(found, key=lambda name: -usefulness(data, train, codes[name]))
        # In the table's order, so that a combination has one name however it was reached.
        useful = sorted(ranked[:crossed], key=list(found).index)
        wanted = [*combinations(useful, 2), *combinations(useful, 3)]
        singles = [(name,) for name in found] if counts else []
        folds, made = cross_fitting_folds(data, train), []
        for names in [*singles, *wanted]:
            check()
            columns = [found[name] for name in names]
            keys = _keys(columns, [codes[name] for name in names])
            made.append(_combination(data, train, folds, columns, keys))
        return cls(made)

    @property
    def names(self) -> list[str]:
        return [name for each in self.combinations for name in each.names]

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        codes = {name: column.codes(table, rows) for name, column in self._columns().items()}
        vectors: list[Floats] = []
        for each in self.combinations:
            keys = _keys(each.columns, [codes[column.levels.column] for column in each.columns])
            vectors += list(each.values.T[:, positions_in(each.keys, keys)])
        return vectors

    def cross_fitted(self) -> list[Floats]:
        return [vector for each in self.combinations for vector in each.cross_fitted.T]

    def export(self) -> dict[str, Graph]:
        codes = {column.value_name: column.export() for column in self._columns().values()}
        return codes | {each.title: each.export() for each in self.combinations}

    def describe(self) -> list[DerivedColumns]:
        crosses = [
            Cross(
                names=each.names,
                columns=[column.levels.column for column in each.columns],
                keys=each.keys.tolist(),
                values=each.values.T.astype(np.int64).tolist(),
            )
            for each in self.combinations
        ]
        return [*(column.levels for column in self._columns().values()), *crosses]

    @property
    def model_inputs(self) -> list[ModelInput]:
        """It knows rare values that a family pools, and `predict` must match their spellings."""
        categories = (each for each in self._columns().values() if each.levels.numbers is None)
        return [each.as_category().model_input for each in categories]

    def _columns(self) -> dict[str, Discrete]:
        return {
            column.levels.column: column for each in self.combinations for column in each.columns
        }


def _keys(columns: Sequence[Discrete], codes: Sequence[Ints]) -> Ints:
    return np.asarray(np.ravel_multi_index(codes, [column.size for column in columns]), np.int64)


def _combination(
    data: TrainingData, train: Ints, folds: Ints, columns: Sequence[Discrete], keys: Ints
) -> Combination:
    known, positions, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = fit_target_means(data, train, positions, len(known) + 1, folds)
    # As whole numbers they are exact in single precision, and short in JSON.
    unit = (np.ptp(data.y[train]) or 1.0) / STEPS_OF_A_MEAN
    scores = (means.scores / unit).round()
    values = np.column_stack([np.append(counts, 0), scores])
    if means.cross_fitted is None:
        # Among few values a count names its value, so it must be the same for every row.
        return Combination(columns, known, values, values[positions])
    # A new row is not among the rows that it counts, so a training row leaves itself out too.
    on_train = np.column_stack([counts[positions] - 1, means.cross_fitted / unit])
    return Combination(columns, known, values, on_train)
