"""Columns of a job's stored rows, or of its dataset, in the form that the plots use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Floats
from engine.data.table import Category, blanks, read_columns

Positions = NDArray[np.intp]

MOST_DOTS = 1000


Cells = Floats | Category


def positions(cells: Category, among: Sequence[str], rows: Positions) -> Positions:
    """Where these rows' values are in `among`, or -1."""
    place = {name: at for at, name in enumerate(among)}
    return np.array([place.get(value, -1) for value in cells.values])[cells.codes[rows]]


def in_order(labels: set[str]) -> list[str]:
    """Labels that are all numbers go by value, so that 10 follows 9."""
    numeric = all(label.lstrip("-").replace(".", "", 1).isdecimal() for label in labels)
    return sorted(labels, key=lambda label: (float(label) if numeric else 0, label))


@dataclass(frozen=True)
class PredictedRows:
    part: Category
    actual: Cells
    predicted: Cells

    @classmethod
    def read(cls, parquet: bytes) -> "PredictedRows":
        part, actual, predicted = read_columns(parquet, ["part", "actual", "predicted"]).values()
        assert isinstance(part, Category)
        return cls(part, actual, predicted)

    @property
    def known(self) -> Flags:
        """False for unused rows and for sealed test rows, which no plot may show."""
        return ~blanks(self.actual)

    def rows_of(self, part: str) -> Positions:
        code = self.part.values.index(part) if part in self.part.values else -1
        return np.flatnonzero(self.known & (self.part.codes == code))


def sample(rows: Positions) -> Positions:
    """Few enough rows to draw, and the same ones every time."""
    if len(rows) <= MOST_DOTS:
        return rows
    return np.random.default_rng(0).choice(rows, MOST_DOTS, replace=False)


def describe_sample(shown: int, rows: int, kind: str) -> str:
    if shown < rows:
        return f"A sample of {shown:,} of the {rows:,} {kind}"
    return f"The {rows:,} {kind}"
