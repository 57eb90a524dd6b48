"""Parquet files."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas.datasets import Read
from service.datasets.formats.objects import as_text
from service.datasets.formats.source import (
    Batch,
    Reading,
    Source,
    filled_names,
    numbered_row,
    unreadable,
)

_BATCH_CELLS = 2**21
_READ_AS_THEY_ARE = (
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_dictionary,
    pa.types.is_duration,
    pa.types.is_floating,
    pa.types.is_integer,
    pa.types.is_timestamp,
)


def open_parquet(path: Path, reading: Reading) -> Source:
    def batches() -> Iterator[Batch]:
        try:
            yield from _batches(path, reading)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise unreadable("Parquet", error) from error

    return Source(Read(format="parquet"), batches, numbered_row)


def _batches(path: Path, reading: Reading) -> Iterator[Batch]:
    # In nanoseconds, Spark's INT96 dates wrap round outside the years 1678 to 2261.
    with pq.ParquetFile(
        path, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
    ) as file:
        rows, width = file.metadata.num_rows, max(1, file.metadata.num_columns)
        reading.check_size(rows, width)
        text, categoricals = 0, _categoricals(file)
        for batch in file.iter_batches(min(2**16, max(2**11, _BATCH_CELLS // width))):
            table = pa.Table.from_batches([batch])
            while any(pa.types.is_struct(kind) for kind in table.schema.types):
                table = table.flatten()
            names = reading.spelt(filled_names(table.column_names)[0])
            reading.check_names(names, "the file")
            columns = {
                name: _cells(column.chunk(0), name in categoricals)
                for name, column in zip(names, table.columns, strict=True)
                if reading.wants(name) and not _is_row_index(name, column.type)
            }
            for cells in columns.values():
                if cells.type == pa.string():
                    text += pc.sum(pc.binary_length(cells), min_count=0).as_py()
            _check_size(text, reading)
            yield Batch(len(table), columns, names)


def _categoricals(file: pq.ParquetFile) -> set[str]:
    """Arrow restores only the categoricals of strings, but the writer's schema names them all."""
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else ()
    return {field.name.strip() for field in fields if pa.types.is_dictionary(field.type)}


def _is_row_index(name: str, kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) and bool(re.fullmatch(r"__index_level_\d+__", name))


def _check_size(size: int, reading: Reading) -> None:
    if size > reading.limits.max_upload_bytes:
        fact = f"The file holds at least {size:,} bytes once decompressed"
        raise reading.limits.refusal("max_upload_bytes", fact, "Send fewer rows", status=413)


def _cells(cells: pa.Array, categorical: bool) -> pa.Array:
    kind = cells.type
    # The reader takes a damaged file's text on trust.
    cells.validate(full=True)
    if categorical and pa.types.is_integer(kind):
        return cells.dictionary_encode()
    if pa.types.is_dictionary(kind) and kind.value_type != pa.string():
        return pa.DictionaryArray.from_arrays(cells.indices, _cells(cells.dictionary, False))
    if any(test(kind) for test in _READ_AS_THEY_ARE):
        return cells
    if pa.types.is_decimal(kind) and kind.scale > 0:
        # Arrow's direct cast is not correctly rounded.
        return cells.cast(pa.string()).cast(pa.float64())
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array([as_text(value) for value in cells.to_pylist()], pa.string())
