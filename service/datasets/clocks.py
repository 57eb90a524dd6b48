"""Times of day and durations as people write them, to seconds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Floats
from service.datasets.strings import extracted, matches

_AMOUNT = r"\d+(?:[.,]\d+)?"
_TIME = (
    r"^(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    "[ \u00a0\u202f]?(?:(?P<half>[ap])\\.?m\\.?)?z?$"
)
_DOTTED_TIME = r"^(\d\d)\.(\d\d)\.(\d\d)$"
# The words for each unit of time, and its seconds. Months and years have no one length.
_UNITS = {
    "weeks": ("w|wks?|weeks?", 604_800),
    "days": ("d|days?", 86_400),
    "hours": ("h|hrs?|hours?", 3_600),
    "minutes": ("m|mins?|minutes?", 60),
    "seconds": ("s|secs?|seconds?", 1),
    "milliseconds": ("ms", 0.001),
}
_PARTS = "".join(
    rf"(?:(?P<{name}>{_AMOUNT}) ?(?:{words})\.?,? ?)?" for name, (words, _) in _UNITS.items()
)
_CLOCK = r"\+?(?P<first>\d+):(?P<middle>[0-5]\d)(?::(?P<last>[0-5]\d))?(?P<fraction>[.,]\d+)?"
_DURATION = f"^(?P<sign>-?){_PARTS}(?:{_CLOCK})?$"
# ISO 8601. An M before the T is months.
_ISO = rf"^(-?)P(\d+[WD])?(?:T((?:{_AMOUNT}[HMS])+))?$"
_IS_TIME = re.compile(f"(?=.*[:m]){_TIME}|{_DOTTED_TIME}", re.ASCII | re.IGNORECASE)
_IS_DURATION = re.compile(f"(?=.*[0-9])(?:{_DURATION}|{_ISO})", re.ASCII | re.IGNORECASE)


def is_time(cell: str) -> bool:
    return _IS_TIME.match(cell) is not None


def is_duration(cell: str) -> bool:
    return _IS_DURATION.match(cell) is not None


def _amounts(cells: pa.Array) -> Floats:
    """NaN for a part that is absent."""
    filled = pc.if_else(pc.equal(cells, ""), None, pc.replace_substring(cells, ",", "."))
    return np.asarray(filled.cast(pa.float64()))


def read_times(values: pa.Array) -> Floats:
    """Seconds since midnight, or NaN for what is no time of day."""
    text = pc.replace_substring_regex(pc.ascii_lower(values), _DOTTED_TIME, r"\1:\2:\3")
    parts = extracted(text, _TIME)
    hour, minute, second = (_amounts(parts[name]) for name in ("hour", "minute", "second"))
    am, pm = (np.asarray(pc.equal(parts["half"], half)) for half in "ap")
    valid = np.where(am | pm, hour <= 12, ~np.isnan(minute))
    hour = np.select([am, pm], [hour % 12, hour % 12 + 12], hour)
    seconds = 3_600 * hour + 60 * np.nan_to_num(minute) + np.nan_to_num(second)
    return np.where(valid & (seconds <= 86_400), seconds, np.nan)


def read_durations(values: pa.Array, minutes_first: bool) -> Floats:
    """Seconds, or NaN for what is no duration. `minutes_first` reads 12:30 as 750."""
    text = pc.ascii_lower(pc.replace_substring_regex(values, _ISO, r"\1\2\3"))
    parts = extracted(text, _DURATION)
    amounts = np.array([_amounts(parts[name]) * size for name, (_, size) in _UNITS.items()])
    first, middle, last, fraction = (
        _amounts(parts[name]) for name in ("first", "middle", "last", "fraction")
    )
    no_hours = np.isnan(last) & (minutes_first | ~np.isnan(fraction))
    clock = (60 * first + middle) * np.where(no_hours, 1, 60) + np.nansum([last, fraction], axis=0)
    worded = np.nansum(amounts, axis=0)
    # pandas and Python write minus an hour as -1 days +23:00:00.
    counts_back = ~np.isnan(amounts[1]) & ~np.isnan(clock)
    negative = np.where(counts_back, clock - worded, -worded - np.nan_to_num(clock))
    seconds = np.where(pc.equal(parts["sign"], "-"), negative, worded + np.nan_to_num(clock))
    # 3D and 2H are codes.
    unread = (np.isnan(amounts).all(axis=0) & np.isnan(clock)) | matches(values, r"^\d+[A-Z]$")
    return np.where(unread, np.nan, seconds)


def shows_minutes_first(values: pa.Array) -> bool:
    """Whether 12:30 stands beside a stopwatch's 1:02:03 or 9:58.4."""
    has_two_parts = matches(values, r"^\d+:\d\d$").any()
    return bool(has_two_parts and matches(values, r"^\d+:\d\d[:.,]\d").any())
