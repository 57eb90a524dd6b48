"""From a source to typed columns. Upload, inline rows and predict all come this way."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.datasets import FEW_VALUES, MOST_CODES, Read, Written
from service.datasets.codes import as_category
from service.datasets.formats.source import Reading, Source, no_rows
from service.datasets.gathering import Gathered, gather, joined_strings
from service.datasets.markers import blanked, stated_numbers, without_markers
from service.datasets.meaning import Meaning, StringColumn
from service.datasets.numbers import has_fraction
from service.datasets.rules import SECONDS
from service.datasets.spill import Fetch, SpillBuffer
from service.datasets.strings import matches
from service.datasets.typed import Typed, in_batches

# One list of a column's distinct strings takes several times their size to make.
LONG_TEXT_BYTES = 2**24


@dataclass(frozen=True)
class TypedTable:
    columns: list[Typed]
    sizes: list[int]
    read: Read
    ignored: list[str]


def read_table(source: Source, reading: Reading, spill: SpillBuffer) -> TypedTable:
    gathering = gather(source, reading, spill)
    sizes = gathering.sizes
    if not sizes:
        raise no_rows()
    typed: dict[str, Typed] = {}
    evident: set[str] = {gathering.mark} if gathering.mark else set()
    in_doubt: list[tuple[StringColumn, Meaning]] = []
    used: dict[str, str] = {}

    def settle(column: StringColumn, meaning: Meaning) -> None:
        notation = column.choose(meaning, evident)
        if meaning.evident or meaning.doubtful.any():
            used.setdefault(meaning.rule.type, notation)
        values = meaning.readings[notation]
        written: Written | None = None
        if meaning.rule.type == "number":
            known = column.strings.values.filter(~np.isnan(values))
            fraction = (
                has_fraction(known, notation) if meaning.rule.option else (values % 1 > 0).any()
            )
            written = "decimal" if fraction else "integer"
        cells = np.append(values, np.nan)[column.strings.codes]
        pieces = in_batches(cells, sizes, spill)
        typed[column.name] = Typed(
            column.name, meaning.rule.type, written, pieces, unit=meaning.unit, clock=meaning.clock
        )

    for name, gathered in gathering.columns.items():
        if not gathered.strings:
            typed[name] = _plain(name, gathered, sizes)
            continue
        if _is_long_text(name, gathered, sizes, source, reading):
            pieces: list[Fetch] = [partial(gathered.text, *each) for each in enumerate(sizes)]
            typed[name] = Typed(name, gathered.declared, None, pieces, long_text=True)
            continue
        strings = joined_strings(gathered, sizes)
        column = StringColumn(name, strings, gathered.declared, source, reading)
        meaning = column.meaning()
        if meaning is None:
            codes = in_batches(strings.codes, sizes, spill)
            values = spill.put(_unquoted(strings.values))
            typed[name] = Typed(name, gathered.declared, gathered.written, codes, values)
        elif meaning.doubtful.any():
            in_doubt.append((column, meaning))
        else:
            if meaning.evident and len(meaning.readings) == 1:
                evident.update(meaning.readings)
            settle(column, meaning)
    for column, meaning in in_doubt:
        settle(column, meaning)

    options = reading.options
    found = {
        "decimal": gathering.mark or used.get("number"),
        "date_format": options.date_format or used.get("datetime"),
        "types": options.types,
        "missing": options.missing,
    }
    columns = []
    for name in gathering.columns:
        stated = stated_numbers(reading.missing(name), typed[name], gathering.mark or ".")
        columns.append(blanked(typed[name], stated, spill))
    return TypedTable(columns, sizes, source.read.model_copy(update=found), gathering.ignored)


def with_codes_and_markers(table: TypedTable, reading: Reading, spill: SpillBuffer) -> TypedTable:
    """What only a whole training table can show. New rows follow what it showed."""
    declared = reading.options.types
    columns = [
        column if column.name in declared else as_category(column, table.sizes, spill)
        for column in table.columns
    ]
    return replace(table, columns=without_markers(columns, reading.options, spill))


def _unquoted(values: pa.Array) -> pa.Array:
    """A few whole numbers kept their single quotes so far, to be typed as codes."""
    if len(values) <= MOST_CODES and matches(values, r"^'-?\d+'$").all():
        return pc.utf8_trim(values, "'")
    return values


def _is_long_text(
    name: str, gathered: Gathered, sizes: list[int], source: Source, reading: Reading
) -> bool:
    """Many bytes of strings that seldom repeat, going by the first, middle and last batches."""
    if gathered.string_bytes <= LONG_TEXT_BYTES or reading.training:
        return False
    batches = list(gathered.strings)
    sample = {batches[at]: gathered.strings[batches[at]] for at in (0, len(batches) // 2, -1)}
    strings = joined_strings(replace(gathered, strings=sample), sizes)
    if len(strings.values) <= max(FEW_VALUES, int(np.count_nonzero(strings.codes >= 0)) // 2):
        return False
    return StringColumn(name, strings, gathered.declared, source, reading).meaning() is None


def _plain(name: str, gathered: Gathered, sizes: list[int]) -> Typed:
    """A column of numbers, of dates, or of nothing at all."""

    def blank(size: int, missing: np.generic) -> Fetch:
        return lambda: pa.array(np.full(size, missing))

    if gathered.declared in ("category", "text"):
        codes = [blank(size, np.int32(-1)) for size in sizes]
        return Typed(name, gathered.declared, None, codes, lambda: pa.array([], pa.string()))
    pieces = [
        gathered.numbers.get(batch) or blank(size, np.float64(np.nan))
        for batch, size in enumerate(sizes)
    ]
    if "datetime" in (*gathered.kinds, gathered.declared):
        return Typed(name, "datetime", None, pieces)
    if "duration" in gathered.kinds:
        return Typed(name, "number", "decimal", pieces, unit=SECONDS, clock="h:mm")
    return Typed(name, "number", "decimal" if "decimal" in gathered.kinds else "integer", pieces)
