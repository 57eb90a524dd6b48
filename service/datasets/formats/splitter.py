"""The cells of a delimited file. Arrow splits them, and `csv` what Arrow refuses."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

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
from service.datasets.formats.dialect import Record, read_records
from service.datasets.formats.layout import Layout
from service.datasets.formats.source import Batch, Reading
from service.faults import quoted

_BATCH_CELLS = 2**19
# Starting over costs a block or two.
_BLOCKS_WORTH_RESUMING = 8
# Each mark slows every cell. A file with a rarer one is read as text.
_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]


@dataclass(frozen=True)
class Splitter:
    """`skipped` lines precede the rows. Arrow expects `width` cells, and is not tried at 0."""

    path: Path
    separator: str
    layout: Layout
    skipped: int
    width: int
    keeps_gaps: bool
    reading: Reading
    check_quotes: Callable[[], None]

    @property
    def _block_bytes(self) -> int:
        # Each batch costs a little for each column, so a wide file gets larger ones.
        # Arrow reads some thirty blocks ahead, which sets the cap for a large file.
        cap = 2**25 if self.path.stat().st_size < 2**27 else 2**23
        return min(cap, max(2**21, len(self.layout.names) * 2**16))

    @property
    def worth_resuming(self) -> bool:
        blocks = self.path.stat().st_size / self._block_bytes
        return bool(self.width) and blocks > _BLOCKS_WORTH_RESUMING

    def batches(
        self, done: int = 0, decimals: Collection[str] = (), mark: str = "."
    ) -> Iterator[Batch]:
        """Each way of reading takes over at the batch that a quicker one refuses."""
        for doubles in [decimals] * bool(decimals) + [()] * bool(self.width):
            with suppress(pa.ArrowInvalid):
                seen = 0
                for batch in self._arrow_batches(doubles, mark):
                    if (seen := seen + batch.rows) > done:
                        yield batch
                        done = seen
                return
        # Arrow cannot say on which line a row is ragged, nor forgive a trailing separator.
        self.check_quotes()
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

    def _span(self) -> tuple[int, int]:
        """The first byte of the rows and their size, without the blank lines that end the file."""
        start = sum(len(line.encode()) for line in islice(lines(self.path), self.skipped))
        with self.path.open("rb") as file:
            start += len(BOM_UTF8) * (file.read(len(BOM_UTF8)) == BOM_UTF8)
            at = file.seek(max(start, self.path.stat().st_size - 2**16))
            tail = file.read()
        filled = len(tail.rstrip(f" \t\r\n\x1a{self.separator}".encode()))
        return start, at + filled + len(re.split(rb"[\r\n]", tail[filled:])[0]) - start

    def _arrow_batches(self, doubles: Collection[str], mark: str) -> Iterator[Batch]:
        names = self.layout.names
        lone = len(names) == self.width == 1
        numeric = {position for position, name in enumerate(names) if name in doubles}
        types = {
            str(at): pa.float64() if at in numeric else pa.string() for at in range(self.width)
        }
        block = self._block_bytes
        start, size = self._span()
        reader = arrow_csv.open_csv(
            # Closed by hand, its descriptor could be reused under a read-ahead thread.
            pa.OSFile(str(self.path)).get_stream(start, size),
            arrow_csv.ReadOptions(
                use_threads=size > block, block_size=block, column_names=list(types)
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
        for batch in reader:
            columns = [null_if_empty(c) if _is_text(c) else c for c in batch.columns]
            if any(cells.null_count < len(cells) for cells in columns[len(names) :]):
                raise pa.ArrowInvalid("A row goes on after the last column.")
            columns = columns[: len(names)]
            columns += [pa.nulls(len(batch), pa.string())] * (len(names) - len(columns))
            unusual = [c for c in columns if _is_text(c) and _beyond_plain_ascii(c)]
            for cells in unusual:
                cells.validate(full=True)
            # Stray quotes can join many rows into one of the right width.
            if any(map(_has_newline, unusual)):
                self.check_quotes()
            blank = _blank_rows(columns, self.keeps_gaps or bool(doubles) or not lone)
            if blank.any():
                if doubles or self.keeps_gaps:
                    raise pa.ArrowInvalid("This may be a row of missing values.")
                columns = [cells.filter(from_numpy(~blank)) for cells in columns]
            yield self._batch(columns)

    def _data(self) -> Iterator[Record]:
        width = len(self.layout.names)
        last = self.skipped
        text = lines(self.path)
        if width == 1:
            # `csv` gives the same cell for a line of spaces as for "".
            text = (line.lstrip(" ") for line in text)
        for record in read_records(text, self.separator, self.skipped):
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
