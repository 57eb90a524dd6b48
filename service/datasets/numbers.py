"""Numbers as people write them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags, Floats, Ints
from service.datasets.strings import concatenated, matches

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")

# Among numbers and dates, in any case. In a category they are values.
MISSING = frozenset(
    [
        *("", "?", "-", "--", "–", "—", ".", "..", "\\n", "na", "n/a", "n.a.", "<na>"),
        *("nan", "-nan", "nat", "null", "(null)", "[null]", "none"),
        # Excel's in English, German, the Romance languages and Dutch, SPSS's, and MySQL's.
        *("#n/a", "#nv", "#n/d", "#n/b", "#null!", "0000-00-00", "0000-00-00 00:00:00"),
    ]
)
NO_UNIT = "no unit"
LARGEST_EXACT = 2**53
_EXACT_DIGITS = 15

_MISSING = pa.array(sorted(MISSING))
_SIGN = "[-+−–]"
_SPACE = "[ \u00a0\u2009\u202f]"
_UNITS = (("$", "USD"), ("€", "EUR"), ("£", "GBP"), ("¥",), ("₹",), ("CHF",), ("%",))
_UNIT = rf"(?:US\$|R\$|{'|'.join(re.escape(sign) for unit in _UNITS for sign in unit)})"
# Zero, in a spreadsheet's accounting format.
_NIL = f"^(?:[$€£¥₹]{_SPACE}*-|-{_SPACE}*[$€£¥₹])$"
_INFINITE = f"^{_SIGN}?(?i:inf|infinity|∞)$"


def _pattern(thousands: str, fraction: str) -> str:
    groups = rf"[1-9]\d{{0,2}}(?:(?:{thousands})+|(?:(?:{_SPACE}|['’])\d{{3}})+)"
    digits = rf"(?:(?:\d+|{groups})(?:{fraction})?|{fraction})(?:[eE]{_SIGN}?\d+)?"
    before, after = f"(?:{_UNIT}{_SPACE}?)", f"(?:{_SPACE}?{_UNIT})?"
    signed = f"(?:{_SIGN}?{before}?|{before}{_SIGN}){digits}{after}"
    # SAP puts the minus last. Without a fraction, 2- is more likely a grade.
    minus_last = rf"(?:\d+|{groups}){fraction}-"
    # Accounts put a negative amount in brackets.
    return rf"^(?:{signed}|{minus_last}|{before}?\({before}?{digits}{after}\))$"


# The optional pairs are India's lakhs and crores: 12,34,567.
_PATTERNS = {".": _pattern(r"(?:,\d\d){0,3},\d{3}", r"\.\d+"), ",": _pattern(r"\.\d{3}", r",\d+")}
_PATTERNS["."] += rf"|^{_SIGN}?\d+\.(?:[eE][-+]?\d+)?$"
_MATCHERS = {mark: re.compile(pattern, re.ASCII).match for mark, pattern in _PATTERNS.items()}
_ANY_NUMBER = re.compile("|".join([*_PATTERNS.values(), _INFINITE, _NIL]), re.ASCII)


@dataclass(frozen=True)
class Plain:
    values: Floats
    kind: Literal["integer", "decimal", "datetime", "duration"]


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def missing_markers(cells: pa.Array) -> Flags:
    return np.asarray(pc.is_in(pc.ascii_lower(cells), value_set=_MISSING))


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(cell) is not None


def are_numbers(cells: pa.Array) -> Flags:
    return matches(cells, _ANY_NUMBER.pattern)


def formula_errors(cells: pa.Array) -> Flags:
    """Such as #DIV/0!, #WERT! and #NAME?, or the #### of a column that was too narrow."""
    return matches(cells, r"^#(?:[\p{Lu}/0¡¿]+[!?]|##+)$")


