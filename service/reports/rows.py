"""Columns of a job's stored rows, or of its dataset, in the form that the plots use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from engine.arrays import Flags, Floats

Positions = NDArray[np.intp]

MOST_DOTS = 1000


@dataclass(frozen=True)
class Words:
    """Row i holds `names[codes[i]]`. The last name is "", for a blank cell."""

    codes: NDArray[np.int32]
    names: Sequence[str]

    def positions(self, among: Sequence[str], rows: Positions) -> Positions:
        """Where these rows' words are in `among`, or -1."""
        place = {name: at for at, name in enumerate(among)}
        return np.array([place.get(name, -1) for name in self.names])[self.codes[rows]]

    def used(self, rows: Positions) -> set[str]:
        return {self.names[code] for code in np.flatnonzero(np.bincount(self.codes[rows])).tolist()}


Cells = Floats | Words


def read_cells(parquet: bytes, names: Sequence[str]) -> list[Cells]:
    source = pq.ParquetFile(pa.BufferReader(parquet))
    words = [name for name in names if source.schema_arrow.field(name).type != pa.float64()]
    source = pq.ParquetFile(pa.BufferReader(parquet), read_dictionary=words)
    table = source.read(list(names))
    return [_decode(table[name].combine_chunks()) for name in names]


def _decode(cells: pa.Array) -> Cells:
    if not pa.types.is_dictionary(cells.type):
        return np.asarray(cells, np.float64)
    names = cells.dictionary.to_pylist()
    return Words(cells.indices.fill_null(len(names)).to_numpy(), [*names, ""])


def in_order(labels: set[str]) -> list[str]:
    """Labels that are all numbers go by value, so that 10 follows 9."""
    numeric = all(label.lstrip("-").replace(".", "", 1).isdecimal() for label in labels)
    return sorted(labels, key=lambda label: (float(label) if numeric else 0, label))


@dataclass(frozen=True)
class Predictions:
    part: Words
    actual: Cells
    predicted: Cells

    @classmethod
    def read(cls, parquet: bytes) -> "Predictions":
        part, actual, predicted = read_cells(parquet, ["part", "actual", "predicted"])
        assert isinstance(part, Words)
        return cls(part, actual, predicted)

    @property
    def known(self) -> Flags:
        """False for unused rows and for sealed test rows, which no plot may show."""
        if isinstance(self.actual, Words):
            return np.not_equal(self.actual.codes, len(self.actual.names) - 1)
        return ~np.isnan(self.actual)

    def rows_of(self, part: str) -> Positions:
        code = self.part.names.index(part) if part in self.part.names else -1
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
