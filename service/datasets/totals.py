"""A spreadsheet's last row may sum the others, and would be fitted as an outlier."""

import math
import re

import numpy as np

from engine.wording import quoted
from schemas.errors import ProblemError
from service.datasets.formats.source import Source
from service.datasets.table import TypedTable
from service.datasets.typed import Typed

_TOTAL = re.compile(r"(grand )?(totaa?l[es]?|sum(s|a|me|ma)?|somme|gesamt\w*|ergebnis)\b", re.I)


def refuse_totals(table: TypedTable, source: Source) -> None:
    rows = sum(table.sizes)
    filled = [c for c in table.columns if c.type == "number" and abs(c.numbers(-1)[-1]) > 0]
    if rows >= 3 and _ends_in_total(table):
        total = next(filter(_ends_in_sum, filled), None)
    else:
        # With no label to go by, a few small numbers could add up by chance.
        large = [column for column in filled if abs(column.numbers(-1)[-1]) > rows]
        all_sum = rows > 5 and len(large) > 1 and all(map(_ends_in_sum, filled))
        is_total = all_sum and not all(map(_doubles, filled)) and not _ends_as_usual(table)
        total = filled[0] if is_total else None
    if total:
        raise ProblemError(
            "total_row",
            f"At {source.place(rows - 1)}, column {quoted(total.name)} holds the total "
            "of the rows above. Remove that row.",
        )


def _ends_in_total(table: TypedTable) -> bool:
    for column in table.columns:
        if column.values:
            code = int(column.codes(-1)[-1])
            return code >= 0 and _TOTAL.match(str(column.values()[code])) is not None
    return False


def _ends_in_sum(column: Typed) -> bool:
    last = column.numbers(-1)[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        above = sum(np.nansum(column.numbers(batch)) for batch in range(len(column.pieces))) - last
    return math.isclose(above, last, rel_tol=1e-4)


def _doubles(column: Typed) -> bool:
    """In 1, 2, 4, 8 … every row all but sums those above it, and the last is nothing special."""
    earlier, later, last = column.all_numbers()[-3:].tolist()
    steps = ((earlier, later), (later, last))
    return all(math.isclose(before, after / 2, rel_tol=1e-3) for before, after in steps)


def _ends_as_usual(table: TypedTable) -> bool:
    """Whether the last row has one of the usual values in each category, as no total would."""
    categories = [column for column in table.columns if column.values]
    for column in categories:
        codes = np.concatenate([column.codes(batch) for batch in range(len(table.sizes))])
        if codes[-1] < 0 or codes[-1] not in codes[:-1]:
            return False
    return any(column.values and len(column.values()) > 1 for column in categories)
