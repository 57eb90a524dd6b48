"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.wording import listed, quoted
from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.formats.grid import open_grid
from service.datasets.formats.source import Reading, Source, no_rows, unreadable
from service.datasets.numbers import LARGEST_EXACT

# Calamine holds a sheet as a full rectangle, empty cells included.
_CELL_BYTES = 100


def open_workbook(path: Path, reading: Reading) -> Source:
    try:
        _check_size(path, reading)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _sheet(workbook, reading.options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise unreadable("an xlsx workbook", error) from error
    return open_grid(partial(_rows, sheet), Read(format="xlsx", sheet=sheet.name), reading)


def _check_size(path: Path, reading: Reading) -> None:
    limits = reading.limits
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.max_upload_bytes:
            fact = "The workbook holds too many bytes once unzipped"
            raise limits.refusal("max_upload_bytes", fact, "Send fewer rows", status=413)
        if "xl/workbook.xml" not in archive.namelist():
            raise unreadable("an xlsx workbook", "it is another kind of zip file: unzip it")
        for name in archive.namelist():
            with archive.open(name) as part:
                cells = _extent(part) if "worksheets/" in name else 0
            if cells * _CELL_BYTES > limits.max_memory_bytes:
                fact = f"A sheet spans {cells:,} cells, or about {cells * _CELL_BYTES:,} bytes"
                remedy = "Clear any cell far from the table, save it as CSV"
                raise limits.refusal("max_memory_bytes", fact, remedy, status=413)


def _extent(sheet: IO[bytes]) -> int:
    """Rows times columns, from the cells' own addresses. A sheet within A to Z counts as small."""
    columns = rows = 0
    tail = b""
    while block := sheet.read(2**22):
        block, tail = tail + block, block[-40:]
        for letters in set(re.findall(rb' r="([A-Z]{2,4})\d', block)):
            columns = max(columns, _column_number(letters))
        rows = max([rows, *map(int, re.findall(rb'row r="(\d{1,10})"', block))])
    return columns * rows


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    """The one named, or else the first that shows a table."""
    if name is not None:
        if name not in workbook.sheet_names:
            raise ProblemError(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(name)}. Set the form field `sheet` to one "
                f"of {listed(workbook.sheet_names, 50)}.",
            )
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    narrow = None
    for entry in workbook.sheets_metadata:
        if entry.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
            if sheet.height > 1 and sheet.width > 1:
                return sheet
            narrow = narrow or (sheet if sheet.height else None)
    if narrow is None:
        raise no_rows()
    return narrow


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    # Excel has one kind of number, and shows a whole one without a fraction.
    for row in sheet.iter_rows():
        yield [
            int(cell)
            if type(cell) is float and cell.is_integer() and abs(cell) < LARGEST_EXACT
            else (None if cell == "" else cell)
            for cell in row
        ]
