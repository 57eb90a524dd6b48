"""What calamine does not tell about a sheet, or not before it has loaded it."""

import re
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,10})"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?'
)


@dataclass
class Survey:
    """Of one sheet's XML. Rows and columns count from 0."""

    # Rows times columns, from the cells' own addresses. A sheet within A to Z counts as small.
    cells: int = 0
    has_merged_cells: bool = False
    # By column, the last row with a formula that has no saved value.
    unsaved: dict[int, int] = field(default_factory=dict)


def sheet_parts(archive: ZipFile) -> dict[str, str]:
    """The file in the archive for each sheet's name."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link, "").removeprefix("/").removeprefix("xl/")
        parts[sheet.get("name", "")] = f"xl/{target}"
    return parts


def survey(archive: ZipFile, part: str) -> Survey:
    # XlsxWriter saves 0 for each formula, and asks the spreadsheet to calculate them all.
    is_uncalculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    with archive.open(part) as sheet:
        return _survey(sheet, is_uncalculated)


def _survey(sheet: IO[bytes], is_uncalculated: bool) -> Survey:
    found, zeros = Survey(), {}
    columns = rows = 0
    tail = b""
    while block := sheet.read(2**22):
        block, tail = tail + block, block[-1_000:]
        for letters in set(re.findall(rb' r="([A-Z]{2,4})\d', block)):
            columns = max(columns, _column_number(letters))
        rows = max([rows, *map(int, re.findall(rb'row r="(\d{1,10})"', block))])
        found.has_merged_cells |= b"mergeCell" in block
        # The block may end within a cell, which the next one then has whole.
        formulas = _FORMULA.findall(block, 0, block.rfind(b"</c>")) if b"</f>" in block else ()
        for letters, row, attributes, value in formulas:
            if value == b"0":
                zeros[_column_number(letters) - 1] = int(row) - 1
            elif value or b't="str"' in attributes:
                is_uncalculated = False
            else:
                found.unsaved[_column_number(letters) - 1] = int(row) - 1
    found.cells = columns * rows
    if is_uncalculated:
        found.unsaved |= zeros
    return found


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
