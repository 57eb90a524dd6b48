"""JSON, JSON Lines, and rows sent inline."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.formats.decoding import lines
from service.datasets.formats.grid import open_grid
from service.datasets.formats.objects import batch_of_objects
from service.datasets.formats.source import (
    Batch,
    Reading,
    Source,
    filled_names,
    no_rows,
    numbered_row,
)

_BATCH_ROWS = 2**13
# A document is parsed whole, and its values take about this many times its size.
_GROWTH = 10
_OBJECT_A_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*[^\s,}]")


def open_rows(rows: Sequence[Any], reading: Reading, read: Read | None = None) -> Source:
    def batches() -> Iterator[Batch]:
        for start in range(0, len(rows), _BATCH_ROWS):
            yield batch_of_objects(rows[start : start + _BATCH_ROWS], reading, start)

    read = read or Read(format="json")
    return Source(read, batches, numbered_row)


def open_json(path: Path, encoding: str, reading: Reading) -> Source:
    with path.open("rb") as file:
        start = file.read(2**22).removeprefix(BOM_UTF8)
    if _OBJECT_A_LINE.match(start):
        return _open_lines(path, Read(format="jsonl", encoding=encoding), reading)
    _check_size(path.stat().st_size, reading)
    rows = _table(_parse(path.read_bytes().removeprefix(BOM_UTF8), "The file"), reading)
    read = Read(format="json", encoding=encoding)
    if not rows:
        raise no_rows()
    if all(isinstance(row, list) for row in rows):
        return open_grid(lambda: rows, read, reading)
    return open_rows(rows, reading, read)


def _check_size(size: int, reading: Reading) -> None:
    if size * _GROWTH > reading.limits.max_memory_bytes:
        fact = f"Reading this JSON would take about {size * _GROWTH:,} bytes"
        remedy = "Send it as JSON Lines, CSV or Parquet"
        raise reading.limits.refusal("max_memory_bytes", fact, remedy, status=413)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines(path), 1) if not line.isspace())


def _open_lines(path: Path, read: Read, reading: Reading) -> Source:
    def batches() -> Iterator[Batch]:
        numbered, done = _lines(path), 0
        while rows := [_parse(line, f"Line {n}") for n, line in islice(numbered, _BATCH_ROWS)]:
            yield batch_of_objects(rows, reading, done)
            done += len(rows)

    return Source(read, batches, lambda row: f"line {next(islice(_lines(path), row, None))[0]}")


def _parse(raw: bytes | str, what: str) -> Any:
    """Python and pandas write NaN for a missing number, which this parser allows."""
    try:
        return from_json(raw)
    except ValueError as error:
        raise ProblemError(
            "unreadable_file", f"{what} is not valid JSON: {error}. Correct it there."
        ) from None


def _table(document: Any, reading: Reading) -> list[Any]:
    """The rows of a list, of an object around one, or of an object of columns."""
    if isinstance(document, list):
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = filled_names([str(name) for name in document["columns"]])[0]
        rows = document["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            reading.check_names(names, '"columns"')
            return [dict(zip(names, row, strict=True)) for row in rows]
    values = list(document.values())
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if values and all(isinstance(value, dict) for value in values):
        # pandas writes {column: {index: value}}, or with orient="index" {index: {column: value}}.
        labels = list(dict.fromkeys(chain.from_iterable(values)))
        numbered = all(map(str.isdigit, document))
        if not all(map(str.isdigit, labels)) and (numbered or all(map(_is_row, values))):
            return values
        reading.check_size(len(labels), len(values))
        values = [list(map(cells.get, labels)) for cells in values]
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise ProblemError(
                "ragged_row", "The columns' lists differ in length. Write null for a missing value."
            )
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _is_row(cells: dict[str, Any]) -> bool:
    """A column does not mix strings with numbers."""
    return len({isinstance(cell, str) for cell in cells.values() if cell is not None}) > 1
