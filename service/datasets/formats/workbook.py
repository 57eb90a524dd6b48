"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.wording import listed, quoted
from schemas.datasets import Read
from schemas.errors import ProblemError
from service.datasets.formats.archives import ZIP_ERRORS
from service.datasets.formats.grid import open_grid
from service.datasets.formats.sheet_xml import Survey, sheet_parts, survey
from service.datasets.formats.source import Reading, Source, no_rows, unreadable
from service.datasets.numbers import LARGEST_EXACT

# Calamine holds a sheet as a full rectangle, empty cells included.
_CELL_BYTES = 100
# Calamine loads a sheet whole, so the other sheets' names are read from this much XML at most.
_OTHER_SHEETS_BYTES = 2**23
_MOST_OTHER_NAMES = 200


def open_workbook(path: Path, reading: Reading) -> Source:
    try:
        with ZipFile(path) as archive, path.open("rb") as file:
            if sum(part.file_size for part in archive.infolist()) > reading.limits.max_upload_bytes:
                fact = "The workbook holds too many bytes once unzipped"
                raise reading.limits.refusal("max_upload_bytes", fact, "Send less", status=413)
            with CalamineWorkbook.from_filelike(file) as cells:
                return _Workbook(archive, sheet_parts(archive), cells, reading).open()
    except (*ZIP_ERRORS, KeyError, ParseError, CalamineError) as error:
        raise unreadable("an xlsx workbook", error) from error


@dataclass(frozen=True)
class _Sheet:
    cells: CalamineSheet
    survey: Survey

    @property
    def left(self) -> int:
        """The column at which calamine starts each row."""
        return self.cells.start[1] if self.cells.start else 0


@dataclass(frozen=True)
class _Workbook:
    archive: ZipFile
    parts: dict[str, str]
    cells: CalamineWorkbook
    reading: Reading

    def open(self) -> Source:
        asked = self.reading.options.sheet
        sheet = self._first_table() if asked is None else self._load(asked)
        source = self._source(sheet)
        _refuse_unsaved_formulas(sheet, source, self.reading)
        if asked is not None or self.reading.training:
            return source
        others = self._other_sheets(sheet.cells.name)
        return replace(source, read=source.read.model_copy(update={"other_sheets": others}))

    def _source(self, sheet: _Sheet) -> Source:
        read = Read(format="xlsx", sheet=sheet.cells.name)
        return open_grid(partial(_rows, sheet), read, self.reading)

    def _visible(self) -> list[str]:
        sheets = self.cells.sheets_metadata
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]

    def _load(self, name: str) -> _Sheet:
        if name not in self.cells.sheet_names:
            raise ProblemError(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(name)}. Set the form field `sheet` to one "
                f"of {listed(self.cells.sheet_names, 50)}.",
            )
        found, limits = survey(self.archive, self.parts[name]), self.reading.limits
        if (size := found.cells * _CELL_BYTES) > limits.max_memory_bytes:
            fact = f"A sheet spans {found.cells:,} cells, or about {size:,} bytes"
            remedy = "Clear any cell far from the table, save it as CSV"
            raise limits.refusal("max_memory_bytes", fact, remedy, status=413)
        # The ranges take a second pass over the XML.
        cells = self.cells.get_sheet_by_name(name, load_merged_cells=found.has_merged_cells)
        return _Sheet(cells, found)

    def _first_table(self) -> _Sheet:
        narrow = None
        for sheet in map(self._load, self._visible()):
            has_rows = sheet.cells.height > 1 or sheet.survey.unsaved
            if has_rows and sheet.cells.width > 1:
                return sheet
            narrow = narrow or (sheet if sheet.cells.height else None)
        if narrow is None:
            raise no_rows()
        return narrow

    def _other_sheets(self, chosen: str) -> dict[str, list[str]]:
        others: dict[str, list[str]] = {}
        room = _OTHER_SHEETS_BYTES
        for name in self._visible():
            if name == chosen:
                continue
            size = self.archive.getinfo(self.parts[name]).file_size
            others[name] = []
            if size > room:
                continue
            room -= size
            # A fault in a sheet that is not used is no reason to refuse the file.
            with suppress(ProblemError, CalamineError):
                sheet = self._load(name)
                if sheet.cells.height:
                    others[name] = list(self._source(sheet).names[:_MOST_OTHER_NAMES])
                else:
                    del others[name]
        return others


def _refuse_unsaved_formulas(sheet: _Sheet, source: Source, reading: Reading) -> None:
    for column, name in enumerate(source.names, sheet.left):
        row = sheet.survey.unsaved.get(column, -1)
        if row >= source.read.skipped_lines and reading.wants(name):
            raise ProblemError(
                "unsaved_formula",
                f"At row {row + 1}, column {quoted(name)} holds a formula with no saved value, "
                "as when a program wrote the workbook and no spreadsheet has calculated it. Open "
                "it in Excel or LibreOffice, recalculate and save it, or write the values.",
            )


def _rows(sheet: _Sheet) -> Iterator[list[Any]]:
    rows = _unmerged_rows(sheet.cells)
    return _with_ranges_filled(rows, sheet) if sheet.survey.has_merged_cells else rows


def _unmerged_rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    rows = sheet.iter_rows() if sheet.height else iter(())
    for number in count(1):
        try:
            row = next(rows, None)
        except BaseException as error:
            # Rust's panic is no Exception, and has no class that can be imported.
            if type(error).__name__ not in ("OverflowError", "PanicException"):
                raise
            raise ProblemError(
                "stray_value",
                f"Row {number} has a cell that is formatted as a date or a duration, and is too "
                "large for one. Correct the cell, or format it as a number.",
            ) from None
        if row is None:
            return
        # Excel has one kind of number, and shows a whole one without a fraction.
        yield [
            int(cell)
            if type(cell) is float and cell.is_integer() and abs(cell) < LARGEST_EXACT
            else (None if cell == "" else cell)
            for cell in row
        ]


def _with_ranges_filled(rows: Iterator[list[Any]], sheet: _Sheet) -> Iterator[list[Any]]:
    """A merged range has its value in its first cell alone."""
    starting: dict[int, list[tuple[range, int]]] = {}
    for (top, left), (bottom, right) in sheet.cells.merged_cell_ranges:
        columns = range(left - sheet.left, min(right + 1 - sheet.left, sheet.cells.width))
        if columns and columns.start >= 0:
            starting.setdefault(top, []).append((columns, bottom))
    # By column, the value and the last row of the latest range.
    fills: dict[int, tuple[Any, int]] = {}
    for number, row in enumerate(rows):
        for column, (value, bottom) in fills.items():
            if number <= bottom:
                row[column] = value
        is_alone = row.count(None) == len(row) - 1
        for columns, bottom in starting.get(number, ()):
            is_title = is_alone and len(columns) > 1
            if not is_title:
                value = row[columns.start]
                row[columns.start : columns.stop] = [value] * len(columns)
                fills |= dict.fromkeys(columns, (value, bottom))
        yield row
