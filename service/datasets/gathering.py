"""The pass over a file. Plain numbers are converted at once, and other cells kept as words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.datasets import ColumnType
from service.datasets.arrays import Floats, Ints, from_numpy, null_if_empty, to_numpy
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
    without_marks,
)
from service.datasets.shelf import Shelf, Shelved

_SAMPLE_ROWS = 100
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Words:
    """Row i holds `values[codes[i]]`, or is blank at -1. The values are trimmed and distinct."""

    codes: Ints
    values: pa.Array


@dataclass
class Gathered:
    """A column's cells, by the number of their batch. A batch that is absent is blank."""

    declared: ColumnType | None
    numbers: dict[int, Shelved] = field(default_factory=dict)
    words: dict[int, tuple[Shelved, Shelved]] = field(default_factory=dict)
    kinds: set[str] = field(default_factory=set)
    word_bytes: int = 0
    as_words: bool = False
    iso: bool = True
    # Once a column has had padding or a missing mark, the bare cast is not tried again.
    untidy: bool = False
    # Once a batch has had hardly a word twice, repeats are not looked for until the end.
    unique: bool = False

    @property
    def mixed(self) -> bool:
        return bool(self.numbers and self.words) or {"datetime"} < self.kinds

    def add(self, batch: int, cells: pa.Array, mark: Mark | None, shelf: Shelf) -> None:
        if cells.null_count == len(cells):
            return
        if not self.as_words and (plain := self._plain(cells, mark)):
            self.kinds.add(plain.kind)
            self.numbers[batch] = shelf.put(from_numpy(plain.values))
            return
        self.as_words = True
        if pa.types.is_dictionary(cells.type):
            self.declared = self.declared or "category"
        self.kinds.add("boolean" if cells.type == pa.bool_() else "words")
        values = _as_text(cells)
        if self.unique:
            codes = from_numpy(np.arange(len(values), dtype=np.int32))
        else:
            coded = values.dictionary_encode()
            codes, values = coded.indices, coded.dictionary
            self.unique = len(values) > max(_SAMPLE_ROWS, 0.99 * len(codes))
        self.word_bytes += values.nbytes
        self.words[batch] = shelf.put(codes), shelf.put(values)

    def text(self, batch: int, size: int) -> pa.Array:
        """A batch of a column of words, trimmed."""
        if batch not in self.words:
            return pa.nulls(size, pa.string())
        codes, values = self.words[batch]
        return _trimmed(values()).take(codes())

    def _plain(self, cells: pa.Array, mark: Mark | None) -> Plain | None:
        if cells.type != pa.string():
            plain = _native(cells)
        elif self.declared == "datetime" or "datetime" in self.kinds:
            plain = _iso(cells) if self.iso else None
        elif self.kinds:
            plain = self._numbers(cells, mark)
        else:
            # A cast that fails is slow, so the first cell says which is worth trying.
            first = (cells[0].as_py() or cells.drop_null()[0].as_py()).strip()
            if _ISO.match(first):
                plain = _iso(cells) if self.iso else None
            else:
                plain = (
                    self._numbers(cells, mark) if is_missing(first) or is_number(first) else None
                )
        if plain and self.declared and (plain.kind == "datetime") != (self.declared == "datetime"):
            return None
        return plain

    def _numbers(self, cells: pa.Array, mark: Mark | None) -> Plain | None:
        if not self.untidy and (plain := plain_numbers(cells, mark)):
            return plain
        self.untidy = True
        return plain_numbers(without_marks(cells), mark)


@dataclass(frozen=True)
class Gathering:
    """`sizes` has the rows of each batch, and `mark` the decimal mark that the first rows show."""

    columns: dict[str, Gathered]
    sizes: list[int]
    mark: Mark | None
    ignored: list[str]


def gather(source: Source, reading: Reading, shelf: Shelf) -> Gathering:
    types = reading.options.types
    columns: dict[str, Gathered] = {}
    sizes: list[int] = []
    names: Sequence[str] = []
    mark = reading.options.decimal
    training = reading.training
    pattern = reading.options.date_format or (training and training.read.date_format)
    iso = not re.match("%Y.%d", pattern or "")
    batches = _with_rows(source.batches())
    while batch := next(batches, None):
        number = len(sizes)
        mark = mark or evident_mark(
            cells.slice(0, _SAMPLE_ROWS)
            for name, cells in batch.columns.items()
            if cells.type == pa.string() and types.get(name, "number") == "number"
        )
        sizes.append(batch.rows)
        names = batch.names
        for name, cells in batch.columns.items():
            if name not in columns:
                declared = types.get(name)
                as_words = declared in ("category", "text")
                columns[name] = Gathered(declared, as_words=as_words, iso=iso)
            columns[name].add(number, cells, mark, shelf)
        reading.check_size(sum(sizes), len(columns))
        if number == 0 and source.resume and mark:
            decimals = {name for name, each in columns.items() if each.kinds == {"decimal"}}
            if decimals:
                batches = _with_rows(source.resume(batch.rows, decimals, mark))

    # Where words turn up late, the numbers before them are needed as they were written.
    again = {n: Gathered(each.declared, as_words=True) for n, each in columns.items() if each.mixed}
    if again:
        for number, batch in enumerate(_with_rows(source.batches())):
            for name in again.keys() & batch.columns.keys():
                again[name].add(number, batch.columns[name], mark, shelf)
    return Gathering(columns | again, sizes, mark, [name for name in names if name not in columns])


def _with_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (batch for batch in batches if batch.rows)


def _iso(cells: pa.Array) -> Plain | None:
    seconds = iso_dates(cells)
    return None if seconds is None else Plain(seconds, "datetime")


def _native(cells: pa.Array) -> Plain | None:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Plain(as_seconds(cells), "datetime")
    whole = pa.types.is_integer(cells.type)
    if not (whole or pa.types.is_floating(cells.type)):
        return None
    values = _doubles(cells)
    if (np.abs(values) >= (LARGEST_EXACT if whole else np.inf)).any():
        return None
    return Plain(values, "integer" if whole else "decimal")


def _doubles(cells: pa.Array) -> Floats:
    exact = cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)
    return to_numpy(exact, np.float64)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        values = _doubles(cells)
        present = ~np.isnan(values)
        known = np.where(present, values, 0)
        whole = (np.abs(known) < LARGEST_EXACT).all() and (known == np.rint(known)).all()
        cells = from_numpy(known.astype(np.int64) if whole else known, present)
    return cells if cells.type == pa.string() else cells.cast(pa.string())


def _trimmed(cells: pa.Array) -> pa.Array:
    return null_if_empty(pc.utf8_trim_whitespace(cells))


def joined_words(column: Gathered, sizes: list[int]) -> Words:
    """The batches' words in one list, in order of first appearance."""
    lists = [values() for _, values in column.words.values()]
    lengths = dict(zip(column.words, map(len, lists), strict=True))
    # Together they may hold more than 2 GB.
    joined = pa.concat_arrays([each.cast(pa.large_string()) for each in lists])
    del lists
    coded = _trimmed(joined).dictionary_encode()
    recode = to_numpy(coded.indices, np.int32, -1)
    codes = np.full(sum(sizes), -1, np.int32)
    row = word = 0
    for batch, size in enumerate(sizes):
        if batch in column.words:
            own = np.append(recode[word : word + lengths[batch]], np.int32(-1))
            codes[row : row + size] = own.take(to_numpy(column.words[batch][0](), np.int32, -1))
            word += lengths[batch]
        row += size
    return Words(codes, coded.dictionary)
