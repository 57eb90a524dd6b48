"""For a winner with one or two features: the data by part, with the fitted curve or regions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats
from engine.data.encoders import ENCODERS
from engine.data.table import Category
from engine.evaluation.decision import Cutoff, predicted_classes
from engine.wording import figure
from schemas.labels import label_text, match_spellings
from schemas.transforms import ModelCard, ModelInput
from service.reports import axes
from service.reports.axes import Axis
from service.reports.charts import SHAPES, Chart
from service.reports.rows import (
    Cells,
    Positions,
    PredictedRows,
    describe_sample,
    in_order,
    positions,
    sample,
)

# From a vector for each input, to predictions or to a row of probabilities for each example.
Predict = Callable[[Mapping[str, NDArray[Any]]], Floats]

_CURVE_STEPS, _GRID_COLUMNS, _GRID_ROWS = 300, 110, 70
_MOST_CATEGORIES = 15
_CLASS_COLOURS, _BANDS = 8, 7


@dataclass(frozen=True)
class Fitted:
    """The stored model, and the dataset's cells for each of its inputs."""

    card: ModelCard
    columns: Sequence[Cells]
    predict: Predict


@dataclass(frozen=True)
class Side:
    """A column along an axis. `at` places each sampled row, and is NaN where it has no place."""

    name: str
    axis: Axis
    at: Floats
    categories: Sequence[str] = ()

    def steps(self, count: int) -> Floats:
        """The middles of equal strips across the axis."""
        return np.linspace(self.axis.low, self.axis.high, 2 * count + 1)[1::2]

    def values(self, places: Floats) -> NDArray[Any]:
        """What the model is given for these places."""
        if not self.categories:
            return places
        return np.array(self.categories, object).take(places.round().astype(int))


def _scattered(name: str, names: Sequence[str], places: Positions, seed: int) -> Side:
    """Rows of one category are spread a little, or they would hide each other."""
    spread = np.random.default_rng(seed).uniform(-0.3, 0.3, len(places))
    at = np.where(places >= 0, places + spread, np.nan)
    return Side(name, axes.categories(name, names), at, names)


def _side(column: ModelInput, cells: Cells, rows: Positions, seed: int) -> Side | None:
    if isinstance(cells, Category):
        names = in_order(set(column.categories[:_MOST_CATEGORIES]))
        values = [cells.values[code] for code in cells.codes[rows]]
        places = np.array(match_spellings(values, names))
        return _scattered(column.name, names, places, seed) if names else None
    at = cells[rows]
    if np.isnan(at).all():
        return None
    scale = axes.dates if ENCODERS[column.type].holds_times else axes.linear
    return Side(column.name, scale(column.name, np.nanmin(at), np.nanmax(at)), at)


@dataclass(frozen=True)
class _Canvas:
    """The chart, and the sampled rows' places and parts."""

    chart: Chart
    x: Side
    y: Side
    parts: Positions

    def dots(self, styles: Sequence[str], among: Positions, style: str) -> None:
        """Each row in the shape of its part and in `styles[among[row]]`."""
        placed = ~np.isnan(self.x.at + self.y.at)
        for at, part in enumerate(SHAPES):
            here = placed & (self.parts == at)
            for each in np.unique(among[here]).tolist():
                rows = here & (among == each)
                self.chart.dots(f"{style} {styles[each]}", self.x.at[rows], self.y.at[rows], part)
            if here.any():
                self.chart.dot_key(part, part if among is self.parts else "other", part)

    def dots_by_part(self) -> None:
        self.dots(list(SHAPES), self.parts, "cloud")

    def grid(self, predict: Predict, inputs: int) -> Floats:
        """The model's output for each cell, row by row from the bottom."""
        across, up = np.meshgrid(self.x.steps(_GRID_COLUMNS), self.y.steps(_GRID_ROWS))
        sides = ((self.x, across), (self.y, up))[:inputs]
        return predict({side.name: side.values(places.ravel()) for side, places in sides})

    def regions(self, styles: Sequence[str], cells: Positions) -> None:
        self.chart.regions(cells.reshape(_GRID_ROWS, _GRID_COLUMNS), styles)

    def swatch(self, label: str, style: str) -> None:
        self.chart.key(label, f"dot {style}", "M-7-5h14v10h-14z")


