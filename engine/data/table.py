"""A dataset's typed columns, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.arrays import Flags, Floats, Ints
from schemas.datasets import Column, ColumnKind

# The columns are decoded about this many cells at a time, so that Arrow's copy stays small.
CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class Category:
    """Row i holds `values[codes[i]]`. The values are sorted, and a blank is ""."""

    codes: Ints
    values: Sequence[str]

    def cells(self, rows: Ints) -> list[str]:
        return [self.values[code] for code in self.codes[rows].tolist()]

    def take(self, rows: Ints) -> "Category":
        """With only the values that these rows hold, so that the other rows leave no trace."""
        codes = self.codes[rows]
        held = np.bincount(codes, minlength=len(self.values)) > 0
        if held.all():
            return Category(codes, self.values)
        return Category((held.cumsum(dtype=codes.dtype) - 1)[codes], [*compress(self.values, held)])


def blanks(column: Floats | Category) -> Flags:
    if not isinstance(column, Category):
        return np.isnan(column)
    return np.equal(column.codes, 0 if column.values[0] == "" else -1)


@dataclass(frozen=True)
class Table:
    """Each column holds strings, or else floats with NaN where a cell is missing."""

    columns: Mapping[str, Floats | Category]
    types: Mapping[str, ColumnKind]
    rows: int

    def holds_strings(self, name: str) -> bool:
        return isinstance(self.columns[name], Category)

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

    def blanks(self, name: str) -> Flags:
        return blanks(self.columns[name])

    def most_distinct(self, name: str) -> int:
        """At most how many values it holds, blanks aside. Numbers are not counted."""
        column = self.columns[name]
        return sum(map(bool, column.values)) if isinstance(column, Category) else self.rows

    def select(self, names: Iterable[str]) -> "Table":
        columns = {name: self.columns[name] for name in names}
        return Table(columns, {name: self.types[name] for name in columns}, self.rows)

    def with_numbers(self, columns: Mapping[str, Floats]) -> "Table":
        types: dict[str, ColumnKind] = dict.fromkeys(columns, "number")
        return Table({**self.columns, **columns}, {**self.types, **types}, self.rows)

    def take(self, rows: Ints) -> "Table":
        columns = {name: each.take(rows) for name, each in self.columns.items()}
        return Table(columns, self.types, len(rows))


def read_table(parquet: bytes, columns: Sequence[Column]) -> Table:
    """Decode these columns of a dataset's blob."""
    types = {column.name: column.kind for column in columns}
    rows = pq.read_metadata(pa.BufferReader(parquet)).num_rows
    return Table(read_columns(parquet, list(types)), types, rows)


def read_columns(parquet: bytes, names: list[str]) -> dict[str, Floats | Category]:
    schema = pq.read_schema(pa.BufferReader(parquet))
    strings = {field.name for field in schema if not pa.types.is_floating(field.type)}
    source = pq.ParquetFile(pa.BufferReader(parquet), read_dictionary=strings)
    decoded: dict[str, Floats | Category] = {}
    step = max(1, CHUNK_CELLS // max(1, source.metadata.num_rows))
    for start in range(0, len(names), step):
        chunk = source.read(names[start : start + step], use_threads=False)
        for name in names[start : start + step]:
            cells = chunk[name]
            decoded[name] = _category(cells) if name in strings else cells.to_numpy()
    return decoded


def _category(chunks: pa.ChunkedArray) -> Category:
    cells = chunks.combine_chunks()
    strings = cells.dictionary.to_pylist()
    if cells.null_count:
        strings.append("")
    values = sorted(set(strings))
    position = {value: code for code, value in enumerate(values)}
    recode = np.array([position[each] for each in strings], np.int32)
    return Category(recode[cells.indices.fill_null(len(strings) - 1).to_numpy()], values)
