"""The cells of a delimited file. Arrow splits them, and `csv` what Arrow refuses."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from engine.arrays import Flags
from engine.wording import quoted
from schemas.errors import ProblemError
from service.datasets.formats.decoding import lines
from service.datasets.formats.dialect import Record, check_quotes, read_records
from service.datasets.formats.layout import Layout
from service.datasets.formats.source import Batch, Reading
from service.datasets.strings import concatenated

_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Splitter:
    """`skipped` lines precede the rows. Arrow expects `width` cells, and is not tried at None."""

    path: Path
    separator: str
    quote: str
    layout: Layout
    skipped: int
    width: int | None
    keeps_blank_rows: bool
    reading: Reading

    def batches(self) -> Iterator[Batch]:
        done = 0
        if self.width:
            with suppress(pa.ArrowInvalid):
                for batch in self._arrow_batches(self.width):
                    yield batch
                    done += batch.rows
                return
        # Arrow cannot say on which line a row is ragged, nor forgive a trailing separator.
        self._check_quotes()
        rows = (record.cells for record in islice(self._data(), done, None))
        while block := list(islice(rows, max(500, _BATCH_CELLS // len(self.layout.names)))):
            columns = ([cell or None for cell in cells] for cells in zip(*block, strict=True))
            yield self._batch([pa.array(cells, pa.string()) for cells in columns])

    def place(self, row: int) -> str:
        record = next(islice(self._data(), row, None), None)
        return f"line {record.line}" if record else f"row {row + 1}"

    @property
    def _keeps_separator_rows(self) -> bool:
        """A line of only separators needs a prediction, and teaches nothing."""
        return self.reading.training is not None and self.separator != " "

    def _batch(self, columns: list[pa.Array]) -> Batch:
        named = zip(self.layout.names, columns, strict=True)
        return Batch(
            len(columns[0]),
            {n: cells for n, cells in named if self.reading.wants(n)},
            self.layout.names,
        )

    def _check_quotes(self) -> None:
        check_quotes(lines(self.path), self.separator, self.quote, self.skipped)

    def _open_arrow(self, width: int) -> arrow_csv.CSVStreamingReader:
        # Each batch costs a little for each column, so a wide file gets larger ones.
        # Arrow reads some thirty blocks ahead, which sets the cap for a large file.
        cap = 2**25 if self.path.stat().st_size < 2**27 else 2**23
        block = min(cap, max(2**21, len(self.layout.names) * 2**16))
        types = {str(position): pa.string() for position in range(width)}
        return arrow_csv.open_csv(
            # Closed by hand, its descriptor could be reused under a read-ahead thread.
            pa.OSFile(str(self.path)),
            arrow_csv.ReadOptions(
                block_size=block, skip_rows=self.skipped, column_names=list(types)
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator, quote_char=self.quote, newlines_in_values=True
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )

    def _arrow_batches(self, width: int) -> Iterator[Batch]:
        named = len(self.layout.names)
        has_unchecked_quotes = _has_quotes(self.path, self.quote)
        for batch in _read_ahead(self._open_arrow(width)):
            columns, extra = batch.columns[:named], batch.columns[named:]
            if any(cells.null_count < len(cells) for cells in extra):
                raise pa.ArrowInvalid("A row goes on after the last column.")
            columns += [pa.nulls(len(batch), pa.string())] * (named - len(columns))
            # Stray quotes can join many rows into one of the right width.
            if has_unchecked_quotes and any(map(_has_newline, columns)):
                self._check_quotes()
                has_unchecked_quotes = False
            if not self._keeps_separator_rows and (blank := _blank_rows(columns)).any():
                columns = [cells.filter(~blank) for cells in columns]
            yield self._batch(columns)

    def _data(self) -> Iterator[Record]:
        width = len(self.layout.names)
        last = self.skipped
        text = lines(self.path)
        if width == 1:
            # `csv` gives the same cell for a line of spaces as for "".
            text = (line.lstrip(" ") for line in text)
        for record in read_records(text, self.separator, self.quote, self.skipped):
            cells = record.cells
            if not any(map(str.strip, cells)):
                # In a file of one column, "" is a row with a missing value.
                is_quoted_blank = width == 1 and cells == [""]
                if not is_quoted_blank and not (len(cells) > 1 and self._keeps_separator_rows):
                    continue
                cells[:] = [""] * width
            # Ctrl-Z ends a file written for DOS.
            if cells == ["\x1a"]:
                continue
            if self.keeps_blank_rows:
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
        noun = "cells" if len(cells) > 1 else "cell"
        return ProblemError(
            "ragged_row",
            f"The row on line {record.line} has {len(cells)} {noun}, and the "
            f"table has {len(names)} columns. {fault}. Correct or remove the row, and put quotes "
            f"around a cell that holds {self.separator!r}. If that is not the separator, give "
            "the form field `separator`.",
        )


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Arrow parses a block only when asked, so ask while the caller converts the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def _has_quotes(path: Path, quote: str) -> bool:
    with path.open("rb") as file:
        return any(quote.encode() in block for block in iter(partial(file.read, 2**18), b""))


def _has_newline(cells: pa.Array) -> bool:
    text = concatenated(cells)
    return b"\n" in text or b"\r" in text


def _blank_rows(columns: list[pa.Array]) -> Flags:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= np.asarray(pc.utf8_is_space(cells).fill_null(True))
        if not blank.any():
            break
    return blank
