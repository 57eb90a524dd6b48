"""`modelpick run`: one job, from a file to a folder of artifacts.

`modelpick --help` imports this module, so everything slow to import is loaded where it is used.
"""

import atexit
import gc
import signal
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from service.cli import options
from service.cli.private import private_service
from service.cli.run.folder import OutputFolder
from service.cli.run.spec import families_of, read_spec
from service.cli.run.text import stop


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def run(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=options.FORMATS)],
    target: Annotated[
        str | None, typer.Option(help="The column to predict, unless the spec names it.")
    ] = None,
    spec: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A JSON spec. Options override its keys."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="A running service. Without it, a private one is started.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="For the artifacts.", show_default="modelpick-FILE"),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print only the finished job.")] = False,
    task: Annotated[Task | None, typer.Option(help="Inferred from the target by default.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds, start to finish.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="A column to leave out. Repeat it for more.")
    ] = None,
    header: options.Header = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    date_format: options.DateFormat = None,
    sheet: options.Sheet = None,
    types: Annotated[str | None, typer.Option(help='JSON, such as {"zip": "category"}.')] = None,
    missing: options.Missing = None,
) -> None:
    """Pick a model for a table, print the result, and save the model and its report."""
    if not file.is_file():
        stop(f"{file} is not a regular file. Save the table to one first.")
    wanted = read_spec(spec, exclude or [], target=target, task=task, time_limit=time_limit)
    families = families_of(wanted)
    form = {
        "header": header,
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "date_format": date_format,
        "sheet": sheet,
        "types": types,
        "missing": missing,
    }
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) != signal.SIG_IGN:
            signal.signal(name, signal.default_int_handler)
    # Collecting the garbage of a process that is about to end only keeps the user waiting.
    atexit.register(gc.freeze)

    try:
        folder = OutputFolder.choose(out, file)
        with ExitStack() as stack:
            # First, so that the worker starts up while this process does its own imports.
            service = stack.enter_context(private_service(families)) if url is None else url

            from service.cli.run.client import connect
            from service.cli.run.job import run_job

            client = stack.enter_context(connect(service))
            run_job(client, file, wanted, form, folder, as_json=json)
    except KeyboardInterrupt:
        stop("Interrupted.", status=130)
    except BrokenPipeError:
        raise
    except OSError as error:
        stop(f"{error.filename or 'The job could not be run'}: {error.strerror or error}")
