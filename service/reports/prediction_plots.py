"""The winner's predictions against the truth: a scatter, or a confusion matrix."""

from dataclasses import dataclass

import numpy as np

from engine.data.table import Category
from service.reports import axes
from service.reports.charts import Chart
from service.reports.rows import (
    Positions,
    PredictedRows,
    describe_sample,
    in_order,
    positions,
    sample,
)
from service.reports.summary import Summary

_MOST_CLASSES = 26
_MOST_MISTAKES = 5


@dataclass(frozen=True)
class Cell:
    """`shade` is the opacity of its colour, which grows with its share of the row."""

    text: str
    style: str
    shade: float


@dataclass(frozen=True)
class Confusion:
    note: str
    labels: list[str]
    cells: list[list[Cell | None]]
    mistakes: list[tuple[str, str, int]]

    @property
    def letters(self) -> int:
        return max(map(len, self.labels))

    @property
    def turned(self) -> bool:
        """The labels are too long to stand side by side above the columns."""
        return (self.letters + 0.5) * len(self.labels) > 40 and self.letters > 1


def _least_seen(predictions: PredictedRows) -> tuple[str, Positions]:
    """The part that shaped the winner least, among those that may be shown."""
    parts = ((part, predictions.rows_of(part)) for part in ("test", "cv", "train"))
    return next((part, rows) for part, rows in parts if len(rows))


def _caveat(summary: Summary, part: str) -> str:
    if part == "train":
        return " The model was fitted on them, so new rows will look worse."
    return " Mind the caution beside the test error." if summary.cautions else ""


def scatter(summary: Summary, predictions: PredictedRows) -> Chart | None:
    if isinstance(predictions.actual, Category) or isinstance(predictions.predicted, Category):
        return None
    part, rows = _least_seen(predictions)
    shown = sample(rows)
    actual, predicted = predictions.actual[shown], predictions.predicted[shown]
    both = np.concatenate([actual, predicted[np.isfinite(predicted)]])
    ends = [float(both.min()), float(both.max())]
    target = summary.spec.target
    chart = Chart(
        "predicted",
        "Predicted against actual",
        f"{describe_sample(len(shown), len(rows), f'{part} rows')}.{_caveat(summary, part)}",
        axes.linear(f"actual {target}", *ends),
        axes.linear(f"predicted {target}", *ends),
    )
    chart.dots(f"cloud {part}", actual, predicted)
    chart.dot_key(f"{part} row", part)
    diagonal = [chart.x.low, chart.x.high]
    chart.line("dashed", diagonal, diagonal, "perfect prediction")
    return chart


def _cell(count: int, total: int, right: bool) -> Cell | None:
    if not count:
        return None
    text = str(count) if count < 10_000 else f"{count / 1000:.0f}k"
    return Cell(text, "right" if right else "wrong", round(0.12 + 0.6 * (count / total) ** 0.7, 2))


def confusion(summary: Summary, predictions: PredictedRows) -> Confusion | None:
    actual, predicted = predictions.actual, predictions.predicted
    if not isinstance(actual, Category) or not isinstance(predicted, Category):
        return None
    part, rows = _least_seen(predictions)
    labels = in_order({*actual.take(rows).values, *predicted.take(rows).values})
    pairs = positions(actual, labels, rows) * len(labels) + positions(predicted, labels, rows)
    counts = np.bincount(pairs, minlength=len(labels) ** 2).reshape(len(labels), -1)
    wrong = counts - np.diag(counts.diagonal())

    note = f"The {len(rows):,} {part} rows."
    shown = sorted(np.argsort(-wrong.sum(0) - wrong.sum(1), kind="stable")[:_MOST_CLASSES].tolist())
    if len(shown) < len(labels):
        note += f" Of {len(labels):,} classes, these {len(shown)} have the most mistakes."
    made = np.argwhere(wrong)
    commonest = made[np.argsort(-wrong[wrong > 0], kind="stable")[:_MOST_MISTAKES]].tolist()
    totals = counts.sum(axis=1).tolist()
    return Confusion(
        note=note + _caveat(summary, part),
        labels=[labels[at] for at in shown],
        cells=[[_cell(int(counts[i, j]), totals[i], i == j) for j in shown] for i in shown],
        mistakes=[(labels[i], labels[j], int(wrong[i, j])) for i, j in commonest],
    )
