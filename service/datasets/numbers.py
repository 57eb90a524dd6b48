"""Numbers as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.datasets.arrays import (
    Flags,
    Floats,
    Ints,
    from_numpy,
    from_strings,
    text_bytes,
    to_flags,
    to_numpy,
    with_text,
)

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
LARGEST_EXACT = 2**53

_MISSING = from_strings(sorted(MISSING))
_NULL = pa.nulls(1, pa.string())[0]
_SIGN = "[-+−–]"
_GAP = "[ \u00a0\u2009\u202f]"
_UNITS = (("$", "USD"), ("€", "EUR"), ("£", "GBP"), ("¥",), ("₹",), ("CHF",), ("%",))
_UNIT = rf"(?:US\$|R\$|{'|'.join(re.escape(sign) for unit in _UNITS for sign in unit)})"
# Zero, in a spreadsheet's accounting format.
_NIL = f"^(?:[$€£¥₹]{_GAP}*-|-{_GAP}*[$€£¥₹])$"
_INFINITE = f"^{_SIGN}?(?i:inf|infinity|∞)$"


def _pattern(thousands: str, fraction: str) -> str:
    groups = rf"[1-9]\d{{0,2}}(?:(?:{thousands})+|(?:(?:{_GAP}|['’])\d{{3}})+)"
    digits = rf"(?:(?:\d+|{groups})(?:{fraction})?|{fraction})(?:[eE]{_SIGN}?\d+)?"
    before, after = f"(?:{_UNIT}{_GAP}?)", f"(?:{_GAP}?{_UNIT})?"
    signed = f"(?:{_SIGN}?{before}?|{before}{_SIGN}){digits}{after}"
    # Accounts put a negative amount in brackets.
    return rf"^(?:{signed}|{before}?\({before}?{digits}{after}\))$"


# The optional pairs are India's lakhs and crores: 12,34,567.
_PATTERNS = {".": _pattern(r"(?:,\d\d){0,3},\d{3}", r"\.\d+"), ",": _pattern(r"\.\d{3}", r",\d+")}
_PATTERNS["."] += rf"|^{_SIGN}?\d+\.(?:[eE][-+]?\d+)?$"
_MATCHERS = {mark: re.compile(pattern, re.ASCII).match for mark, pattern in _PATTERNS.items()}
_ANY_NUMBER = re.compile("|".join([*_PATTERNS.values(), _INFINITE, _NIL]), re.ASCII)
_TO_DOUBLE = pc.CastOptions(pa.float64())


@dataclass(frozen=True)
class Plain:
    values: Floats
    kind: Literal["integer", "decimal", "datetime"]


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def missing_marks(cells: pa.Array) -> Flags:
    return to_flags(pc.is_in(pc.ascii_lower(cells), value_set=_MISSING))


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(cell) is not None


def formula_errors(cells: pa.Array) -> Flags:
    """Such as #DIV/0!, #WERT! and #NAME?, or the #### of a column that was too narrow."""
    return to_flags(pc.match_substring_regex(cells, r"^#(?:[\p{Lu}/0¡¿]+[!?]|##+)$"))


def evident_mark(columns: Iterable[pa.Array]) -> Mark | None:
    """The decimal mark that these first rows prove, unless they show both or neither."""
    found: set[Mark] = set()
    for cells in columns:
        raw = text_bytes(cells)[1].tobytes()
        if not any(mark.encode() in raw for mark in MARKS if mark not in found):
            continue
        values = [cell.strip() for cell in cells.to_pylist() if cell]
        values = [value for value in values if not is_missing(value)]
        fitting = [mark for mark in MARKS if all(map(_MATCHERS[mark], values))]
        if len(fitting) == 1:
            found.update(fitting)
    return found.pop() if len(found) == 1 else None


def without_marks(cells: pa.Array) -> pa.Array:
    """Trimmed, and null where a cell says that it is missing."""
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(from_numpy(missing_marks(cells)), _NULL, cells)


