"""CSV, TSV and their kin. The first lines show the dialect and the header."""

import os
import re
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

from schemas.datasets import Read
from service.datasets.formats.decoding import lines
from service.datasets.formats.dialect import Record, find_quote, find_separator, read_records
from service.datasets.formats.layout import Layout, find_layout
from service.datasets.formats.notes import TAIL_ROWS, table_end
from service.datasets.formats.source import Reading, Source, filled_names, unreadable
from service.datasets.formats.splitter import Splitter

_HEAD_LINES = 150
_HEAD_CHARACTERS = 2**18
_TAIL_BYTES = 2**17


def open_delimited(path: Path, encoding: str, reading: Reading) -> Source:
    head = _head(path)
    for number, line in enumerate(head, 1):
        if "\0" in line:
            raise unreadable("text", f"line {number} holds a NUL byte")
    separator = reading.options.separator
    if head and (stated := re.fullmatch(r'"?sep=([\t,;|])"?[\t,;|]*\s*', head[0], re.IGNORECASE)):
        head[0], separator = "\n", separator or stated[1]
    separator = separator or _separator(head, reading)
    quote = find_quote(head, separator)
    if note := _note_lines(path, separator, quote):
        path = _shortened(path, sum(map(len, note)))
        head = head[: len(_head(path))]
    records = list(read_records(head, separator, quote))
    grid = [[cell.strip() for cell in each.cells] for each in records]
    layout = find_layout(grid, reading)
    first = records[layout.start]
    if layout.header and _has_row_names(records[layout.start :], head, separator):
        names, unnamed = filled_names(["", *first.cells])
        names = reading.spelt(names)
        layout = replace(layout, names=names, unnamed=unnamed, required=layout.required + 1)
    reading.check_names(layout.names, f"line {first.line}")
    skipped = records[layout.body - 1].last_line if layout.header else first.line - 1
    width = _arrow_width(head[skipped:], grid, layout, separator, quote)
    keeps_blank_rows = layout.keeps_blank_rows(grid, reading)
    rows = Splitter(path, separator, quote, layout, skipped, width, keeps_blank_rows, reading)
    read = Read(
        format="csv",
        header=layout.header,
        separator=separator,
        encoding=encoding,
        skipped_lines=first.line - 1,
    )
    return Source(read, rows.batches, rows.place, layout.unnamed, layout.names)


def _note_lines(path: Path, separator: str, quote: str) -> list[bytes]:
    """The last lines, if they are a note below the table and the gap above it."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        tail = file.read().splitlines(keepends=True)[-TAIL_ROWS:]
    if all(line.strip().strip(separator.encode()) for line in tail):
        return []
    texts = [line.decode(errors="replace") for line in tail]
    rows = [next(read_records([text], separator, quote)).cells for text in texts]
    note = tail[table_end([[cell.strip() for cell in row] for row in rows]) :]
    # With a quote left over, these lines are the end of a cell that has paragraphs.
    ends_cell = quote == '"' and any(line.count(b'"') % 2 for line in note)
    return [] if ends_cell else note


def _shortened(path: Path, by: int) -> Path:
    copy = shutil.copyfile(path, path.with_name("without-note"))
    os.truncate(copy, copy.stat().st_size - by)
    return copy


def _arrow_width(
    body: list[str], grid: list[list[str]], layout: Layout, separator: str, quote: str
) -> int | None:
    """The cells that Arrow should expect in a row, or None where it would misread the rows."""
    # It takes a quote after padding for part of the cell, and a run of spaces for blank cells.
    padding = "^ |  " if separator == " " else rf"(?:^|{re.escape(separator)}) +{quote}"
    if any(re.search(padding, line) for line in body):
        return None
    # In a lone column, it cannot tell a blank line from a missing value.
    if len(layout.names) == 1:
        return None
    # The header or the rows may end in separators that the other lacks.
    last_row = next((row for row in reversed(grid) if any(row)), layout.names)
    return len(last_row) if len(last_row) >= layout.required else len(layout.names)


def _head(path: Path) -> list[str]:
    head, size = [], 0
    for line in islice(lines(path), _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > 20:
            break
    return head


def _separator(head: list[str], reading: Reading) -> str:
    found = find_separator(head)
    # A model's only column may have spaces in its name and in its cells.
    alone = reading.training and any(reading.wants(*reading.spelt([line.strip()])) for line in head)
    return "," if alone and found == " " else found


def _has_row_names(records: list[Record], head: list[str], separator: str) -> bool:
    """R's `write.table` starts each row with a name, and gives it no place in the header."""
    header, *body = (record for record in records if any(record.cells))
    if any(len(row.cells) != len(header.cells) + 1 for row in body):
        return False
    if not any(row.cells[-1].strip() for row in body):
        return False
    names = [row.cells[0] for row in body]
    if all(head[each.line - 1].startswith('"') for each in (header, *body)):
        return len(set(names)) == len(names)
    # Between commas, the extra cell could as well come from a decimal comma.
    counted = any(names == [str(n) for n, _ in enumerate(names, first)] for first in (0, 1))
    return counted and len(names) > 1 and separator != ","