def _curve(canvas: _Canvas, predict: Predict, label: str) -> None:
    canvas.dots_by_part()
    steps = canvas.x.steps(_CURVE_STEPS)
    fitted = predict({canvas.x.name: canvas.x.values(steps)})
    canvas.chart.line("fitted", steps, fitted if fitted.ndim == 1 else fitted[:, 1], label)


def _bands(canvas: _Canvas, predict: Predict, actual: Floats) -> None:
    """The predictions as a map, and each row in the colour that its actual value would have."""
    edges = np.unique(np.quantile(actual, np.arange(1, _BANDS) / _BANDS))
    styles = [f"band{at}" for at in np.linspace(0, _BANDS - 1, len(edges) + 1).round().astype(int)]
    fitted = np.searchsorted(edges, canvas.grid(predict, 2))
    canvas.regions([f"band {style}" for style in styles], fitted)
    texts = [figure(edge) for edge in edges.tolist()]
    labels = [f"up to {texts[0]}", *(f"to {text}" for text in texts[1:]), f"over {texts[-1]}"]
    for label, style in zip(labels, styles, strict=True):
        canvas.swatch(label, style)
    canvas.dots(styles, np.searchsorted(edges, actual), "edged")


def _classes(canvas: _Canvas, fitted: Fitted, labels: Sequence[str], actual: Positions) -> None:
    """The commonest classes have colours of their own. A class unknown to the model is -1."""
    counts = np.bincount(actual[actual >= 0], minlength=len(labels))
    coloured = sorted(np.argsort(-counts, kind="stable")[:_CLASS_COLOURS].tolist())
    styles = ["other"] * (len(labels) + 1)
    for colour, at in enumerate(coloured):
        styles[at] = f"class{colour}"
        canvas.swatch(labels[at], styles[at])
    if len(coloured) < len(labels):
        canvas.swatch("other classes", "other")
    probabilities = canvas.grid(fitted.predict, len(fitted.columns))
    cutoff = Cutoff.of(fitted.card.decision, fitted.card.labels)
    canvas.regions(styles, predicted_classes(probabilities, cutoff).astype(np.intp))
    canvas.dots(styles, actual, "edged")


def fit_plot(target: str, predictions: PredictedRows, fitted: Fitted) -> Chart | None:
    card, columns, predict = fitted.card, fitted.columns, fitted.predict
    known = np.flatnonzero(predictions.known)
    rows = sample(known)
    pairs = enumerate(zip(card.inputs, columns, strict=True))
    sides = [side for at, (column, cells) in pairs if (side := _side(column, cells, rows, at))]
    if not sides or len(sides) < len(columns):
        return None
    inputs, labels = len(sides), [label_text(label) for label in card.labels or ()]
    actual: Any
    if isinstance(predictions.actual, Category):
        actual = positions(predictions.actual, labels, rows)
        sides.append(_scattered(target, labels, actual, seed=2))
    else:
        actual = predictions.actual[rows]
        sides.append(Side(target, axes.linear(target, actual.min(), actual.max()), actual))

    x, y = sides[:2]
    note = describe_sample(len(rows), len(known), "rows")
    note += ", less those with a blank or rare value." if np.isnan(x.at + y.at).any() else "."
    chart = Chart("fit", "The data and the fit", note, x.axis, y.axis)
    canvas = _Canvas(chart, x, y, positions(predictions.part, list(SHAPES), rows))
    if inputs == 1 and len(labels) <= 2:
        _curve(canvas, predict, f"probability of {labels[1]}" if labels else "prediction")
    elif labels:
        _classes(canvas, fitted, labels, actual)
        chart.note += " Dots are coloured by actual class, the background by predicted."
    else:
        _bands(canvas, predict, actual)
        chart.note += f" Dots are coloured by actual {target}, the background by predicted."
    return chart
