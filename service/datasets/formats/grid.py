"""Rows of Python values under a header or none: a sheet, or a JSON list of lists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.formats.layout import find_layout
from service.datasets.formats.objects import as_cells, as_text
from service.datasets.formats.source import Batch, Reading, Source

_HEAD_ROWS = 150
_BATCH_CELLS = 2**20


def open_grid(grid: Callable[[], Iterable[Sequence[Any]]], read: Read, reading: Reading) -> Source:
    """`grid` gives the rows from the first on, with None for a blank cell."""
    head = [[as_text(cell).strip() for cell in row] for row in islice(grid(), _HEAD_ROWS)]
    layout = find_layout(head, reading)
    names, skipped = layout.names, layout.start + 1 if layout.header else layout.start
    reading.check_names(names, f"row {layout.start + 1}")
    # JSON has no blank rows by accident.
    keeps_blanks = read.format == "json" or layout.keeps_blank_rows(head, reading)

    def numbered() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in enumerate(islice(grid(), skipped, None), skipped + 1):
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
    return Source(read.model_copy(update=found), batches, place, layout.unnamed)