def plain_numbers(cells: pa.Array, mark: Mark | None) -> Plain | None:
    """The quick way, for bare finite numbers. None where the cells need a closer look."""
    offsets, data = text_bytes(cells)
    raw = data.tobytes()
    if mark != "." and b"." in raw:
        return None
    if mark == ",":
        raw = raw.replace(b",", b".")
        cells = with_text(cells, raw)
    whole = not (b"." in raw or b"e" in raw or b"E" in raw)
    if whole and raw:
        lengths = offsets[1:] - offsets[:-1]
        leading_zero = (data.take(offsets[:-1], mode="clip") == ord("0")) & (lengths > 1)
        if leading_zero.any() or lengths.max() > 15:
            return None
    try:
        values = to_numpy(pc.call_function("cast", [cells], _TO_DOUBLE), np.float64)
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(values).any() else Plain(values, "integer" if whole else "decimal")


def read_numbers(values: pa.Array, mark: str) -> Floats:
    """Each trimmed value with this decimal mark, or NaN where it is no number that way."""
    numbers = np.full(len(values), np.nan)
    fits = pc.match_substring_regex(values, _PATTERNS[mark])
    bare = values.filter(fits)
    if len(bare) < len(values):
        numbers[to_flags(pc.match_substring_regex(values, _INFINITE))] = np.inf
        numbers[to_flags(pc.match_substring_regex(values, _NIL))] = 0
    if not len(bare):
        return numbers
    raw = text_bytes(bare)[1].tobytes()
    for old in ("−", "–", "(", "EUR"):
        if old.encode() in raw:
            bare = pc.replace_substring(bare, old, "" if old.isalpha() else "-")
    bare = _only(bare, f"0123456789eE-{mark}")
    bare = with_text(bare, text_bytes(bare)[1].tobytes().replace(b",", b"."))
    numbers[to_flags(fits)] = to_numpy(pc.cast(bare, pa.float64()), np.float64)
    return numbers


def _only(cells: pa.Array, characters: str) -> pa.Array:
    """The cells, none of them empty, without any other character."""
    offsets, data = text_bytes(cells)
    raw, others = data.tobytes(), bytes(set(range(256)) - set(characters.encode()))
    kept = np.frombuffer(raw.translate(bytes(byte not in others for byte in range(256))), np.uint8)
    offsets[1:] = np.add.reduceat(kept, offsets[:-1], dtype=np.int32).cumsum()
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(raw.translate(None, others))]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)


def in_another_unit(values: pa.Array, numbers: Floats) -> Flags:
    """The values with a currency or percent sign other than the first one's."""
    raw = text_bytes(values)[1].tobytes()
    units = np.zeros(len(values), np.int8)
    for code, signs in enumerate(_UNITS, 1):
        for sign in signs:
            if sign.encode() in raw:
                units[to_flags(pc.match_substring(values, sign))] = code
    # Beside 12%, a bare 0.5 may mean half or a two-hundredth.
    counted: Flags = (units > 0) | (b"%" in raw) & (np.abs(numbers) > 0)
    return np.asarray(counted & (units != units[counted.argmax()]))


def has_fraction(values: pa.Array, mark: str) -> bool:
    return bool(to_flags(pc.match_substring_regex(values, rf"[{mark}]|\d[eE]")).any())


def are_codes(values: pa.Array, rows: Ints, numbers: Floats) -> bool:
    """Whether these digits would lose something as numbers: leading zeros, or their last places.

    `rows` says how many rows hold each value.
    """
    digits = to_flags(pc.match_substring_regex(values, r"^-?\d+$"))
    if not digits[~np.isnan(numbers)].all():
        return False
    long = values.filter(from_numpy(digits & (np.abs(numbers) >= LARGEST_EXACT)))
    if any(len(text) > 300 or int(text) != float(text) for text in map(str, long)):
        return True
    padded = to_flags(pc.match_substring_regex(values, r"^0\d+$"))
    if not padded.any():
        return False
    widths = np.diff(text_bytes(values)[0])[digits]
    return bool(np.ptp(widths) == 0 or rows[padded].sum() >= 0.05 * rows.sum())
