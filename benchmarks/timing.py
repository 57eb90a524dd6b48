"""What every benchmark needs: a ready service, a stopwatch, peak memory and a table."""

import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.serving import serving


@contextmanager
def service(workers=2, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder) / "data", workers, **settings) as client,
    ):
        yield client


def timed(function, *args, **kwargs):
    """What the call returns, and its seconds."""
    started = time.perf_counter()
    value = function(*args, **kwargs)
    return value, time.perf_counter() - started


@contextmanager
def peak_memory(pid):
    """A dict that fills with the highest resident megabytes of this process and each child."""
    peaks, stop = {}, threading.Event()
    root = psutil.Process(pid)
    processes = [root, *root.children(recursive=True)]

    def watch():
        while True:
            for process in processes:
                with suppress(psutil.Error):
                    megabytes = process.memory_info().rss / 1e6
                    peaks[process.pid] = max(peaks.get(process.pid, 0), megabytes)
            if stop.wait(0.02):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        stop.set()
        watcher.join()


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) and cell < 1000 else cell for cell in cells]
    texts = [f"{text:,.0f}" if isinstance(text, float) else str(text) for text in texts]
    print(f"| {' | '.join(texts)} |", flush=True)
