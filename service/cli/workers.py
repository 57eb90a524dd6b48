"""Starting the worker, which is a program of its own."""

import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_STOP_SECONDS = 15
_RESTART_SECONDS = 1.0


def worker_command(workers: int | None) -> list[str]:
    # -P keeps the current folder off the path: the user may have a `worker.py` there.
    return [sys.executable, "-P", "-m", "worker", *([f"--workers={workers}"] if workers else [])]


def tethered_command(workers: int | None) -> list[str]:
    """Start it with a pipe for stdin. It stops when that closes, however its parent ends."""
    return [*worker_command(workers), "--tethered"]


def stop(worker: "subprocess.Popen[bytes]") -> None:
    worker.terminate()
    try:
        worker.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()
        worker.wait()


@contextmanager
def kept_running(workers: int | None) -> Iterator[None]:
    """Run a worker for the length of the block, and start another if it dies."""
    command = tethered_command(workers)
    worker = subprocess.Popen(command, stdin=subprocess.PIPE)
    stopping = threading.Event()

    def restart() -> None:
        nonlocal worker
        while not stopping.wait(_RESTART_SECONDS):
            # A worker that has had the terminal's Ctrl-C exits before the API does.
            if worker.poll() is not None and not stopping.wait(_RESTART_SECONDS):
                logger.error("the worker exited", extra={"status": worker.returncode})
                worker = subprocess.Popen(command, stdin=subprocess.PIPE)

    watcher = threading.Thread(target=restart, name="restart", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        stop(worker)
