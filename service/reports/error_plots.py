"""The plots that need only the result: errors by degree, lambda, rank and training rows."""

from collections.abc import Sequence

import numpy as np

from engine.wording import counted
from schemas.results import Candidate
from service.reports import axes
from service.reports.axes import Axis
from service.reports.charts import Chart
from service.reports.summary import Place, Summary
from service.reports.wording import parameters, sentence_case

# An error this many times the best, and worse than the baseline's, would flatten all others.
_FAR = 100
_MOST_RANKED = 500
_OFF_SCALE = " Some errors are off the scale."


def error_bar(candidate: Candidate) -> tuple[float, float, float]:
    """The cv error, and that less and plus one standard error."""
    error, spread = candidate.cv_error or 0.0, candidate.cv_standard_error or 0.0
    return error, max(0.0, error - spread), error + spread


def error_axis(summary: Summary, cv: Sequence[float], others: Sequence[float] = ()) -> Axis:
    """A scale for these errors that a diverged fit, or an exact one, cannot spoil."""
    best = min(cv)
    ceiling = max(_FAR * best, 2 * (summary.result.baseline.cv_error or 0.0))
    shown = [error for error in (*cv, *others) if error <= ceiling]
    low, high = min(shown), max(shown)
    if best > 0 and high > 12 * best:
        return axes.logarithmic(summary.metric, min(e for e in shown if e >= best / _FAR), high)
    return axes.linear(summary.metric, low, high)


def _train_and_cv(
    chart: Chart, x: Sequence[float], train: Sequence[float], cv: Sequence[float]
) -> None:
    for part, errors in (("train", train), ("cv", cv)):
        chart.line(part, x, errors, f"{part} error")
        if len(x) <= 40:
            chart.dots(part, x, errors, part)
    if (abs(chart.y.share([*train, *cv]) - 0.5) > 0.5).any():
        chart.note += _OFF_SCALE


def _best_series(places: Sequence[Place], parameter: str) -> dict[float, Place]:
    """The best set of candidates that differ in this parameter alone, by its value."""
    series: dict[str, dict[float, Place]] = {}
    for place in sorted(places, key=lambda place: not place.selected):
        values = dict(vars(place.candidate.spec))
        if parameter in values and place.candidate.train_error is not None:
            value = values.pop(parameter)
            series.setdefault(repr(values), {}).setdefault(value, place)
    return dict(sorted(next((each for each in series.values() if len(each) > 1), {}).items()))


def sweep(summary: Summary, parameter: str) -> Chart | None:
    """Train and cv error against `degree` or `lambda_`, with all else held fixed."""
    if not (series := _best_series(scored(summary.places), parameter)):
        return None
    x, candidates = list(series), [place.candidate for place in series.values()]
    train = [each.train_error or 0.0 for each in candidates]
    cv = [each.cv_error or 0.0 for each in candidates]
    name, spec = parameter.strip("_"), candidates[0].spec
    if name == "degree":
        across = axes.linear(name, x[0], x[-1], whole=True)
    else:
        across = axes.logarithmic(name, x[0] or x[1], x[-1], zero=x[0] == 0)
    note = f"{sentence_case(spec.family)}, {parameters(spec, without=parameter)}."
    chart = Chart(name, f"Error against {name}", note, across, error_axis(summary, cv, train))
    _train_and_cv(chart, x, train, cv)
    for value, place in series.items():
        if place.selected:
            chart.ring(value, place.candidate.cv_error or 0.0, "selected")
    return chart


def scored(places: Sequence[Place]) -> list[Place]:
    return [place for place in places if place.rank and place.candidate.cv_error is not None]


def ranking(summary: Summary) -> Chart | None:
    """Every candidate's cv error with its error bar."""
    everyone = scored(summary.places)
    if not (places := scored(summary.leaders(_MOST_RANKED))):
        return None
    ranks = np.array([place.rank for place in places])
    cv, low, high = np.array([error_bar(place.candidate) for place in places]).T
    shown = "All" if len(places) == len(everyone) else "The best"
    chart = Chart(
        "ranking",
        "Candidates by rank",
        f"{shown} {counted(len(places), 'fitted candidate')}, with one standard error either side.",
        axes.linear("rank", 1, ranks.max(), whole=True),
        error_axis(summary, cv.tolist(), [*low.tolist(), *high.tolist()]),
    )
    close = np.array([place.tied or place.selected for place in places])
    for style, label, among in (("other", "worse", ~close), ("cv", "tied with selected", close)):
        if among.any():
            chart.bars(f"bar {style}", ranks[among], low[among], high[among])
            chart.dots(style, ranks[among], cv[among])
            chart.dot_key(label, style)
    for place in places:
        if place.selected:
            chart.ring(place.rank or 1, place.candidate.cv_error or 0.0, "selected")
    if summary.result.baseline.cv_error is not None:
        chart.level("dashed other", summary.result.baseline.cv_error, "baseline")
    if chart.y.share(cv[-1]) > 1:
        chart.note += _OFF_SCALE
    return chart


def learning_curve(summary: Summary) -> Chart | None:
    diagnosis = summary.result.diagnosis
    if diagnosis is None or len(diagnosis.learning_curve) < 2:
        return None
    curve = sorted(diagnosis.learning_curve, key=lambda point: point.rows)
    rows = [point.rows for point in curve]
    train, cv = [point.train_error for point in curve], [point.cv_error for point in curve]
    estimate = next((a.expected_error for a in diagnosis.actions if a.action == "more_data"), None)
    if estimate is not None and summary.selected.cv_error:
        # The curve may be of some cv rows, or of one member, so it falls by the same share.
        estimate *= cv[-1] / summary.selected.cv_error
    more = 4 * summary.result.rows.train
    reference, goal = diagnosis.reference_error, summary.spec.goal_error
    others = [error for error in (estimate, reference, goal) if error is not None]
    fitted = "A leading member of the blend" if summary.members else "The selected model"
    chart = Chart(
        "learning",
        "Learning curve",
        f"{fitted}, fitted on more and more rows.",
        axes.logarithmic("training rows", rows[0], rows[-1] if estimate is None else more),
        error_axis(summary, cv, [*train, *others]),
    )
    _train_and_cv(chart, rows, train, cv)
    if estimate is not None:
        chart.line("dotted cv", [rows[-1], more], [cv[-1], estimate], "estimate")
    if reference is not None:
        chart.level("dashed other", reference, "flexible reference")
    if goal is not None:
        chart.level("dashed goal", goal, "goal")
    return chart
