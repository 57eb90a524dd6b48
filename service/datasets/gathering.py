"""The pass over a file. Plain numbers are converted at once, and other cells kept as strings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Ints
from schemas.datasets import Column, ColumnType, Written, missing_texts
from service.datasets.dates import as_seconds, iso_dates
from service.datasets.formats.source import Batch, Reading, Source
from service.datasets.numbers import (
    LARGEST_EXACT,
    Mark,
    Plain,
    evident_mark,
    is_missing,
    is_number,
    plain_numbers,
    without_markers,
)
from service.datasets.rules import SECONDS
from service.datasets.spill import Fetch, SpillBuffer
from service.datasets.strings import trimmed

_SAMPLE_ROWS = 100
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Strings:
    """Row i holds `values[codes[i]]`, or is blank at -1. The values are trimmed and distinct."""

    codes: Ints
    values: pa.Array

    def counts(self) -> Ints:
        """The rows that hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


@dataclass
class Gathered:
    """A column's cells, by the number of their batch. A batch that is absent is blank."""

    declared: ColumnType | None
    numbers: dict[int, Fetch] = field(default_factory=dict)
    strings: dict[int, tuple[Fetch, Fetch]] = field(default_factory=dict)
    kinds: set[str] = field(default_factory=set)
    string_bytes: int = 0
    as_strings: bool = False
    iso: bool = True
    # Once a column has had padding or a missing marker, the bare cast is not tried again.
    untidy: bool = False
    # The cells that the form field `missing` lists.
    blanks: Sequence[str] = ()
    trained: Column | None = None

    @property
    def written(self) -> Written | None:
        """Of strings that the format held as booleans, or as a category of integers."""
        if self.kinds == {"code"}:
            return "integer"
        return "boolean" if self.kinds == {"boolean"} else None

    @property
    def mixed(self) -> bool:
        dates_and_more = "datetime" in self.kinds and len(self.kinds) > 1
        return dates_and_more or bool(self.numbers and self.strings)

    def add(self, batch: int, cells: pa.Array, mark: Mark | None, spill: SpillBuffer) -> None:
        # Listed numbers are matched by value later, which is quicker.
        if cells.type == pa.string() and not all(map(is_number, self.blanks)):
            cells = self._without_blanks(cells)
        if cells.null_count == len(cells):
            return
        if not self.as_strings and (plain := self._plain(cells, mark)):
            self.kinds.add(plain.kind)
            self.numbers[batch] = spill.put(pa.array(plain.values))
            return
        self.as_strings = True
        kind = "boolean" if cells.type == pa.bool_() else "string"
        if pa.types.is_dictionary(cells.type):
            self.declared = self.declared or "category"
            kind = "code" if pa.types.is_integer(cells.type.value_type) else kind
        self.kinds.add(kind)
        coded = self._without_blanks(_as_text(cells)).dictionary_encode()
        self.string_bytes += coded.dictionary.nbytes
        self.strings[batch] = spill.put(coded.indices), spill.put(coded.dictionary)

    def text(self, batch: int, size: int) -> pa.Array:
        """A batch of a column of strings, trimmed."""
        if batch not in self.strings:
            return pa.nulls(size, pa.string())
        codes, values = self.strings[batch]
        return trimmed(values()).take(codes())

    def _without_blanks(self, cells: pa.Array) -> pa.Array:
        if not self.blanks:
            return cells
        listed = pc.is_in(trimmed(cells), value_set=pa.array(self.blanks, pa.string()))
        return pc.if_else(listed, None, cells)

    def _plain(self, cells: pa.Array, mark: Mark | None) -> Plain | None:
        plain = self._parsed(cells, mark) if cells.type == pa.string() else _native(cells)
        if plain is None:
            return None
        if plain.kind == "duration" and self.trained and self.trained.unit not in (None, SECONDS):
            return None
        found = "datetime" if plain.kind == "datetime" else "number"
        return plain if self.declared in (None, found) else None

    def _parsed(self, cells: pa.Array, mark: Mark | None) -> Plain | None:
        if self.declared == "datetime" or "datetime" in self.kinds:
            return self._dates(cells)
        if self.kinds:
            return self._numbers(cells, mark)
        # A cast that fails is slow, so the first cell says which is worth trying.
        first = cells.drop_null()[0].as_py().strip()
        if _ISO.match(first):
            return self._dates(cells)
        return self._numbers(cells, mark) if is_missing(first) or is_number(first) else None

    def _dates(self, cells: pa.Array) -> Plain | None:
        seconds = iso_dates(cells) if self.iso else None
        return None if seconds is None else Plain(seconds, "datetime")

    def _numbers(self, cells: pa.Array, mark: Mark | None) -> Plain | None:
        if not self.untidy and (plain := plain_numbers(cells, mark)):
            return plain
        self.untidy = True
        return plain_numbers(without_markers(cells), mark)


