"""CSV, TSV and their kin. Arrow splits the cells, and `csv` what Arrow refuses."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.arrays import (
    Flags,
    from_numpy,
    from_strings,
    null_if_empty,
    text_bytes,
    to_flags,
)
from service.datasets.formats.decoding import lines
from service.datasets.formats.dialect import Record, check_quotes, find_separator, read_records
from service.datasets.formats.layout import Layout, find_layout
from service.datasets.formats.source import Batch, Reading, Source, filled_names, unreadable
from service.datasets.numbers import MISSING
from service.faults import quoted

_HEAD_LINES = 150
_HEAD_CHARACTERS = 2**18
_BATCH_CELLS = 2**19
# Starting over costs a block or two.
_BLOCKS_WORTH_RESUMING = 8
_MISSING = sorted(
    {case(mark) for mark in MISSING for case in (str, str.upper, str.title)} | {"NaN"}
)


def open_delimited(path: Path, encoding: str, reading: Reading) -> Source:
    head = _head(path)
    for number, line in enumerate(head, 1):
        if "\0" in line:
            raise unreadable("text", f"line {number} holds a NUL byte")
    separator = reading.options.separator
    if head and (stated := re.fullmatch(r'"?sep=([\t,;|])"?[\t,;|]*\s*', head[0], re.IGNORECASE)):
        head[0], separator = "\n", separator or stated[1]
    separator = separator or _separator(head, reading)
    records = list(read_records(head, separator))
    grid = [[cell.strip() for cell in each.cells] for each in records]
    layout = find_layout(grid, reading)
    first = records[layout.start]
    if layout.header and _has_row_names(records[layout.start :], head, separator):
        names, unnamed = filled_names(["", *first.cells])
        layout = replace(layout, names=names, unnamed=unnamed, required=layout.required + 1)
    reading.check_names(layout.names, f"line {first.line}")
    skipped = first.last_line if layout.header else first.line - 1
    # Arrow takes a quote after padding for part of the cell.
    regular = separator != " " and not re.search(
        rf'(?:^|{re.escape(separator)}) +"', "".join(head[skipped:]), re.MULTILINE
    )
    rows = _Rows(
        path, separator, layout, skipped, regular, layout.keeps_gaps(grid, reading), reading
    )
    read = Read(
        format="csv",
        header=layout.header,
        separator=separator,
        encoding=encoding,
        skipped_lines=first.line - 1,
    )
    large = regular and path.stat().st_size > _BLOCKS_WORTH_RESUMING * rows.block_bytes
    return Source(read, rows.batches, rows.place, layout.unnamed, rows.batches if large else None)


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
    alone = reading.training and any(line.strip() in reading.options.types for line in head)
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
    counted = names == [str(number + 1) for number in range(len(names))]
    return counted and len(names) > 1 and separator != ","


@dataclass(frozen=True)
class _Rows:
    path: Path
    separator: str
    layout: Layout
    skipped: int
    regular: bool
    keeps_gaps: bool
    reading: Reading

    @property
    def block_bytes(self) -> int:
        # Each batch costs a little for each column, so a wide file gets larger ones.
        # Arrow reads some thirty blocks ahead, which sets the cap for a large file.
        cap = 2**25 if self.path.stat().st_size < 2**27 else 2**23
        return min(cap, max(2**21, len(self.layout.names) * 2**16))

    def batches(
        self, done: int = 0, decimals: Collection[str] = (), mark: str = "."
    ) -> Iterator[Batch]:
        """Each way of reading takes over at the batch that a quicker one refuses."""
        for doubles in [decimals] * bool(decimals) + [()] * self.regular:
            with suppress(pa.ArrowInvalid):
                seen = 0
                for batch in self._arrow_batches(doubles, mark):
                    if (seen := seen + batch.rows) > done:
                        yield batch
                        done = seen
                return
        # Arrow cannot say on which line a row is ragged, nor forgive a trailing separator.
        check_quotes(lines(self.path), self.separator, self.skipped)
        rows = (record.cells for record in islice(self._data(), done, None))
        while block := list(islice(rows, max(500, _BATCH_CELLS // len(self.layout.names)))):
            yield self._batch([null_if_empty(from_strings(c)) for c in zip(*block, strict=True)])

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

    def _arrow_batches(self, doubles: Collection[str], mark: str) -> Iterator[Batch]:
        types = {
            str(position): pa.float64() if name in doubles else pa.string()
            for position, name in enumerate(self.layout.names)
        }
        start = sum(len(line.encode()) for line in islice(lines(self.path), self.skipped))
        block = self.block_bytes
        with pa.OSFile(str(self.path)) as file:
            bom = b"\xef\xbb\xbf"
            file.seek(start + len(bom) * (file.read(3) == bom))
            reader = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=file.size() > block, block_size=block, column_names=list(types)
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=not self.keeps_gaps,
                ),
                arrow_csv.ConvertOptions(
                    column_types=types, null_values=_MISSING, decimal_point=mark, check_utf8=False
                ),
            )
            checked = False
            for batch in reader:
                columns = [null_if_empty(c) if _is_text(c) else c for c in batch.columns]
                unusual = [c for c in columns if _is_text(c) and _beyond_plain_ascii(c)]
                for cells in unusual:
                    cells.validate(full=True)
                # Stray quotes can join many rows into one of the right width.
                if not checked and any(map(_has_newline, unusual)):
                    check_quotes(lines(self.path), self.separator, self.skipped)
                    checked = True
                blank = _blank_rows(columns, self.keeps_gaps or len(columns) > 1 or bool(doubles))
                if blank.any():
                    if doubles or self.keeps_gaps:
                        raise pa.ArrowInvalid("This may be a row of missing values.")
                    columns = [cells.filter(from_numpy(~blank)) for cells in columns]
                yield self._batch(columns)

    def _data(self) -> Iterator[Record]:
        width = len(self.layout.names)
        last = self.skipped
        for record in read_records(lines(self.path), self.separator, self.skipped):
            cells = record.cells
            # In a file of one column, "" is a row with a missing value.
            if not any(map(str.strip, cells)) and not (width == 1 and cells == [""]):
                continue
            # Ctrl-Z ends a file written for DOS.
            if cells == ["\x1a"]:
                continue
            if self.keeps_gaps:
                yield from (Record(line, line, [""]) for line in range(last + 1, record.line))
                last = record.last_line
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


def _is_text(cells: pa.Array) -> bool:
    return isinstance(cells, pa.StringArray)


def _beyond_plain_ascii(cells: pa.Array) -> bool:
    """As signed bytes, both line ends and the parts of longer characters are below a space."""
    return bool(text_bytes(cells)[1].view(np.int8).min(initial=127) < ord(" "))


def _has_newline(cells: pa.Array) -> bool:
    raw = text_bytes(cells)[1].tobytes()
    return b"\n" in raw or b"\r" in raw


def _blank_rows(columns: list[pa.Array], nulls_count: bool) -> Flags:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        spaces = to_flags(pc.utf8_is_space(cells)) if _is_text(cells) else False
        blank &= spaces | nulls_count & to_flags(cells.is_null())
        if not blank.any():
            break
    return blank
