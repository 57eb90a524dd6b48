"""Dates and times as people write them, to seconds since the epoch. No zone means UTC."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Floats
from service.datasets.strings import matches

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

# Not `calendar.month_name`, which follows the server's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NAME = f"(?:{'|'.join(month[:3] for month in _MONTHS)})[a-z]*"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_NAME})(?:st|nd|rd|th)?(?P<separator>[-/., ]+)"
    rf"(?P<b>\d\d?|{_NAME})(?:st|nd|rd|th)?[-/., ]+(?P<c>\d{{4}}|\d\d?)\.?"
    r"(?:(?:t|,? +| at )(?P<clock>\d\d?:\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"[ \u202f]?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?P<zone>[-+]\d\d?(?::?\d\d)?)?)?$"
).replace(r"\u202f", "\u202f")
# A month alone stands for its first day, and Stata and SAS write 14mar2024.
_SHORT_FORMS = {
    rf"^(\d\d?)({_NAME})(\d{{4}})$": r"\1-\2-\3",
    rf"^(\d{{4}})[-/](\d\d|{_NAME})$": r"\1-\2-01",
    rf"^(\d\d|{_NAME})[-/ ](\d{{4}})$": r"\2-\1-01",
}
_MATCHERS = [re.compile(pattern, re.ASCII).match for pattern in (_DATE, *_SHORT_FORMS)]
_FIELDS = {"d": "d", "m": "m", "b": "m", "B": "m", "y": "y", "Y": "y"}


def is_date(cell: str) -> bool:
    lower = cell.lower()
    return any(match(lower) for match in _MATCHERS)


def as_seconds(stamps: pa.Array) -> Floats:
    """Of an Arrow date or timestamp."""
    zone = getattr(stamps.type, "tz", None)
    micros = stamps.cast(pa.timestamp("us", zone), safe=False).view(pa.int64())
    return np.asarray(micros, np.float64) / 1e6


def iso_dates(values: pa.Array) -> Floats | None:
    """By Arrow's cast, where every cell is ISO 8601, all with a zone or all without."""
    first = values.drop_null().slice(0, 1)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so one cell goes ahead.
            first.cast(pa.timestamp("us", zone))
            return as_seconds(values.cast(pa.timestamp("us", zone)))
    return None


def read_dates(values: pa.Array, patterns: Sequence[str]) -> dict[str, Floats]:
    """The trimmed values by each strptime pattern, with NaN for what is no date that way.

    A pattern gives the order of day, month and year to any usual spelling. Only what is spelt
    otherwise has to match it exactly.
    """
    text = pc.ascii_lower(values)
    for pattern, replacement in _SHORT_FORMS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    usual = matches(text, _DATE)
    parts = pc.extract_regex(text.filter(usual), _DATE)
    time = _time_of_day(parts)
    readings = {}
    for pattern in patterns:
        seconds = np.full(len(values), np.nan)
        seconds[usual] = (_days(parts, pattern) * 86_400e6 + time) / 1e6
        if pattern not in (DAY_FIRST, MONTH_FIRST):
            _fill_exactly(seconds, values, pattern)
        readings[pattern] = seconds
    return readings


def _fill_exactly(seconds: Floats, values: pa.Array, pattern: str) -> None:
    left = np.isnan(seconds)
    texts = values.filter(left).to_pylist()
    for tried, (position, text) in enumerate(zip(np.flatnonzero(left), texts, strict=True)):
        with suppress(ValueError):
            moment = datetime.strptime(text, pattern)
            # strptime would take the month 202411 for 1 January.
            if not text.isdigit() or len(text) == len(moment.strftime(pattern)):
                seconds[position] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        # Give up early on a column that holds something else.
        if tried == 100 and np.isnan(seconds).all():
            return


def _each(parts: pa.StructArray, name: str, read: Callable[[str], float]) -> Floats:
    """A part has few distinct values, so Python reads each of those once."""
    coded = parts.field(name).dictionary_encode()
    numbers = np.array([read(text) for text in coded.dictionary.to_pylist()], np.float64)
    return np.asarray(numbers[coded.indices.to_numpy()])


def _number(text: str) -> float:
    if text.isdigit():
        return int(text)
    return next((n for n, month in enumerate(_MONTHS, 1) if month.startswith(text)), np.nan)


def _digits(text: str) -> int:
    """0 for a month's name."""
    return len(text) if text.isdigit() else 0


def _days(parts: pa.StructArray, pattern: str) -> Floats:
    numbers = np.array([_each(parts, name, _number) for name in "abc"])
    widths = np.array([_each(parts, name, _digits) for name in "abc"])
    stated = "".join(_FIELDS.get(letter, "") for letter in re.findall("%(.)", pattern))
    order = stated if sorted(stated) == list("dmy") else "ymd"

    def positions(order: str) -> list[list[int]]:
        return [[order.index(field)] for field in "ymd"]

    year_first = "ydm" if order == "ydm" else "ymd"
    starts_with_year, starts_with_name = widths[0] == 4, widths[0] == 0
    day_then_name = (widths[1] == 0) & ((order != "ymd") | (widths[2] == 4))
    where = np.select(
        [starts_with_year, starts_with_name, day_then_name],
        [np.array(positions(each)) for each in (year_first, "mdy", "dmy")],
        positions(order),
    )
    year, month, day = np.take_along_axis(numbers, where, axis=0)
    year_width = np.take_along_axis(widths, where, axis=0)[0]
    # As strptime does: 69 is 1969, and 68 is 2068.
    year = np.where(year_width == 2, year + np.where(year < 69, 2000, 1900), year)

    # Neither a list (1, 2, 10) nor a version (1.2.10) is a date.
    named = (widths == 0).any(axis=0)
    joined = _each(parts, "separator", lambda text: text[0] in "-/.") == 1
    version = (_each(parts, "separator", lambda text: text == ".") == 1) & (year_width == 2)
    valid = named | (joined & ~(version & (widths == 1).any(axis=0)))
    valid &= (year_width >= 2) & (month >= 1) & (month <= 12) & (day >= 1) & ~np.isnan(year)

    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, following = (
        (months + ahead).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for ahead in (0, 1)
    )
    return np.where(valid & (day <= following - first), first + day - 1, np.nan)


def _time_of_day(parts: pa.StructArray) -> Floats:
    """In microseconds, which doubles hold exactly."""
    minutes = _each(parts, "clock", _minutes)
    half = _each(parts, "half", lambda text: {"am": 0, "pm": 720}.get(text, np.nan))
    minutes = np.where(np.isnan(half), minutes, minutes % 720 + half)
    second = _each(parts, "second", lambda text: float(text.replace(",", ".") or 0))
    micros = (minutes - _each(parts, "zone", _zone)) * 60e6 + np.round(second * 1e6)
    return np.where(second < 61, micros, np.nan)


def _minutes(clock: str) -> float:
    hour, minute = map(int, (clock or "0:0").split(":"))
    return hour * 60 + minute if minute < 60 and (hour, minute) <= (24, 0) else np.nan


def _zone(text: str) -> float:
    digits = text[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits or 0), 0)
    return (hours * 60 + minutes) * (-1 if text.startswith("-") else 1)
