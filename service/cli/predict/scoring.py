"""Scoring a file as the HTTP route does, and writing the answer."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from schemas.predictions import RowWarning
from service.cli.predict.saved_run import load_run
from service.cli.run.text import inert, warn
from service.cli.settings import parse_settings
from service.datasets.options import parse_options
from service.datasets.spill import SpillBuffer
from service.predictions.answers import as_csv
from service.predictions.loaded import open_new_rows
from service.predictions.scoring import score


def score_file(
    folder: Path,
    file: Path,
    out: Path | None,
    keep: Sequence[str],
    form: Mapping[str, str | bool | None],
) -> None:
    loaded = load_run(folder, parse_settings())
    reading = loaded.reading(parse_options(form), keep)
    with TemporaryDirectory(prefix="modelpick-") as scratch, closing(SpillBuffer()) as spill:
        # The reader writes its decoded copies beside the path that it is given.
        link = Path(scratch) / "table"
        link.symlink_to(file.absolute())
        scores = score(loaded.model, open_new_rows(link, reading), reading, spill, loaded.watches)
        try:
            _write(as_csv(scores), out)
        finally:
            # Last, so that they stay on the screen, and even if a reader such as `head` has left.
            for warning in scores.warnings:
                warn(_line(warning))


def _write(chunks: Iterable[bytes], out: Path | None) -> None:
    if out:
        with out.open("wb") as file:
            file.writelines(chunks)
        return
    for chunk in chunks:
        if sys.stdout.isatty():
            chunk = "\n".join(map(inert, chunk.decode().split("\n"))).encode()
        typer.echo(chunk, nl=False)


def _line(warning: RowWarning) -> str:
    rows = ", ".join(map(str, warning.rows))
    if warning.count > len(warning.rows):
        rows += " and more"
    return f"Warning ({warning.code}): {warning.message} Rows, from 0: {rows}."
