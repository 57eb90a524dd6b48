"""The report's two tables with bars in them: the candidates, and the winner's errors."""

from dataclasses import dataclass

import numpy as np

from engine.wording import figure
from service.reports.axes import Axis
from service.reports.error_plots import error_axis, error_bar, scored
from service.reports.summary import Place, Summary
from service.reports.wording import description, sentence_case

FIRST = 10
_MOST = 500


@dataclass(frozen=True)
class Span:
    """A value with its error bar, each in per cent along an axis and cut off at its ends."""

    at: float
    start: float
    end: float


def _spans(axis: Axis, bars: list[tuple[float, float, float]]) -> list[Span]:
    return [Span(*each) for each in np.round(100 * axis.share(bars).clip(0, 1), 1).tolist()]


@dataclass(frozen=True)
class Line:
    rank: str
    id: str
    family: str
    parameters: str
    train_error: str
    cv_error: str
    spread: str = ""
    tag: str = ""
    reason: str = ""
    span: Span | None = None
    style: str = "other"


@dataclass(frozen=True)
class BoardLines:
    """`rest` is folded away. `guide` is where the winner's cv error lies along the bars."""

    first: list[Line]
    rest: list[Line]
    left_out: int
    guide: float | None

    @property
    def digits(self) -> int:
        figures = [
            (each.train_error, each.cv_error, each.spread) for each in self.first + self.rest
        ]
        return max(9, *(len(text) for line in figures for text in line))


def _line(place: Place, span: Span | None) -> Line:
    candidate = place.candidate
    return Line(
        rank=str(place.rank or ""),
        id=candidate.id,
        family=sentence_case(candidate.spec.family),
        parameters=description(candidate),
        train_error=figure(candidate.train_error),
        cv_error=figure(candidate.cv_error),
        spread=f"± {figure(candidate.cv_standard_error)}" if candidate.cv_standard_error else "",
        tag=place.tag,
        reason=candidate.reason or "",
        span=span,
        style="test" if place.selected else "cv" if place.tied else "other",
    )


def leaderboard(summary: Summary) -> BoardLines:
    first = summary.leaders(FIRST)
    rest = [place for place in summary.places[FIRST:_MOST] if not place.selected]
    spans: dict[str, Span] = {}
    if bars := [error_bar(place.candidate) for place in scored(first)]:
        cv, low, high = zip(*bars, strict=True)
        barred = [place.candidate for place in scored(first + rest)]
        placed = _spans(error_axis(summary, cv, low + high), [error_bar(each) for each in barred])
        spans = {each.id: span for each, span in zip(barred, placed, strict=True)}
    lines = [_line(place, spans.get(place.candidate.id)) for place in first + rest]
    baseline = summary.result.baseline
    errors = figure(baseline.train_error), figure(baseline.cv_error)
    winner = spans.get(summary.selected.id)
    return BoardLines(
        first=[*lines[: len(first)], Line("", "", "Baseline", "a constant prediction", *errors)],
        rest=lines[len(first) :],
        left_out=len(summary.places) - len(lines),
        guide=winner.at if winner else None,
    )


@dataclass(frozen=True)
class Bar:
    label: str
    style: str
    error: float
    span: Span


def comparison(summary: Summary) -> list[Bar]:
    """The winner's error on each part, with a constant's on the same rows, on a scale from zero."""
    selected, baseline = summary.selected, summary.result.baseline
    has_no_other = baseline.cv_error is None and baseline.test_error is None
    errors = {
        "train": selected.train_error,
        "constant, train": baseline.train_error if has_no_other else None,
        "cv": selected.cv_error,
        "constant, cv": baseline.cv_error,
        "test": selected.test_error,
        "constant, test": baseline.test_error,
    }
    known = {label: error for label, error in errors.items() if error is not None}
    intervals = {"test": selected.test_interval}
    bars = [(error, *(intervals.get(label) or (error, error))) for label, error in known.items()]
    if not bars:
        return []
    axis = Axis("", 0.0, max(max(bar) for bar in bars) or 1.0, ticks=[])
    return [
        Bar(label, "other" if label.startswith("constant") else label, error, span)
        for (label, error), span in zip(known.items(), _spans(axis, bars), strict=True)
    ]