@dataclass(frozen=True)
class Gathering:
    """`sizes` has the rows of each batch, and `mark` the decimal mark that the first rows show."""

    columns: dict[str, Gathered]
    sizes: list[int]
    mark: Mark | None
    ignored: list[str]


def gather(source: Source, reading: Reading, spill: SpillBuffer) -> Gathering:
    types = reading.options.types
    columns: dict[str, Gathered] = {}
    sizes: list[int] = []
    names: Sequence[str] = []
    mark = reading.options.decimal
    iso = not re.match("%Y.%d", reading.date_format or "")
    for number, batch in enumerate(_with_rows(source.batches())):
        mark = mark or evident_mark(
            cells.slice(0, _SAMPLE_ROWS)
            for name, cells in batch.columns.items()
            if cells.type == pa.string() and types.get(name, "number") == "number"
        )
        sizes.append(batch.rows)
        names = batch.names
        for name, cells in batch.columns.items():
            if name not in columns:
                declared, trained = types.get(name), reading.trained(name)
                # A bare 8 is no time of day, and must not pass for eight seconds after midnight.
                holds_times = trained is not None and trained.clock == "time_of_day"
                columns[name] = Gathered(
                    declared,
                    as_strings=declared in ("category", "text") or holds_times,
                    iso=iso,
                    blanks=missing_texts(reading.missing(name)),
                    trained=trained,
                )
            columns[name].add(number, cells, mark, spill)
        reading.check_size(sum(sizes), len(columns))

    # Where strings turn up late, the numbers before them are needed as they were written.
    mixed = [name for name, column in columns.items() if column.mixed]
    again = {
        name: Gathered(columns[name].declared, as_strings=True, blanks=columns[name].blanks)
        for name in mixed
    }
    if again:
        for number, batch in enumerate(_with_rows(source.batches())):
            for name in again.keys() & batch.columns.keys():
                again[name].add(number, batch.columns[name], mark, spill)
    return Gathering(columns | again, sizes, mark, [name for name in names if name not in columns])


def _with_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (batch for batch in batches if batch.rows)


def _native(cells: pa.Array) -> Plain | None:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Plain(as_seconds(cells), "datetime")
    if pa.types.is_duration(cells.type):
        ticks = np.asarray(cells.view(pa.int64()), np.float64)
        return Plain(ticks / _TICKS_A_SECOND[cells.type.unit], "duration")
    whole = pa.types.is_integer(cells.type)
    if not (whole or pa.types.is_floating(cells.type)):
        return None
    values = np.asarray(cells, np.float64)
    if (np.abs(values) >= (LARGEST_EXACT if whole else np.inf)).any():
        return None
    return Plain(values, "integer" if whole else "decimal")


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_duration(cells.type) and (seconds := _native(cells)):
        return pc.binary_join_element_wise(_as_text(pa.array(seconds.values)), SECONDS, " ")
    if pa.types.is_floating(cells.type):
        values = np.asarray(cells, np.float64)
        blank = np.isnan(values)
        known = np.where(blank, 0, values)
        whole = (np.abs(known) < LARGEST_EXACT).all() and (known == np.rint(known)).all()
        cells = pa.array(known.astype(np.int64) if whole else known, mask=blank)
    return cells.cast(pa.string())


def joined_strings(column: Gathered, sizes: list[int]) -> Strings:
    """The batches' strings in one list, in order of first appearance."""
    lists = [values() for _, values in column.strings.values()]
    lengths = dict(zip(column.strings, map(len, lists), strict=True))
    # Together they may hold more than 2 GB.
    joined = pa.concat_arrays([each.cast(pa.large_string()) for each in lists])
    del lists
    coded = trimmed(joined).dictionary_encode()
    codes = np.full(sum(sizes), -1, np.int32)
    row = start = 0
    for batch, size in enumerate(sizes):
        if batch in column.strings:
            own_codes, _ = column.strings[batch]
            recoded = coded.indices.slice(start, lengths[batch]).take(own_codes())
            codes[row : row + size] = recoded.fill_null(-1)
            start += lengths[batch]
        row += size
    return Strings(codes, coded.dictionary)
