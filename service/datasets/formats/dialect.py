"""How a text file is cut into records and cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from schemas.datasets import MOST_CODES
from schemas.errors import ProblemError
from service.datasets.formats.decoding import LONGEST_LINE
from service.datasets.formats.layout import is_value

_SEPARATORS = ",\t;|"

csv.field_size_limit(LONGEST_LINE)


@dataclass(frozen=True)
class Record:
    """A row of cells, and the lines that it starts and ends on."""

    line: int
    last_line: int
    cells: list[str]


def read_records(
    lines: Iterable[str], separator: str, quote: str = '"', skipped: int = 0
) -> Iterator[Record]:
    rest = islice(lines, skipped, None)
    reader = csv.reader(rest, delimiter=separator, quotechar=quote, skipinitialspace=True)
    last = skipped
    try:
        for cells in reader:
            line, last = last + 1, skipped + reader.line_num
            yield Record(line, last, cells)
    except csv.Error as error:
        raise _open_quote(last + 1) from error


def check_quotes(lines: Iterable[str], separator: str, quote: str, skipped: int) -> None:
    """Refuse a quote that runs over lines and does not end with its cell."""
    padding = re.compile(rf"{quote} +(?={re.escape(separator)}|\s*$)")
    unpadded = (
        padding.sub(quote, line) if f"{quote} " in line else line
        for line in islice(lines, skipped, None)
    )
    reader = csv.reader(
        unpadded, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    while True:
        before = reader.line_num
        try:
            next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Within one line, a stray quote loses no row.
            if reader.line_num > before + 1:
                raise _open_quote(skipped + before + 1) from None


def _open_quote(line: int) -> ProblemError:
    return ProblemError(
        "unclosed_quote",
        f"A quote opens on line {line} and does not close at the end of a cell, so it would "
        'swallow the rows below. Close it, and write a quote inside a cell twice ("").',
    )


def find_quote(head: list[str], separator: str) -> str:
    """Single quotes, where they close every cell that they open, and are no rare ornament."""
    text, between = "".join(head), re.escape(separator)
    if "'" not in text:
        return '"'
    opening = rf"(?:^|(?<=[{between}\r\n])) *"
    closed = re.compile(rf"{opening}'((?:[^'\r\n]|'')*)' *(?=[{between}\r\n]|$)")
    cells = closed.findall(text)
    if re.search(f"{opening}['\"]", closed.sub("", text)):
        return '"'
    # Quotes around a few whole numbers alone say that they are codes, so they stay until typing.
    values = set(cells)
    if len(values) <= MOST_CODES and all(re.fullmatch(r"-?\d+", value) for value in values):
        return '"'
    are_many = len(cells) >= len(head) / 4
    are_needed = any(separator in cell for cell in cells)
    are_names = all(closed.fullmatch(name) for name in head[0].strip().split(separator))
    return "'" if are_many or are_needed or are_names else '"'


def find_separator(head: list[str]) -> str:
    """The one that splits the most rows alike. `csv.Sniffer` is misled by titles."""
    lines = [line for line in head if line.strip() and not line.startswith("#")] or head
    text = "".join(lines)
    # As R's `write.table` names its columns.
    if re.match(r'"[^"\n]*"( "[^"\n]*")+ *[\r\n]', text):
        return " "
    if len(lines) > 1 and not re.search("[\t;|,]", lines[0]) and not is_value(lines[0].strip()):
        one_column = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
        if one_column and "," in text:
            return ";"
    present = [separator for separator in _SEPARATORS if separator in text]
    scores = {each: _score(lines, each, present) for each in present}
    if scores and max(scores.values()) > 0:
        return max(scores, key=scores.__getitem__)
    return " " if lines and _is_spaced([line.strip() for line in lines]) else ","


def _is_spaced(lines: list[str]) -> bool:
    """Rows of numbers, or rows of one width with a number among their strings."""
    values = list(map(is_value, lines[-1].split()))
    if len(values) < 2 or not any(values):
        return False
    alike = len({len(record.cells) for record in read_records(lines, " ")}) == 1
    # A lone number or date may have spaces in it too.
    whole = 2 * sum(map(is_value, lines)) >= len(lines)
    return (alike and not is_value(lines[0])) or (all(values) and not whole)


def _score(lines: list[str], separator: str, present: list[str]) -> float:
    rows = [record.cells for record in read_records(lines, separator)]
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
