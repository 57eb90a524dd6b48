"""A kombu transport for the queue on disk.

kombu's own polls, so it is either slow or never idle, and it puts Celery on a loop that holds a
message back for seconds behind a busy process. This one sleeps on a pipe in Celery's event loop,
and takes a message only when a process is free for it.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery.worker import state
from kombu.transport import virtual

from store.queue import QUEUE, FolderQueue, message

# A publisher can die between leaving its message and waking anyone.
_LOOK_ANYWAY_SECONDS = 1.0


class Transport(virtual.Transport):  # type: ignore[misc]
    driver_type = driver_name = "folder"
    implements = virtual.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: object, loop: Any) -> None:
        options = self.client.transport_options
        self._processes: int = options["processes"]
        self._queue = FolderQueue(Path(options["folder"]))
        self._pipe = self._queue.open_pipe()

        def listen_while_free() -> None:
            if not self._is_free():
                loop.remove_reader(self._pipe)
            elif self._pipe not in loop.readers:
                loop.add_reader(self._pipe, self._receive)

        loop.on_tick.add(listen_while_free)
        loop.call_repeatedly(_LOOK_ANYWAY_SECONDS, self._wake)
        self._wake()

    def _is_free(self) -> bool:
        return QUEUE in self._callbacks and len(state.reserved_requests) < self._processes

    def _receive(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 1 << 16)
        while self._is_free():
            if (job_id := self._queue.take()) is None:
                return
            self._deliver(message(job_id), QUEUE)
        # More may be queued, for whichever worker is free next.
        self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._pipe, b".")
