"""A service for one command, on a temporary folder that goes when it does."""

import atexit
import gc
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from service.cli.workers import tethered_command

_NOT_INHERITED = ("DATABASE_URL", "BROKER_URL", "STORAGE_URL", "RETENTION_DAYS")


@dataclass(frozen=True)
class PrivateService:
    url: str
    # Known to this process and its children alone, so other users of the machine are kept out.
    key: str
    log: Path
    worker: "subprocess.Popen[bytes]"


@contextmanager
def private_service(
    warm_up: Collection[str] = ("polynomial",), workers: int | None = None
) -> Iterator[PrivateService]:
    """The URL takes requests at once, and jobs wait for the worker, which is started first.

    This process's `MODELPICK_*` variables are changed to the service's. Its limits stay.
    """
    with (
        tempfile.TemporaryDirectory(prefix="modelpick-", ignore_cleanup_errors=True) as folder,
        (Path(folder) / "log").open("ab") as log,
    ):
        # For whatever the API's threads write after the block has ended.
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        key = secrets.token_urlsafe()
        os.environ.update(
            {f"MODELPICK_{name}": "" for name in _NOT_INHERITED},
            MODELPICK_DATA_DIR=str(Path(folder) / "data"),
            MODELPICK_API_KEYS=f"run:{key}",
            MODELPICK_WARM_UP=",".join(warm_up),
            # One job needs at most one of the programs, and `auto` none.
            MODELPICK_COMPILE_AHEAD="false",
        )
        # In a session of its own, the worker gets no Ctrl-C and can be killed with its pool.
        with subprocess.Popen(
            tethered_command(workers),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as worker:
            try:
                # Until the API is made. With the worker's own, this takes a fifth off a cold run.
                gc.disable()
                # Only now, so that the worker starts up while this process loads the API.
                from service.cli.serving import api_in_thread

                with api_in_thread(log.name) as url:
                    yield PrivateService(url, key, Path(log.name), worker)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(worker.pid, signal.SIGKILL)
