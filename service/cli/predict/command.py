"""`modelpick predict`: a saved run's predictions for a file.

`modelpick --help` imports this module, so everything slow to import is loaded where it is used.
"""

import os
import stat
from pathlib import Path
from typing import Annotated

import typer

from service.cli import options
from service.cli.run.folder import OutputFolder
from service.cli.run.text import stop


def predict(
    folder: Annotated[Path, typer.Argument(help="Where `modelpick run` saved.")],
    file: Annotated[Path, typer.Argument(help=options.FORMATS)],
    out: Annotated[
        Path | None, typer.Option(help="For the CSV.", show_default="standard output")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy, to join on. Repeat it for more.")
    ] = None,
    header: options.Header = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
) -> None:
    """Predict each row of a file with a saved run, as CSV. Needs no service."""
    from schemas.errors import ProblemError
    from service.cli.predict.scoring import score_file

    form = {
        "header": header,
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "date_format": date_format,
        "sheet": sheet,
        "missing": missing,
    }
    try:
        if not stat.S_ISREG(file.stat().st_mode):
            stop(f"{file} is not a regular file. Save the table to one first.")
        for path in (file, *OutputFolder(folder).own_files):
            if out and _are_one_file(out, path):
                stop(f"--out would take the place of {path}. Choose another.")
        score_file(folder, file, out, keep or [], form)
    except ProblemError as error:
        hints = options.option_hints(error.problem.detail, ["keep", *form])
        stop(" ".join([f"The file was refused ({error.problem.code}): {error}", *hints]))
    except BrokenPipeError:
        raise
    except OSError as error:
        stop(f"{error.filename or 'The predictions could not be saved'}: {error.strerror or error}")


def _are_one_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
