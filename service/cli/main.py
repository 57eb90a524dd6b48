"""The `modelpick` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
from pathlib import Path
from typing import Annotated

import typer

from service.cli.predict.command import predict
from service.cli.run.command import run
from service.cli.workers import kept_running, worker_command

app = typer.Typer(
    help="Pick a model for a table, and learn how far to trust it. "
    "Settings are MODELPICK_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich takes longer to import than all the rest.
    rich_markup_mode=None,
)

Host = Annotated[str, typer.Option(help="Any but loopback needs MODELPICK_API_KEYS.")]
Port = Annotated[int, typer.Option(min=0, max=65535)]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes that fit models.", show_default="the cores")
]
DataDir = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Holds all state.", show_default="./modelpick-data"),
]


@app.callback()
def _before_any_command() -> None:
    # The API does no linear algebra, and OpenBLAS's idle threads spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


app.command()(run)
app.command()(predict)


@app.command()
def serve(
    host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None, workers: Workers = None
) -> None:
    """Run the API and the workers together. Needs no other server."""
    from service.cli import serving
    from service.cli.settings import read_settings

    if data_dir is not None:
        os.environ["MODELPICK_DATA_DIR"] = str(data_dir)
    settings = read_settings()
    with serving.listen(host, port, settings) as listener, kept_running(workers):
        serving.serve_api(listener, settings)


@app.command()
def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run only the API, for workers elsewhere."""
    from service.cli import serving
    from service.cli.settings import read_settings

    settings = read_settings()
    with serving.listen(host, port, settings) as listener:
        serving.serve_api(listener, settings)


@app.command()
def worker(workers: Workers = None) -> None:
    """Run only workers, for an API elsewhere."""
    from service.cli.settings import read_settings

    read_settings()
    command = worker_command(workers)
    os.execv(command[0], command)
