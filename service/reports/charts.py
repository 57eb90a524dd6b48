"""A chart's geometry: data in, SVG path strings out. The template does the drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.arrays import Floats
from service.reports.axes import Axis

# About a phone's width in pixels, so that text keeps its size when the chart is scaled to fit.
WIDTH, HEIGHT = 380, 240
_RIGHT, _TOP, _BOTTOM = WIDTH - 4, 6, HEIGHT - 22
_CHARACTER, _LINE = 7.0, 14.0
_LONGEST_LABEL = 16

# A shape for each part, relative to the point that it marks.
SHAPES = {
    "train": "m-2.6 0a2.6 2.6 0 1 0 5.2 0a2.6 2.6 0 1 0-5.2 0",
    "cv": "m-2.4-2.4h4.8v4.8h-4.8z",
    "test": "m0-3.4l3.2 5.6h-6.4z",
}
# One path is painted once however its parts overlap, so a crowd shows only across several.
_DOTS_IN_A_PATH = 20


@dataclass(frozen=True)
class Mark:
    style: str
    path: str


@dataclass(frozen=True)
class Key:
    """An entry of the legend, with a path around the origin as its sample."""

    label: str
    sample: Mark


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


def _pixels(shares: Floats, start: float, end: float) -> Floats:
    """What is far off the chart, or is no number, is put just far enough to be clipped."""
    places: Floats = start + np.nan_to_num(shares, nan=9).clip(-9, 9) * (end - start)
    return places.round(1)


def _shorten(label: str, most: int) -> str:
    return label if len(label) <= most else label[: most - 1] + "…"


@dataclass
class Chart:
    name: str
    title: str
    note: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    legend: list[Key] = field(default_factory=list)

    width, height = WIDTH, HEIGHT

    @property
    def left(self) -> float:
        longest = max((len(label) for _, label in self.y.ticks), default=0)
        return 10 + _CHARACTER * min(longest, _LONGEST_LABEL)

    @property
    def area(self) -> str:
        return f"M{self.left} {_TOP}H{_RIGHT}V{_BOTTOM}H{self.left}z"

    @property
    def grid(self) -> str:
        levels = "".join(f"M{self.left} {tick.at}H{_RIGHT}" for tick in self.y_ticks)
        notches = "".join(f"M{tick.at} {_TOP}V{_BOTTOM + 4}" for tick in self.x_ticks)
        return self.area + levels + notches

    def _across(self, values: ArrayLike) -> Floats:
        return _pixels(self.x.share(values), self.left, _RIGHT)

    def _up(self, values: ArrayLike) -> Floats:
        return _pixels(self.y.share(values), _BOTTOM, _TOP)

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        pairs = zip(self._across(x).tolist(), self._up(y).tolist(), strict=True)
        return [f"{across} {up}" for across, up in pairs]

    @property
    def x_ticks(self) -> list[Tick]:
        """Every one, or every second or third, so that the labels never touch."""
        if not self.x.ticks:
            return []
        places = self._across([value for value, _ in self.x.ticks])
        gap = float(np.diff(places).min()) if len(places) > 1 else WIDTH
        most = max(3, int((gap - 4) / _CHARACTER)) if self.x.named else WIDTH
        labels = [_shorten(label, most) for _, label in self.x.ticks]
        stride = ceil((max(map(len, labels)) * _CHARACTER + 4) / max(gap, 1))
        ticks = list(map(Tick, places.tolist(), labels))[::stride]
        return [t for t in ticks if len(t.label) * _CHARACTER / 2 <= min(t.at, WIDTH - t.at) + 4]

    @property
    def y_ticks(self) -> list[Tick]:
        places = self._up([value for value, _ in self.y.ticks])
        gap = float(-np.diff(places).max()) if len(places) > 1 else HEIGHT
        pairs = zip(places.tolist(), self.y.ticks, strict=True)
        ticks = [Tick(at, _shorten(label, _LONGEST_LABEL)) for at, (_, label) in pairs]
        return ticks[:: ceil(_LINE / max(gap, 1))]

    def key(self, label: str, style: str, path: str = "M-8 0H8") -> None:
        self.legend.append(Key(label, Mark(style, path)))

    def line(self, style: str, x: ArrayLike, y: ArrayLike, label: str = "") -> None:
        self.marks.append(Mark(f"line {style}", "M" + "L".join(self._points(x, y))))
        if label:
            self.key(label, f"line {style}")

    def level(self, style: str, y: float, label: str) -> None:
        """A line across the whole chart, if its value is on the scale."""
        if 0 <= self.y.share(y) <= 1:
            self.marks.append(Mark(f"line {style}", f"M{self.left} {self._up(y)}H{_RIGHT}"))
            self.key(label, f"line {style}")

    def bars(self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        pairs = zip(self._points(x, low), self._up(high).tolist(), strict=True)
        self.marks.append(Mark(f"line {style}", "".join(f"M{at}V{end}" for at, end in pairs)))

    def dots(self, style: str, x: ArrayLike, y: ArrayLike, shape: str = "train") -> None:
        dots = [f"M{point}{SHAPES[shape]}" for point in self._points(x, y)]
        style += " few" * (len(dots) < 3 * _DOTS_IN_A_PATH)
        for start in range(0, len(dots), _DOTS_IN_A_PATH):
            self.marks.append(Mark(f"dot {style}", "".join(dots[start : start + _DOTS_IN_A_PATH])))

    def dot_key(self, label: str, style: str, shape: str = "train") -> None:
        self.key(label, f"dot {style}", f"M0 0{SHAPES[shape]}")

    def ring(self, x: float, y: float, label: str) -> None:
        circle = "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0"
        self.marks.append(Mark("line ring", f"M{self._points([x], [y])[0]}{circle}"))
        self.key(label, "line ring", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0")

    def regions(self, grid: NDArray[np.intp], styles: Sequence[str]) -> None:
        """Fill the chart from a grid of positions in `styles`, whose first row is the lowest."""
        rows, columns = grid.shape
        across = np.linspace(self.left, _RIGHT, columns + 1).round(1).tolist()
        up = np.linspace(_BOTTOM, _TOP, rows + 1).round(1).tolist()
        paths: dict[str, list[str]] = {}
        for row, cells in enumerate(grid):
            starts = np.flatnonzero(np.diff(cells, prepend=-1)).tolist()
            for start, end in zip(starts, [*starts[1:], columns], strict=True):
                left, right = across[start], across[end]
                box = f"M{left} {up[row]}H{right}V{up[row + 1]}H{left}z"
                paths.setdefault(styles[cells[start]], []).append(box)
        self.marks += [Mark(f"region {style}", "".join(boxes)) for style, boxes in paths.items()]
