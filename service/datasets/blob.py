"""A typed table as a dataset: its profile and its Parquet file."""

import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.wording import quoted
from schemas.datasets import Dataset
from schemas.errors import ProblemError
from service.datasets.formats.source import Reading, Source
from service.datasets.profile import profile
from service.datasets.spill import SpillBuffer
from service.datasets.table import TypedTable, read_table, with_codes_and_markers
from service.datasets.totals import refuse_totals
from service.datasets.typed import Typed
from service.faults import suggestion
from store.ids import new_id

_GROUP_CELLS = 2**22
# Cells of text may be long, and a batch's bytes are bounded.
_GROUP_BATCHES = 16
# Each row group repeats the whole dictionary.
_LARGEST_DICTIONARY = 2**14
# A profile holds its whole column in memory, so longer ones are made one at a time.
_MOST_ROWS_SIDE_BY_SIDE = 2**23


def make_dataset(
    source: Source, reading: Reading, name: str | None, sink: str | pa.NativeFile
) -> Dataset:
    with closing(SpillBuffer()) as spill:
        table = _without_leftovers(read_table(source, reading, spill), source, reading)
        rows = sum(table.sizes)
        refuse_totals(table, source)
        table = with_codes_and_markers(table, reading, spill)
        with ThreadPoolExecutor(2) as pool:
            writing = pool.submit(_write, table, sink)
            each = pool.map if rows < _MOST_ROWS_SIDE_BY_SIDE else map
            profiles = list(each(partial(profile, rows=rows), table.columns))
            writing.result()
    digest = hashlib.sha256()
    for described in profiles:
        digest.update(described.column.name.encode() + b"\0" + described.digest)
    return Dataset(
        id=new_id(),
        name=name,
        created_at=datetime.now(UTC),
        rows=rows,
        columns=[described.column for described in profiles],
        read=table.read,
        digest=digest.hexdigest(),
    )


def _without_leftovers(table: TypedTable, source: Source, reading: Reading) -> TypedTable:
    """Without a saved index, and without the nameless empty columns of trailing separators."""
    names = [column.name for column in table.columns]
    for option, given in (("types", reading.options.types), ("missing", reading.options.missing)):
        if isinstance(given, dict) and (unknown := [name for name in given if name not in names]):
            raise ProblemError(
                "unknown_column",
                f"The form field `{option}` names {quoted(unknown[0])}, which is not a column."
                f"{suggestion(unknown[0], names)}",
            )
    rows = sum(table.sizes)
    kept: list[Typed] = []
    index = False
    for column in table.columns:
        saved = re.fullmatch(r"Unnamed: 0(\.\d+)*", column.name)
        if (saved or column.name in source.unnamed) and column.name not in reading.options.types:
            found = profile(column, rows).column
            if found.missing == rows:
                continue
            numbered = found.written == "integer" and not found.missing
            if not kept and numbered and found.distinct >= rows / 2:
                index = True
                continue
        kept.append(column)
    if not kept:
        raise ProblemError("no_columns", "The table has no columns. Send rows that hold values.")
    return replace(table, columns=kept, read=table.read.model_copy(update={"dropped_index": index}))


def _write(table: TypedTable, sink: str | pa.NativeFile) -> None:
    coded = [c.name for c in table.columns if c.values and len(c.values()) <= _LARGEST_DICTIONARY]
    groups = _row_groups(table, set(coded))
    first = next(groups)
    with pq.ParquetWriter(
        sink,
        first.schema,
        # Doubles hardly compress, and dictionaries already shrink the strings.
        compression="none",
        use_dictionary=coded,
        write_statistics=False,
        store_schema=False,
        write_batch_size=2**14,
    ) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def _row_groups(table: TypedTable, coded: set[str]) -> Iterator[pa.Table]:
    names = [column.name for column in table.columns]
    step = min(_GROUP_BATCHES, max(1, _GROUP_CELLS // (len(names) * max(table.sizes))))
    values = {column.name: column.values() for column in table.columns if column.values}
    for start in range(0, len(table.sizes), step):
        batches = range(start, min(start + step, len(table.sizes)))
        columns = [
            _cells(column, batches, values.get(column.name), column.name in coded)
            for column in table.columns
        ]
        fields = [
            pa.field(name, cells.type, nullable=cells.type != pa.float64())
            for name, cells in zip(names, columns, strict=True)
        ]
        yield pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _cells(column: Typed, batches: range, values: pa.Array | None, coded: bool) -> pa.ChunkedArray:
    if values is None:
        return pa.chunked_array([column.pieces[batch]() for batch in batches])
    codes = np.concatenate([column.codes(batch) for batch in batches])
    indices = pa.array(codes, mask=codes < 0)
    if coded:
        return pa.DictionaryArray.from_arrays(indices, values.cast(pa.string()), safe=False)
    return values.take(indices)
