"""Scales, which place values between 0 and 1, and their ticks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Floats

_MARGIN = 0.05
_UNITS = ((1e15, ""), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k"))


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are the ends of the axis after `warp`."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    warp: Callable[[Floats], Floats] = np.asarray
    # A name may be cut short to fit, which a number may not.
    named: bool = False

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies."""
        return (self.warp(np.asarray(values, float)) - self.low) / (self.high - self.low)


def _padded(low: float, high: float) -> tuple[float, float]:
    low, high = np.clip([low, high], -1e300, 1e300).tolist()
    size = max(abs(low), abs(high))
    if high - low <= max(1e-12 * size, 1e-300):
        low, high = (low - size / 10, high + size / 10) if size > 1e-290 else (0.0, 1.0)
    return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


def _label(value: float, largest: float, digits: int = 4) -> str:
    """In thousands, millions and so on, by the largest value that shares the unit."""
    unit, suffix = next(((u, s) for u, s in _UNITS if largest >= u), (1.0, ""))
    if not value or not suffix:
        return f"{value:.{digits}g}".replace("e+", "e").replace("e-0", "e-")
    return f"{value / (1e3 if suffix == 'k' else unit):.{digits}g}{suffix}"


def _round_ticks(low: float, high: float, finest: float = 0.0) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten: three to seven of them."""
    rough = max((high - low) / 7, finest)
    power = floor(log10(rough))
    step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power >= rough)
    largest = max(abs(low), abs(high))
    digits = max(4, floor(log10(largest)) - power + 1)
    values = [n * step for n in range(ceil(low / step), floor(high / step) + 1)]
    return [(value, _label(value, largest, digits)) for value in values]


def linear(title: str, low: float, high: float, *, whole: bool = False) -> Axis:
    low, high = _padded(low, high)
    return Axis(title, low, high, _round_ticks(low, high, finest=float(whole)))


def logarithmic(title: str, low: float, high: float, *, zero: bool = False) -> Axis:
    """For positive values. With `zero`, that too has a place, a step to the left of `low`."""
    if high < 2 * low:
        return linear(title, 0.0 if zero else low, high)
    first, last = log10(low), log10(high)
    origin = first - max(0.5, (last - first) / 5) if zero else -np.inf
    start, end = _padded(origin if zero else first, last)
    stride = ceil((end - start) / 6)
    multiples = (1,) if end - start > 3.2 else (1, 3) if end - start > 2 else (1, 2, 5)
    powers = range(max(floor(start), -300), min(ceil(end), 300) + 1)
    values = [m * 10.0**p for p in powers if p % stride == 0 for m in multiples]
    values = [v for v in values if (first - 1e-9 if zero else start) <= log10(v) <= end]
    if len(values) < 2:
        values = sorted({low, high})
    ticks = [(value, _label(value, value)) for value in [0.0] * zero + values]

    def warp(values: Floats) -> Floats:
        return np.maximum(np.log10(np.maximum(values, 1e-320)), origin)

    return Axis(f"{title} (log scale)", start, end, ticks, warp)


def dates(title: str, low: float, high: float) -> Axis:
    """For seconds since the epoch. Ticks fall on the coarsest calendar unit that gives two."""
    low, high = _padded(low, high)
    for unit in ("Y", "M", "D", "h", "m", "s"):
        first, last = np.array([low, high]).astype("datetime64[s]").astype(f"datetime64[{unit}]")
        if len(moments := np.arange(first + 1, last + 1)) >= 2:
            break
    moments = moments[:: max(1, ceil(len(moments) / 6))]
    seconds = moments.astype("datetime64[s]").astype(float).tolist()
    shown = moments.astype("datetime64[m]") if unit == "h" else moments
    labels = [str(moment).replace("T", " ") for moment in shown]
    return Axis(title, low, high, list(zip(seconds, labels, strict=True)))


def categories(title: str, names: Sequence[str]) -> Axis:
    """The name at position i stands at the value i."""
    ticks = [(float(at), name or "(blank)") for at, name in enumerate(names)]
    return Axis(title, -0.5, len(names) - 0.5, ticks, named=True)
