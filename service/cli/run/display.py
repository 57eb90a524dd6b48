"""A finished job as text. It says what the report says, in the same words."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

from engine.wording import figure
from service.cli.run.folder import NEXT_SPEC_FILE
from service.cli.run.text import inert
from service.reports import wording
from service.reports.summary import Place, Summary
from service.reports.wording import description, parameters, percentage, sentence_case

_LEADERS, _FAILURES, _MEMBERS = 10, 3, 6
_LABEL_WIDTH, _WIDEST = 12, 110
_MARKS = {"selected": "*", "tied": "="}
_LOOKS = "Compare runs by their cv errors: choosing by the test error makes it too low."


@dataclass(frozen=True)
class Entry:
    """Text that wraps to the right of its margin."""

    margin: str
    text: str = ""
    colour: str | None = None
    bold: bool = False


def _labelled(label: str, text: str, colour: str | None = None, bold: bool = False) -> Entry:
    return Entry(label.ljust(_LABEL_WIDTH), text, colour, bold)


def _cells(place: Place) -> tuple[str, str, str, str]:
    each = place.candidate
    name = f"{each.spec.family}, {description(each)}"
    if not place.rank:
        name += f" ({each.state}: {each.reason})"
    rank = f"{_MARKS.get(place.tag, '')} {place.rank or '':>2}"
    return rank, figure(each.train_error), figure(each.cv_error), name


def _leaderboard(summary: Summary) -> Iterator[Entry]:
    places = summary.leaders(_LEADERS)
    places += [each for each in summary.places[_LEADERS:] if each.tag == "failed"][:_FAILURES]
    baseline = summary.result.baseline
    rows = [
        ("Rank", "Train error", "CV error", "Candidate"),
        *map(_cells, places),
        ("", figure(baseline.train_error), figure(baseline.cv_error), "baseline, a constant"),
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    colours = {"selected": "green", "failed": "red"}
    for place, row in zip([None, *places, None], rows, strict=True):
        margin = "".join(f"{cell:>{width}}  " for cell, width in zip(row, widths, strict=False))
        yield Entry(margin, row[3], colours.get(place.tag) if place else None, row is rows[0])
    key = "* selected" + (", = tied with it" if any(each.tied for each in places) else "")
    more = f" leaderboard.csv has all {summary.tally}." if len(places) < len(summary.places) else ""
    yield Entry("", f"{key}.{more}")


def _winner(summary: Summary) -> Iterator[Entry]:
    selected = summary.selected
    yield _labelled("Selected", f"{selected.spec.family}, {summary.winner}", bold=True)
    shares = [(weight, f"{each.family}, {parameters(each)}") for weight, each in summary.members]
    if rest := shares[_MEMBERS:]:
        shares[_MEMBERS:] = [(sum(weight for weight, _ in rest), f"{len(rest)} more")]
    for weight, member in shares:
        yield Entry(f"{percentage(weight):>{_LABEL_WIDTH + 4}} ", member)
    yield _labelled("", selected.reason)


def _test(summary: Summary) -> Iterator[Entry]:
    selected = summary.selected
    if headline := summary.headline:
        yield _labelled("Test rows", headline.text, bold=True)
        if headline.context:
            yield _labelled("", headline.context)
        if others := [f"{name} {value}" for name, value in headline.others.items()]:
            yield _labelled("", ", ".join(others))
    if selected.test_error is None:
        yield _labelled("Test error", f"Not measured. {summary.why_untested}")
    else:
        text = f"{figure(selected.test_error)} ({summary.metric})"
        if selected.test_interval:
            text += f", 95% interval {' to '.join(map(figure, selected.test_interval))}"
        if (constant := summary.result.baseline.test_error) is not None:
            text += f". A constant's is {figure(constant)}."
        yield _labelled("Test error", text)
    for finding in summary.explanations:
        yield _labelled("Note", f"{wording.EXPLANATIONS[finding.code]}. {finding.message}")
    for finding in summary.cautions:
        yield _labelled("Caution", f"{sentence_case(finding.code)}. {finding.message}", "yellow")


def _advice(summary: Summary) -> Iterator[Entry]:
    if diagnosis := summary.result.diagnosis:
        yield _labelled("Verdict", wording.VERDICTS[diagnosis.verdict], bold=True)
        yield _labelled("", diagnosis.summary)
        if not summary.next_step:
            yield _labelled("", summary.why_no_step)
    for step in summary.steps:
        colour = "green" if step.advice == "try" else None
        yield _labelled(sentence_case(step.advice), f"{step.title}. {step.evidence}", colour)


def _findings(summary: Summary) -> Iterator[Entry]:
    for finding in summary.other_findings:
        yield _labelled("Finding", f"{sentence_case(finding.code)}. {finding.message}")


def _files(summary: Summary, folder: Path, saved: list[str]) -> Iterator[Entry]:
    yield _labelled("Report", str(folder / saved[0]), bold=True)
    yield _labelled("Beside it", ", ".join(saved[1:]))
    if summary.next_job:
        yield _labelled("Next", f"{summary.next_job.title}: --spec {folder / NEXT_SPEC_FILE}")
        if summary.selected.test_error is not None:
            yield _labelled("", _LOOKS)


def _rendered(entry: Entry) -> str:
    text = inert(entry.text)
    if not sys.stdout.isatty():
        return entry.margin + text
    room = max(20, min(shutil.get_terminal_size().columns, _WIDEST) - len(entry.margin))
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    text = entry.margin + ("\n" + " " * len(entry.margin)).join(lines)
    return typer.style(text, fg=entry.colour, bold=entry.bold)


def print_result(summary: Summary, folder: Path, saved: list[str]) -> None:
    heading = f"Predicting {summary.spec.target} ({summary.result.task}, {summary.metric})"
    sections = [
        [Entry("", heading, bold=True), Entry("", summary.split)],
        _leaderboard(summary),
        _winner(summary),
        _test(summary),
        _advice(summary),
        _findings(summary),
        _files(summary, folder, saved),
    ]
    text = "\n\n".join(filter(None, ("\n".join(map(_rendered, each)) for each in sections)))
    typer.echo(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
