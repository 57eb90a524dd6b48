"""A dataset's typed columns, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.arrays import Floats, Ints
from schemas.datasets import Column


@dataclass(frozen=True)
class Category:
    """Row i holds `values[codes[i]]`. The values are sorted, and a blank is ""."""

    codes: Ints
    values: Sequence[str]

    def take(self, rows: Ints) -> "Category":
        """With only the values that these rows hold, so that the other rows leave no trace."""
        codes = self.codes[rows]
        held = np.bincount(codes, minlength=len(self.values)) > 0
        if held.all():
            return Category(codes, self.values)
        return Category((held.cumsum(dtype=codes.dtype) - 1)[codes], [*compress(self.values, held)])


@dataclass(frozen=True)
class Table:
    """Numbers and dates are floats, with NaN where a cell is missing."""

    columns: Mapping[str, Floats | Category]
    rows: int
    dates: frozenset[str] = frozenset()

    def numbers(self, name: str) -> Floats:
        column = self.columns[name]
        assert not isinstance(column, Category)
        return column

    def category(self, name: str) -> Category:
        column = self.columns[name]
        assert isinstance(column, Category)
        return column

    def keys(self, name: str) -> Floats | Ints:
        """A number for each cell, equal where the cells are, and in their order."""
        column = self.columns[name]
        return column.codes if isinstance(column, Category) else column

    def blanks(self, name: str) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
        column = self.columns[name]
        if not isinstance(column, Category):
            return np.isnan(column)
        return np.equal(column.codes, 0 if column.values[0] == "" else -1)

    def select(self, names: Iterable[str]) -> "Table":
        return Table({name: self.columns[name] for name in names}, self.rows, self.dates)

    def take(self, rows: Ints) -> "Table":
        columns = {name: each.take(rows) for name, each in self.columns.items()}
        return Table(columns, len(rows), self.dates)


def read_table(parquet: bytes, columns: Sequence[Column]) -> Table:
    """Decode these columns of a dataset's blob."""
    names = [column.name for column in columns]
    words = [column.name for column in columns if column.type in ("category", "text")]
    source = pq.ParquetFile(pa.BufferReader(parquet), read_dictionary=words)
    decoded: dict[str, Floats | Category] = {}
    # A few columns at a time, so that Arrow's copy is never as large as the table.
    step = max(1, 2**22 // max(1, source.metadata.num_rows))
    for start in range(0, len(names), step):
        chunk = source.read(names[start : start + step], use_threads=False)
        for name in names[start : start + step]:
            cells = chunk[name].combine_chunks()
            is_words = pa.types.is_dictionary(cells.type)
            decoded[name] = _category(cells) if is_words else _view(cells, np.float64, np.nan)
    dates = frozenset(column.name for column in columns if column.type == "datetime")
    return Table(decoded, source.metadata.num_rows, dates)


def _view(cells: pa.Array, dtype: type, missing: float) -> np.ndarray:
    """Through the buffers, since `to_numpy` imports pandas where that is installed."""
    present, data = cells.buffers()[:2]
    values: np.ndarray = np.frombuffer(data, dtype, len(cells))
    if not cells.null_count:
        return values
    bits = np.unpackbits(np.frombuffer(present, np.uint8), count=len(cells), bitorder="little")
    return np.where(bits, values, missing)


def _category(cells: pa.DictionaryArray) -> Category:
    words = cells.dictionary.to_pylist() + [""] * bool(cells.null_count)
    values = sorted(set(words))
    position = {value: code for code, value in enumerate(values)}
    recode = np.array([position[word] for word in words], np.int32)
    return Category(recode[_view(cells.indices, np.int32, len(words) - 1)], values)
