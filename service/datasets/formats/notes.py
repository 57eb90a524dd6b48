"""A note that a blank row sets apart below a table."""

import re
from collections.abc import Sequence

from service.datasets.formats.layout import Row, is_value
from service.datasets.numbers import is_missing

# A note is looked for in this many last rows.
TAIL_ROWS = 40
_LABELLED = re.compile(r"\W*(sources?|notes?|quelle|fuente|fonte|exported|generated)\b.*:", re.I)
_SENTENCE = re.compile(r"[#*©†]|.*:( |$)|(\S+ +){3}\S")


def table_end(tail: Sequence[Row]) -> int:
    """How many of these last rows, whose cells are trimmed, come before a note and its gap."""
    filled = [position for position, row in enumerate(tail) if any(row)]
    for index, start in enumerate(filled[2:], 2):
        before_last, last = filled[index - 2 : index]
        is_apart = start > last + 1
        if is_apart and len(tail[before_last]) == len(tail[last]):
            note = [tail[position] for position in filled[index:]]
            if _opens_note(note[0], tail[last]) and all(_is_loose(row, tail[last]) for row in note):
                return last + 1
    return len(tail)


def _opens_note(row: Row, last: Row) -> bool:
    """`last` is the table's last row. In doubt, this one is a row too."""
    text = next(filter(None, row))
    if _LABELLED.match(text):
        return True
    if len(last) == 1 or is_value(text):
        return False
    if _SENTENCE.match(text):
        return True
    is_short_phrase = " " in text and len(row) < len(last)
    return (is_short_phrase or _has_word_for_value(row, last)) and not any(map(is_value, row))


def _has_word_for_value(row: Row, last: Row) -> bool:
    return is_value(last[0]) and not (is_value(row[0]) or is_missing(row[0]))


def _is_loose(row: Row, last: Row) -> bool:
    """Whether the row has not the shape of the table's rows."""
    cells = list(filter(None, row))
    if _LABELLED.match(cells[0]):
        return True
    if len(cells) == 1:
        return not is_value(cells[0])
    # Separators cut a sentence into pieces.
    is_misshapen = len(row) != len(last) or _has_word_for_value(row, last)
    return is_misshapen and not any(map(is_value, cells[:-1])) and " " in cells[0]
