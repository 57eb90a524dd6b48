"""Starting the API. Whatever is wrong with the set-up is said in one line, before anything runs."""

import fcntl
import gc
import logging
import os
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pydantic import ValidationError

from schemas import logs
from schemas.errors import ProblemError
from schemas.settings import Settings
from service.access import check_binding

if TYPE_CHECKING:
    from uvicorn import Server

logger = logging.getLogger(__name__)

_STOP_SECONDS = 10


def read_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        _refuse(
            "\n".join(
                "".join(f"MODELPICK_{name}: ".upper() for name in fault["loc"][:1])
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            )
        )
    if not (settings.database_url and settings.broker_url and settings.storage_url):
        _check_writable(settings.data_dir, "--data-dir or MODELPICK_DATA_DIR")
    if settings.storage_url and settings.storage_folder:
        _check_writable(settings.storage_folder, "MODELPICK_STORAGE_URL")
    return settings


def _check_writable(folder: Path, setting: str) -> None:
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        _refuse(f"Cannot write to {folder}. Choose another {setting}.")


def _mention_other_server(settings: Settings) -> None:
    """Sharing a folder is safe, but it is more often a server that someone forgot to stop."""
    if settings.database_url is None:
        from store.folders import private_folder

        # It stays open, and so locked, for the life of this process.
        folder = os.open(private_folder(settings.data_dir), os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.warning("Another modelpick is already serving this folder. They share its jobs.")


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        check_binding(host, settings)
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except ProblemError as error:
        _refuse(error.problem.detail)
    except OSError as error:
        _refuse(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        )
    # asyncio leaves Nagle's delay on for such a socket, which costs every answer 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def serve_api(listener: socket.socket, settings: Settings) -> None:
    """Answer requests until SIGINT or SIGTERM."""
    logs.configure(settings.log_level)
    # uvicorn raises the signal again once it has stopped, and the caller must still clean up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    server = api_server(settings)
    _mention_other_server(settings)
    host, port = listener.getsockname()[:2]
    logger.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])


def api_server(settings: Settings) -> "Server":
    # The API does no linear algebra, and OpenBLAS's idle threads spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # What is imported stays for good. Scanning it would slow the start, and pause requests later.
    gc.disable()
    import uvicorn

    from service.app import create_app

    app = create_app(settings)
    gc.freeze()
    gc.enable()

    class Releasing(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.store.endings.release()
            await super().shutdown(sockets)

    return Releasing(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            # Longer than clients and proxies keep a connection, so that they close it first.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
    )


def _refuse(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(2)
