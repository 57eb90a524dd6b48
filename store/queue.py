"""Publishing to the workers' queue. A message says only "this job has a unit waiting".

The ledger knows the rest, so a message that is lost or repeated does no harm.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from schemas.settings import Settings
from store.faults import on_disk, unavailable
from store.folders import private_folder
from store.ids import is_id

QUEUE = "modelpick"
QUEUE_FOLDER = "queue"
TASK = "modelpick.run_task"
SOCKET_SECONDS = 2


class Queue(Protocol):
    def publish(self, job_id: str) -> None: ...

    def job_ids(self) -> set[str]:
        """The jobs that have a message in the queue."""

    def check(self) -> None:
        """Raise unless the broker answers."""


def open_queue(settings: Settings) -> Queue:
    if settings.broker_url is None:
        return FolderQueue(settings.data_dir / QUEUE_FOLDER)
    return RedisQueue(settings.broker_url.get_secret_value())


def message(job_id: str) -> dict[str, Any]:
    """Celery's task protocol 2, in the envelope of kombu's virtual transports.

    Written out, so that the API never waits on Celery's reconnection loops.
    """
    tag = secrets.token_hex(16)
    return {
        "body": json.dumps([[job_id], {}, {}]),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"task": TASK, "id": tag},
        "properties": {
            "correlation_id": job_id,
            "delivery_tag": tag,
            "delivery_info": {"exchange": "", "routing_key": QUEUE},
        },
    }


class FolderQueue:
    """An empty file for each job, oldest first, and a named pipe that wakes the workers.

    A file that has no content cannot be read half written, and a job can have only one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pipe = folder / "wake"
        self._listed: list[str] = []

    def publish(self, job_id: str) -> None:
        with on_disk("queue"):
            if not self.folder.is_dir():
                self.check()
            os.close(os.open(self.folder / job_id, os.O_WRONLY | os.O_CREAT, 0o600))
        # Fails where no worker is listening, or where the pipe is already full of such calls.
        with suppress(OSError):
            pipe = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(pipe, b".")
            finally:
                os.close(pipe)

    def job_ids(self) -> set[str]:
        with on_disk("queue"):
            self.check()
            return {path.name for path in self.folder.iterdir() if is_id(path.name)}

    def check(self) -> None:
        with on_disk("queue"):
            private_folder(self.folder.parent)
            self.folder.mkdir(0o700, exist_ok=True)

    def open_pipe(self) -> int:
        """A descriptor that becomes readable whenever a message is published."""
        self.check()
        with suppress(FileExistsError):
            os.mkfifo(self._pipe, 0o600)
        # With no writer a pipe reads as closed for ever, so the reader is one too.
        return os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)

    def take(self) -> str | None:
        """Remove the oldest message. Of two workers that try, one succeeds."""
        while self._listed or self._list():
            job_id = self._listed.pop()
            with suppress(FileNotFoundError):
                (self.folder / job_id).unlink()
                return job_id
        return None

    def _list(self) -> bool:
        found = []
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                if is_id(entry.name):
                    with suppress(FileNotFoundError):
                        found.append((entry.stat().st_mtime_ns, entry.name))
        self._listed = [name for _, name in sorted(found, reverse=True)]
        return bool(found)


class RedisQueue:
    def __init__(self, url: str) -> None:
        self._redis: Any = Redis.from_url(
            url,
            socket_timeout=SOCKET_SECONDS,
            socket_connect_timeout=SOCKET_SECONDS,
            # Once, for a connection that a restart has left stale.
            retry=Retry(NoBackoff(), 1),
        )

    def publish(self, job_id: str) -> None:
        with _on_redis():
            self._redis.lpush(QUEUE, json.dumps(message(job_id)))

    def job_ids(self) -> set[str]:
        with _on_redis():
            messages = self._redis.lrange(QUEUE, 0, -1)
        return {json.loads(each)["properties"].get("correlation_id") for each in messages}

    def check(self) -> None:
        with _on_redis():
            self._redis.ping()


@contextmanager
def _on_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise unavailable("queue", error) from error