def evident_mark(columns: Iterable[pa.Array]) -> Mark | None:
    """The decimal mark that these first rows prove, unless they show both or neither."""
    found: set[Mark] = set()
    for cells in columns:
        values = [cell.strip() for cell in cells.to_pylist() if cell]
        values = [value for value in values if not is_missing(value)]
        fitting = [mark for mark in MARKS if all(map(_MATCHERS[mark], values))]
        if len(fitting) == 1:
            found.update(fitting)
    return found.pop() if len(found) == 1 else None


def without_markers(cells: pa.Array) -> pa.Array:
    """Trimmed, and null where a cell says that it is missing."""
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(missing_markers(cells), None, cells)


def plain_numbers(cells: pa.Array, mark: Mark | None) -> Plain | None:
    """Bare finite numbers, by Arrow's cast. None where the cells need a closer look."""
    if mark != "." and b"." in concatenated(cells):
        return None
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    try:
        values = np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    if np.isinf(values).any():
        return None
    if (np.floor(values) < values).any() or _has_point_or_exponent(concatenated(cells)):
        return Plain(values, "decimal")
    lengths = pc.binary_length(cells).fill_null(0).to_numpy()
    starts_with_zero = np.asarray(pc.starts_with(cells, "0").fill_null(False))
    may_be_code = (starts_with_zero & (lengths > 1)) | (lengths > _EXACT_DIGITS)
    return None if may_be_code.any() else Plain(values, "integer")


def _has_point_or_exponent(text: bytes) -> bool:
    return b"." in text or b"e" in text or b"E" in text


def read_numbers(values: pa.Array, mark: str) -> Floats:
    """Each trimmed value with this decimal mark, or NaN where it is no number that way."""
    numbers = np.full(len(values), np.nan)
    fits = matches(values, _PATTERNS[mark])
    bare = pc.replace_substring_regex(values.filter(fits), "[−–(]", "-")
    if pc.any(pc.ends_with(bare, "-")).as_py():
        bare = pc.replace_substring_regex(bare, "^(.*)-$", r"-\1")
    # The E of EUR is no exponent.
    bare = pc.replace_substring_regex(bare, f"EUR|[^0-9eE{mark}-]", "")
    numbers[fits] = pc.replace_substring(bare, ",", ".").cast(pa.float64())
    numbers[matches(values, _INFINITE)] = np.inf
    numbers[matches(values, _NIL)] = 0
    return numbers


def in_each_mark(values: pa.Array) -> dict[str, Floats]:
    return {mark: read_numbers(values, mark) for mark in MARKS}


def by_sign(values: pa.Array, notations: Mapping[str, Floats]) -> dict[str, Flags]:
    """The values with each currency or percent sign."""
    text = concatenated(values)
    found = {
        signs[0]: matches(values, "|".join(map(re.escape, signs)))
        for signs in _UNITS
        if any(sign.encode() in text for sign in signs)
    }
    if "%" in found:
        # Beside 12%, a bare 0.5 may mean half or a two-hundredth.
        signed = np.any(list(found.values()), axis=0)
        found[NO_UNIT] = ~signed & (np.abs(np.fmax(*notations.values())) > 0)
    return found


def has_fraction(values: pa.Array, mark: str) -> bool:
    return bool(matches(values, rf"[{mark}]|\d[eE]").any())


def are_codes(values: pa.Array, rows: Ints, numbers: Floats) -> bool:
    """Whether these digits would lose something as numbers: leading zeros, or their last places.

    `rows` says how many rows hold each value.
    """
    digits = matches(values, r"^-?\d+$")
    if not digits[~np.isnan(numbers)].all():
        return False
    long = values.filter(digits & (np.abs(numbers) >= LARGEST_EXACT))
    if any(len(text) > 300 or int(text) != float(text) for text in map(str, long)):
        return True
    padded = matches(values, r"^0\d+$")
    if not padded.any():
        return False
    widths = pc.binary_length(values).to_numpy()[digits]
    return bool(np.ptp(widths) == 0 or rows[padded].sum() >= 0.05 * rows.sum())
