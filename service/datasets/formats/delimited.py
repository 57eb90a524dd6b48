"""CSV, TSV and their kin. Arrow splits the cells, and `csv` what Arrow refuses."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.arrays import from_numpy, from_strings, text_bytes, to_flags, with_text
from service.datasets.formats.decoding import wrong_encoding
from service.datasets.formats.layout import Layout, find_layout, is_value
from service.datasets.formats.source import Batch, Reading, Source, unreadable
from service.faults import quoted

_SEPARATORS = ",\t;|"
_LONGEST_LINE = 2**24
_HEAD_LINES = 150
_HEAD_CHARACTERS = 2**18
_BATCH_CELLS = 2**19

csv.field_size_limit(_LONGEST_LINE)


@dataclass(frozen=True)
class Record:
    """A row of cells, and the lines that it starts and ends on."""

    line: int
    last_line: int
    cells: list[str]


def open_delimited(path: Path, encoding: str, reading: Reading) -> Source:
    head = _head(path)
    if any("\0" in line for line in head):
        raise unreadable("a table", "it is not text")
    separator = reading.options.separator
    if head and (stated := re.fullmatch(r'"?sep=([\t,;|])"?[\t,;|]*\s*', head[0], re.IGNORECASE)):
        head[0], separator = "\n", separator or stated[1]
    separator = separator or _separator(head)
    records = list(_records(head, separator))
    layout = find_layout([[cell.strip() for cell in each.cells] for each in records], reading)
    first = records[layout.start]
    reading.check_names(layout.names, f"line {first.line}")
    skipped = first.last_line if layout.header else first.line - 1
    # Arrow takes a quote after padding for part of the cell.
    regular = separator != " " and not re.search(
        rf'(?:^|{re.escape(separator)}) +"', "".join(head[skipped:]), re.MULTILINE
    )
    rows = _Rows(path, separator, layout, skipped, regular, reading)
    read = Read(
        format="csv",
        header=layout.header,
        separator=separator,
        encoding=encoding,
        skipped_lines=first.line - 1,
    )
    return Source(read, rows.batches, rows.place, layout.unnamed)


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise unreadable("CSV", f"line {number} has over {_LONGEST_LINE:,} characters")
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise wrong_encoding("UTF-8", f"Line {number}")
            # Ctrl-Z ends a file written for DOS.
            yield "" if line == "\x1a" else line


def _head(path: Path) -> list[str]:
    head, size = [], 0
    for line in islice(_lines(path), _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > 20:
            break
    return head


def _records(lines: Iterable[str], separator: str, skipped: int = 0) -> Iterator[Record]:
    reader = csv.reader(islice(lines, skipped, None), delimiter=separator, skipinitialspace=True)
    last = skipped
    try:
        for cells in reader:
            line, last = last + 1, skipped + reader.line_num
            yield Record(line, last, cells)
    except csv.Error as error:
        raise _open_quote(last + 1) from error


def _open_quote(line: int) -> ProblemError:
    return ProblemError(
        "unclosed_quote",
        f"A quote opens on line {line} and does not close at the end of a cell, so it would "
        'swallow the rows below. Close it, and write a quote inside a cell twice ("").',
    )


def _separator(head: list[str]) -> str:
    """The one that splits the most rows alike. `csv.Sniffer` is misled by titles."""
    lines = [line for line in head if line.strip() and not line.startswith("#")] or head
    text = "".join(lines)
    if len(lines) > 1 and not re.search("[\t;|,]", lines[0]) and not is_value(lines[0].strip()):
        one_column = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
        if one_column and "," in text:
            return ";"
    present = [separator for separator in _SEPARATORS if separator in text]
    scores = {each: _score(lines, each, present) for each in present}
    if scores and max(scores.values()) > 0:
        return max(scores, key=scores.__getitem__)
    cells = lines[-1].split() if lines else []
    spaced = len(cells) > 1 and all(map(is_value, cells)) and not is_value(lines[-1].strip())
    return " " if spaced else ","


def _score(lines: list[str], separator: str, present: list[str]) -> float:
    rows = [record.cells for record in _records(lines, separator)]
    widths = [len(row) for row in rows]
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    width, alike = counts.most_common(1)[0]
    if widths[widths.index(width) :].count(1) > alike:
        return 0
    # Between equals, the better one leaves fewer of the other separators inside its cells.
    others = [other for other in present if other != separator]
    cells = [cell.strip() for row in rows[-10:] for cell in row[:50]]
    mixed = sum(any(other in cell for other in others) and not is_value(cell) for cell in cells)
    return alike * (1 - 0.5 * mixed / max(1, len(cells)))


@dataclass(frozen=True)
class _Rows:
    path: Path
    separator: str
    layout: Layout
    skipped: int
    regular: bool
    reading: Reading

    def batches(self) -> Iterator[Batch]:
        done = 0
        if self.regular:
            try:
                for batch in self._arrow_batches():
                    yield batch
                    done += batch.rows
                return
            except pa.ArrowInvalid:
                pass
        # Arrow cannot say on which line a row is ragged, nor forgive a trailing separator.
        self._check_quotes()
        rows = (record.cells for record in islice(self._data(), done, None))
        while block := list(islice(rows, max(500, _BATCH_CELLS // len(self.layout.names)))):
            columns = (from_strings(cells) for cells in zip(*block, strict=True))
            yield self._batch([with_text(c, None, np.diff(text_bytes(c)[0]) > 0) for c in columns])

    def place(self, row: int) -> str:
        record = next(islice(self._data(), row, None), None)
        return f"line {record.line}" if record else f"row {row + 1}"

    def _batch(self, columns: list[pa.Array]) -> Batch:
        named = zip(self.layout.names, columns, strict=True)
        return Batch(
            len(columns[0]),
            {n: cells for n, cells in named if self.reading.wants(n)},
            self.layout.names,
        )

    def _arrow_batches(self) -> Iterator[Batch]:
        keys = [str(position) for position in range(len(self.layout.names))]
        start = sum(len(line.encode()) for line in islice(_lines(self.path), self.skipped))
        # Each batch costs a little for each column, so a wide file gets larger ones.
        block = min(2**24, max(2**21, len(keys) * 2**16))
        threads = self.path.stat().st_size > block
        with pa.OSFile(str(self.path)) as file:
            bom = b"\xef\xbb\xbf"
            file.seek(start + len(bom) * (file.read(3) == bom))
            reader = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(column_names=keys, block_size=block, use_threads=threads),
                arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            checked = False
            for batch in reader:
                columns = batch.columns
                if not checked and any(map(_has_newline, columns)):
                    self._check_quotes()
                    checked = True
                yield self._batch(_without_blank_rows(columns))

    def _data(self) -> Iterator[Record]:
        width = len(self.layout.names)
        for record in _records(_lines(self.path), self.separator, self.skipped):
            cells = record.cells
            # In a file of one column, "" is a row with a missing value.
            if not any(map(str.strip, cells)) and not (width == 1 and cells == [""]):
                continue
            if len(cells) != width:
                if len(cells) < self.layout.required or any(map(str.strip, cells[width:])):
                    raise self._ragged(record)
                cells[:] = (cells + [""] * width)[:width]
            yield record

    def _check_quotes(self) -> None:
        lines = islice(_lines(self.path), self.skipped, None)
        padding = re.compile(rf'" +(?={re.escape(self.separator)}|\s*$)')
        unpadded = (padding.sub('"', line) if '" ' in line else line for line in lines)
        reader = csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            before = reader.line_num
            try:
                next(reader)
            except StopIteration:
                return
            except csv.Error:
                # Within one line, a stray quote loses no row.
                if reader.line_num > before + 1:
                    raise _open_quote(self.skipped + before + 1) from None

    def _ragged(self, record: Record) -> ProblemError:
        names, cells = self.layout.names, record.cells
        if len(cells) < len(names):
            fault = f"It stops before column {quoted(names[len(cells)])}"
        else:
            extra = next(filter(str.strip, cells[len(names) :]))
            fault = f"{quoted(extra)} comes after the last column, {quoted(names[-1])}"
        return ProblemError(
            "ragged_row",
            f"The row on line {record.line} has {len(cells)} cell{'s' * (len(cells) > 1)}, and the "
            f"table has {len(names)} columns. {fault}. Correct or remove the row, and put quotes "
            f"around a cell that holds {self.separator!r}. If that is not the separator, give "
            "the form field `separator`.",
        )


def _has_newline(cells: pa.Array) -> bool:
    """Stray quotes can join many rows into one of the right width."""
    data = text_bytes(cells)[1]
    return data.min(initial=255) <= ord("\r") and bool(np.isin(data, list(b"\r\n")).any())


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= to_flags(pc.utf8_is_space(cells)) | (len(columns) > 1) & to_flags(cells.is_null())
        if not blank.any():
            return columns
    kept = from_numpy(~blank)
    return [cells.filter(kept) for cells in columns]
