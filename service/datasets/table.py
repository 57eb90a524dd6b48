"""From a source to typed columns. Upload, inline rows and predict all come this way."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from schemas.datasets import FEW_VALUES, ColumnType, Read
from service.datasets.arrays import Floats, Ints, from_numpy, from_strings, to_numpy
from service.datasets.formats.source import Reading, Source, no_rows
from service.datasets.gathering import Gathered, gather, joined_words
from service.datasets.meaning import Meaning, WordColumn
from service.datasets.numbers import has_fraction
from service.datasets.shelf import Shelf, Shelved

Written = Literal["integer", "decimal", "boolean"]

# One list of a column's distinct words takes several times their size to make.
LONG_TEXT_BYTES = 2**24


@dataclass(frozen=True)
class Typed:
    """A column, batch by batch: doubles with NaN for missing, or codes into `values` with -1.

    `type` is None for words that the user has not called a category or text. The pieces of
    `long_text` are its strings.
    """

    name: str
    type: ColumnType | None
    written: Written | None
    pieces: list[Shelved]
    values: Shelved | None = None
    long_text: bool = False

    def numbers(self, batch: int) -> Floats:
        return to_numpy(self.pieces[batch](), np.float64)

    def codes(self, batch: int) -> Ints:
        return to_numpy(self.pieces[batch](), np.int32)


@dataclass(frozen=True)
class Table:
    columns: list[Typed]
    sizes: list[int]
    read: Read
    ignored: list[str]


def read_table(source: Source, reading: Reading, shelf: Shelf) -> Table:
    gathering = gather(source, reading, shelf)
    sizes = gathering.sizes
    if not sizes:
        raise no_rows()
    typed: dict[str, Typed] = {}
    evident: set[str] = {gathering.mark} if gathering.mark else set()
    in_doubt: list[tuple[WordColumn, Meaning]] = []
    used: dict[str, str] = {}

    def split(cells: NDArray[Any]) -> list[Shelved]:
        spans = pairwise(accumulate(sizes, initial=0))
        return [shelf.put(from_numpy(cells[start:stop].copy())) for start, stop in spans]

    def settle(column: WordColumn, meaning: Meaning) -> None:
        way = column.choose(meaning, evident)
        if meaning.evident or meaning.doubtful.any():
            used.setdefault(meaning.type, way)
        values = meaning.readings[way]
        written: Written | None = None
        if meaning.type == "number":
            known = column.words.values.filter(from_numpy(~np.isnan(values)))
            written = "decimal" if has_fraction(known, way) else "integer"
        cells = np.append(values, np.nan)[column.words.codes]
        typed[column.name] = Typed(column.name, meaning.type, written, split(cells))

    for name, gathered in gathering.columns.items():
        if not gathered.words:
            typed[name] = _plain(name, gathered, sizes)
            continue
        if _is_long_text(name, gathered, sizes, source, reading):
            pieces: list[Shelved] = [partial(gathered.text, *each) for each in enumerate(sizes)]
            typed[name] = Typed(name, gathered.declared, None, pieces, long_text=True)
            continue
        column = WordColumn(name, joined_words(gathered, sizes), gathered.declared, source, reading)
        meaning = column.meaning()
        if meaning is None:
            written: Written | None = "boolean" if gathered.kinds == {"boolean"} else None
            codes, values = split(column.words.codes), shelf.put(column.words.values)
            typed[name] = Typed(name, gathered.declared, written, codes, values)
        elif meaning.doubtful.any():
            in_doubt.append((column, meaning))
        else:
            evident |= (
                set(meaning.readings) if meaning.evident and len(meaning.readings) == 1 else set()
            )
            settle(column, meaning)
    for column, meaning in in_doubt:
        settle(column, meaning)

    options = reading.options
    found = {
        "decimal": gathering.mark or used.get("number"),
        "date_format": options.date_format or used.get("datetime"),
        "types": options.types,
    }
    columns = [typed[name] for name in gathering.columns]
    return Table(columns, sizes, source.read.model_copy(update=found), gathering.ignored)


def _is_long_text(
    name: str, gathered: Gathered, sizes: list[int], source: Source, reading: Reading
) -> bool:
    """Many bytes of words that seldom repeat, going by the first, middle and last batches."""
    if gathered.word_bytes <= LONG_TEXT_BYTES or reading.training:
        return False
    batches = list(gathered.words)
    sample = {batches[at]: gathered.words[batches[at]] for at in (0, len(batches) // 2, -1)}
    words = joined_words(replace(gathered, words=sample), sizes)
    if len(words.values) <= max(FEW_VALUES, int(np.count_nonzero(words.codes >= 0)) // 2):
        return False
    return WordColumn(name, words, gathered.declared, source, reading).meaning() is None


def _plain(name: str, gathered: Gathered, sizes: list[int]) -> Typed:
    """A column of numbers, of dates, or of nothing at all."""

    def blank(size: int, missing: np.generic) -> Shelved:
        return lambda: from_numpy(np.full(size, missing))

    if gathered.declared in ("category", "text"):
        codes = [blank(size, np.int32(-1)) for size in sizes]
        return Typed(name, gathered.declared, None, codes, lambda: from_strings([]))
    pieces = [
        gathered.numbers.get(batch) or blank(size, np.float64(np.nan))
        for batch, size in enumerate(sizes)
    ]
    if "datetime" in (*gathered.kinds, gathered.declared):
        return Typed(name, "datetime", None, pieces)
    return Typed(name, "number", "decimal" if "decimal" in gathered.kinds else "integer", pieces)
