"""Serving the API."""

import fcntl
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from schemas import logs
from schemas.errors import ProblemError
from schemas.settings import Settings
from service.access import check_binding
from service.app import create_app
from service.cli.settings import read_settings, refuse
from store.folders import private_folder

logger = logging.getLogger(__name__)

_STOP_SECONDS = 10
_LAST_REQUEST_SECONDS = 2.0


def _mention_other_server(settings: Settings) -> None:
    """Sharing a folder is safe, but it is more often a server that someone forgot to stop."""
    if settings.database_url is None:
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
        refuse(error.problem.detail)
    except OSError as error:
        refuse(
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


def api_server(settings: Settings) -> uvicorn.Server:
    app = create_app(settings)
    # What is imported stays for good, and scanning it for garbage would pause requests.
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


@contextmanager
def api_in_thread(log: str) -> Iterator[str]:
    """Gives the URL, on a free loopback port."""
    settings = read_settings()
    logs.configure(settings.log_level, log)
    server = api_server(settings)
    # uvloop's timers can fire in a daemon thread after Python has finalised, and crash it.
    server.config.loop = "asyncio"
    listener = listen("127.0.0.1", 0, settings)
    thread = threading.Thread(target=server.run, args=[[listener]], name="api", daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    except BaseException:
        # A request may be under way, and would make the folder again once it was removed.
        server.should_exit = True
        thread.join(_LAST_REQUEST_SECONDS)
        raise
    # It has nothing left to save, so nobody waits for it.
    server.should_exit = True
