"""A finished job as text. It says what the report says, in the same words."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

from service.cli.run.folder import NEXT_SPEC_FILE
from service.cli.run.text import inert
from service.reports import wording
from service.reports.summary import Place, Summary
from service.reports.wording import figure, parameters, sentence_case

_LEADERS, _FAILURES, _MEMBERS = 10, 3, 6
_LABEL_WIDTH, _WIDEST = 12, 110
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
    notes = ": ".join(filter(None, [place.tag, each.reason]))
    name = f"{each.spec.family}, {parameters(each.spec)}" + (f"  ({notes})" if notes else "")
    return str(place.rank or ""), figure(each.train_error), figure(each.cv_error), name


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
    if len(places) < len(summary.places):
        yield Entry("", f"{summary.tally}. All are in leaderboard.csv.")


def _winner(summary: Summary) -> Iterator[Entry]:
    selected = summary.selected
    yield _labelled("Selected", f"{selected.spec.family}, {parameters(selected.spec)}", bold=True)
    for weight, member in summary.members[:_MEMBERS]:
        yield _labelled("", f"{weight:.0%} {member.family}, {parameters(member)}")
    yield _labelled("", selected.reason)
    if selected.test_error is None:
        yield _labelled("Test error", f"Not measured. {summary.why_untested}")
    else:
        text = f"{figure(selected.test_error)} ({summary.metric})"
        if selected.test_interval:
            text += f", 95% interval {' to '.join(map(figure, selected.test_interval))}"
        yield _labelled("Test error", text, bold=True)
    if figures := wording.usual_figures(selected):
        yield _labelled("", ", ".join(f"{name} {value}" for name, value in figures.items()))
    for finding in summary.cautions:
        yield _labelled("Caution", f"{sentence_case(finding.code)}. {finding.message}", "yellow")


def _advice(summary: Summary) -> Iterator[Entry]:
    if diagnosis := summary.result.diagnosis:
        yield _labelled("Verdict", wording.VERDICTS[diagnosis.verdict], bold=True)
        yield _labelled("", diagnosis.summary)
        if not summary.next_step:
            yield _labelled("", wording.NOTHING_TO_TRY)
    for action in summary.actions:
        text = f"{wording.ACTIONS[action.action]}. {action.evidence}"
        colour = "green" if action.advice == "try" else None
        yield _labelled(sentence_case(action.advice), text, colour)


def _findings(summary: Summary) -> Iterator[Entry]:
    for finding in summary.other_findings:
        yield _labelled("Finding", f"{sentence_case(finding.code)}. {finding.message}")


def _files(folder: Path, saved: list[str], scored: bool) -> Iterator[Entry]:
    yield _labelled("Report", str(folder / saved[0]), bold=True)
    yield _labelled("Beside it", ", ".join(saved[1:]))
    if NEXT_SPEC_FILE in saved:
        yield _labelled("Next", f"Try the first step with --spec {folder / NEXT_SPEC_FILE}")
        if scored:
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
        _advice(summary),
        _findings(summary),
        _files(folder, saved, summary.selected.test_error is not None),
    ]
    text = "\n\n".join(filter(None, ("\n".join(map(_rendered, each)) for each in sections)))
    typer.echo(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
