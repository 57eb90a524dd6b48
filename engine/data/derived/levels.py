"""A column's values as small whole numbers, and how much those say about the target."""

from dataclasses import dataclass

import numpy as np
from onnx import numpy_helper

from engine.arrays import Floats, Ints
from engine.data.derived.base import derived_name
from engine.data.encoders.category import CategoryEncoder
from engine.data.encoders.number import weighted_median
from engine.data.spellings import usual_spellings
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import ML, Graph
from schemas.transforms import CategoryColumn, Levels

# A column of numbers is discrete if its values have this many rows on average. That takes in
# amounts that are mostly zero, which 8 left out, at a cost of 4% on two tables of TabArena.
ROWS_FOR_A_VALUE = 3
# So that the key of three columns fits in 63 bits.
MOST_LEVELS = 2**20
# A quantity's usefulness is judged on this many bins.
BINS = 16


@dataclass(frozen=True)
class Discrete:
    """A row's code is its value's position among the levels, or their number for any other."""

    levels: Levels

    @classmethod
    def fit(cls, data: TrainingData, name: str, train: Ints) -> "Discrete | None":
        """None for a column whose values hardly repeat."""
        table = data.table
        has_blanks = table.blanks(name)[train].any()
        if table.holds_strings(name):
            strings = list(usual_spellings(table.category(name), train))[:MOST_LEVELS]
            encoder = cls(Levels(column=name, strings=strings)).as_category()
            typical = None if has_blanks else encoder.typical_value(data, train)
            return cls(Levels(column=name, strings=strings, fill=typical))
        cells = table.numbers(name)[train]
        values = np.unique(cells[~np.isnan(cells)])
        if not 0 < len(values) <= min(len(train) / ROWS_FOR_A_VALUE, MOST_LEVELS):
            return None
        median = None if has_blanks else weighted_median(cells, data.weights[train])
        return cls(Levels(column=name, numbers=values.tolist(), fill=median))

    @property
    def size(self) -> int:
        return len(self.levels.strings or self.levels.numbers or ()) + 1

    @property
    def value_name(self) -> str:
        return derived_name(f"code of {self.levels.column!r}")

    def codes(self, table: Table, rows: Ints) -> Ints:
        if self.levels.numbers is None:
            return self.as_category().codes(table, rows)
        cells = table.numbers(self.levels.column)[rows]
        cells[np.isnan(cells)] = self._number_fill
        return positions_in(np.array(self.levels.numbers), cells)

    def export(self) -> Graph:
        graph = Graph(self.value_name)
        if self.levels.numbers is None:
            codes = self.as_category().export_codes(graph)
        else:
            cells = graph.filled(self.levels.column, self._number_fill)
            codes = export_positions(graph, np.array(self.levels.numbers), cells)
        graph.output(codes, self.value_name)
        return graph

    @property
    def _number_fill(self) -> float:
        return np.nan if self.levels.fill is None else float(self.levels.fill)

    def as_category(self) -> CategoryEncoder:
        name, strings = self.levels.column, self.levels.strings or []
        fill = None if self.levels.fill is None else str(self.levels.fill)
        return CategoryEncoder(CategoryColumn(name=name, categories=strings, other=True, fill=fill))


def positions_in(known: Floats | Ints, values: Floats | Ints) -> Ints:
    """Each value's position in the sorted `known`, or their number if it is not there."""
    nearest = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[nearest] == values, nearest, len(known))


def export_positions(graph: Graph, known: Floats | Ints, values: str) -> str:
    """As `positions_in`."""
    # Lists of whole numbers are stored in as few bytes as each needs.
    whole = np.issubdtype(known.dtype, np.integer)
    keys = (
        {"keys_int64s": known.tolist()}
        if whole
        else {"keys_tensor": numpy_helper.from_array(known)}
    )
    positions = list(range(len(known)))
    return graph.op(
        "LabelEncoder", values, domain=ML, **keys, values_int64s=positions, default_int64=len(known)
    )


def binned(values: Floats) -> Ints:
    """By quantile, with missing values in the last bin."""
    known = values[~np.isnan(values)]
    edges = np.quantile(known, np.arange(1, BINS) / BINS) if len(known) else known
    return np.searchsorted(edges, values)


def usefulness(data: TrainingData, train: Ints, codes: Ints) -> float:
    """The target's variance between these rows' codes, less what chance would put there."""
    y, weights = data.y[train], data.weights[train]
    totals = np.bincount(codes, weights)
    if data.classes:
        sums = np.bincount(codes * data.classes + y, weights, len(totals) * data.classes)
        shares = np.bincount(y, weights, data.classes) / weights.sum()
        excess = sums.reshape(-1, data.classes) - totals[:, None] * shares
        variance = 1 - shares @ shares
    else:
        centred = (y - np.average(y, weights=weights)) / (np.ptp(y) or 1.0)
        excess = np.bincount(codes, weights * centred)[:, None]
        variance = np.average(np.square(centred), weights=weights)
    held = totals > 0
    between = (np.square(excess[held]).sum(axis=1) / totals[held]).sum() / weights.mean()
    return float(between - (np.count_nonzero(held) - 1) * variance)
