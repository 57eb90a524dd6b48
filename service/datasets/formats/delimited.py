"""CSV, TSV and their kin. Arrow splits the cells, and `csv` what Arrow refuses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.arrays import from_numpy, from_strings, text_bytes, to_flags, with_text
from service.datasets.formats.decoding import lines
from service.datasets.formats.dialect import Record, check_quotes, find_separator, read_records
from service.datasets.formats.layout import Layout, find_layout
from service.datasets.formats.source import Batch, Reading, Source, unreadable
from service.faults import quoted

_HEAD_LINES = 150
_HEAD_CHARACTERS = 2**18
_BATCH_CELLS = 2**19


def open_delimited(path: Path, encoding: str, reading: Reading) -> Source:
    head = _head(path)
    for number, line in enumerate(head, 1):
        if "\0" in line:
            raise unreadable("text", f"line {number} holds a NUL byte")
    separator = reading.options.separator
    if head and (stated := re.fullmatch(r'"?sep=([\t,;|])"?[\t,;|]*\s*', head[0], re.IGNORECASE)):
        head[0], separator = "\n", separator or stated[1]
    separator = separator or find_separator(head)
    records = list(read_records(head, separator))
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


def _head(path: Path) -> list[str]:
    head, size = [], 0
    for line in islice(lines(path), _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > 20:
            break
    return head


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
        check_quotes(lines(self.path), self.separator, self.skipped)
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
        start = sum(len(line.encode()) for line in islice(lines(self.path), self.skipped))
        # Each batch costs a little for each column, so a wide file gets larger ones.
        # Arrow reads some thirty blocks ahead, which sets the cap for a large file.
        size = self.path.stat().st_size
        block = min(2**25 if size < 2**27 else 2**23, max(2**21, len(keys) * 2**16))
        threads = size > block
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
                    check_utf8=False,
                ),
            )
            checked = False
            for batch in reader:
                columns = batch.columns
                unusual = list(filter(_beyond_plain_ascii, columns))
                for cells in unusual:
                    cells.validate(full=True)
                # Stray quotes can join many rows into one of the right width.
                if not checked and any(map(_has_newline, unusual)):
                    check_quotes(lines(self.path), self.separator, self.skipped)
                    checked = True
                yield self._batch(_without_blank_rows(columns))

    def _data(self) -> Iterator[Record]:
        width = len(self.layout.names)
        for record in read_records(lines(self.path), self.separator, self.skipped):
            cells = record.cells
            # In a file of one column, "" is a row with a missing value.
            if not any(map(str.strip, cells)) and not (width == 1 and cells == [""]):
                continue
            # Ctrl-Z ends a file written for DOS.
            if cells == ["\x1a"]:
                continue
            if len(cells) != width:
                if len(cells) < self.layout.required or any(map(str.strip, cells[width:])):
                    raise self._ragged(record)
                cells[:] = (cells + [""] * width)[:width]
            yield record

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


def _beyond_plain_ascii(cells: pa.Array) -> bool:
    """As signed bytes, both line ends and the parts of longer characters are below a space."""
    return bool(text_bytes(cells)[1].view(np.int8).min(initial=127) < ord(" "))


def _has_newline(cells: pa.Array) -> bool:
    raw = text_bytes(cells)[1].tobytes()
    return b"\n" in raw or b"\r" in raw


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= to_flags(pc.utf8_is_space(cells)) | (len(columns) > 1) & to_flags(cells.is_null())
        if not blank.any():
            return columns
    kept = from_numpy(~blank)
    return [cells.filter(kept) for cells in columns]
