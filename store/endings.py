"""Waiting for jobs to end.

One thread serves all of a process's waiters. It asks the ledger only when some job has ended.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from sqlalchemy import bindparam, select

from schemas.errors import ProblemError
from schemas.jobs import UNFINISHED
from store.database import Database
from store.dialects import Listener
from store.ids import is_id
from store.tables import jobs

_LISTEN_SECONDS = 0.002
# A process can die between ending a job and notifying the listeners.
_RECHECK_SECONDS = 1.0
_LINGER_SECONDS = 5.0

_STATES = select(jobs.c.id, jobs.c.state).where(jobs.c.id.in_(bindparam("ids")))


class Endings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changed = threading.Condition()
        self._waiters: dict[str, set[Callable[[], object]]] = {}
        self._unchecked: set[str] = set()
        self._watching = False
        self._released = False

    async def wait(self, job_id: str, seconds: float) -> None:
        """Return when the job has ended or is gone, or else after `seconds`."""
        if self._released or not is_id(job_id):
            return
        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(ended.set)

        with self._changed:
            self._waiters.setdefault(job_id, set()).add(wake)
            self._unchecked.add(job_id)
            self._changed.notify()
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="endings", daemon=True).start()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            with self._changed:
                self._waiters.get(job_id, set()).discard(wake)
                if not self._waiters.get(job_id):
                    self._waiters.pop(job_id, None)

    def among(self, job_ids: Collection[str]) -> set[str]:
        """Those that have ended or are gone."""
        with self._database.reading() as connection:
            found = connection.execute(_STATES, {"ids": list(job_ids)}).all()
        return set(job_ids) - {job_id for job_id, state in found if state in UNFINISHED}

    def release(self) -> None:
        """Let every waiter go, now and from now on, so that the server can stop."""
        with self._changed:
            self._released = True
            self._wake(list(self._waiters))

    def _watch(self) -> None:
        while self._has_waiters(retire=True):
            try:
                with self._database.listening() as listener:
                    self._listen(listener)
            except ProblemError:
                time.sleep(_RECHECK_SECONDS)

    def _listen(self, listener: Listener) -> None:
        checked_at, notified = 0.0, False
        while self._has_waiters(retire=False):
            with self._changed:
                asked, self._unchecked = self._unchecked, set()
                if notified or time.monotonic() - checked_at > _RECHECK_SECONDS:
                    asked, checked_at = set(self._waiters), time.monotonic()
            if asked:
                self._wake(self.among(asked))
            notified = listener(_LISTEN_SECONDS)

    def _has_waiters(self, retire: bool) -> bool:
        """Sleeps through a short lull. With `retire`, a "no" means that the thread will end."""
        with self._changed:
            if self._changed.wait_for(lambda: self._waiters, 0 if retire else _LINGER_SECONDS):
                return True
            self._watching = not retire
            return False

    def _wake(self, job_ids: Collection[str]) -> None:
        with self._changed:
            for job_id in job_ids:
                for wake in self._waiters.pop(job_id, ()):
                    wake()
