"""Rows of Python values under a header or none: a sheet, or a JSON list of lists."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.formats.layout import find_layout
from service.datasets.formats.notes import TAIL_ROWS, table_end
from service.datasets.formats.objects import as_cells, as_text
from service.datasets.formats.source import Batch, Reading, Source

_HEAD_ROWS = 150
_BATCH_CELLS = 2**20


def open_grid(grid: Callable[[], Iterable[Sequence[Any]]], read: Read, reading: Reading) -> Source:
    """`grid` gives the rows from the first on, with None for a blank cell."""
    head = list(map(_texts, islice(grid(), _HEAD_ROWS)))
    layout = find_layout(head, reading)
    names, skipped = layout.names, layout.body
    reading.check_names(names, f"row {layout.start + 1}")
    # JSON has no blank rows by accident, and no notes.
    is_json = read.format == "json"
    keeps_blanks = (
        is_json or (reading.training and len(names) > 1) or layout.keeps_blank_rows(head, reading)
    )
    if not is_json and not layout.header:
        # A sheet's margin is not part of its table.
        skipped += next((at for at, row in enumerate(head[skipped:]) if any(row)), 0)

    def numbered() -> Iterator[tuple[int, Sequence[Any]]]:
        rows = islice(grid(), skipped, None)
        for number, row in enumerate(rows if is_json else _without_note(rows), skipped + 1):
            if not row and reading.training:
                row = [None] * len(names)
            if not (row and keeps_blanks) and not any(map(str.strip, map(as_text, row))):
                continue
            if len(row) < len(names) or any(map(as_text, row[len(names) :])):
                raise ProblemError(
                    "ragged_row",
                    f"Row {number} has {len(row)} cells, and the table has {len(names)} columns. "
                    "Correct or remove the row.",
                )
            yield number, row

    def batches() -> Iterator[Batch]:
        rows = (row for _, row in numbered())
        while block := list(islice(rows, max(500, _BATCH_CELLS // len(names)))):
            columns = zip(names, zip(*block, strict=False), strict=False)
            yield Batch(
                len(block), {n: as_cells(cells) for n, cells in columns if reading.wants(n)}, names
            )

    def place(row: int) -> str:
        return f"row {next(islice(numbered(), row, None))[0]}"

    found = {"header": layout.header, "skipped_lines": layout.start}
    return Source(read.model_copy(update=found), batches, place, layout.unnamed, names)


def _texts(row: Sequence[Any]) -> list[str]:
    return [as_text(cell).strip() for cell in row]


def _without_note(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    tail: deque[Sequence[Any]] = deque()
    for row in rows:
        tail.append(row)
        if len(tail) > TAIL_ROWS:
            yield tail.popleft()
    yield from islice(tail, table_end(list(map(_texts, tail))))
