"""The thread in a worker's main process that watches over the pool.

It renews the pool's leases, which a process deep in native code could not do for itself. It stops
work that is no longer wanted, by force if need be, and at shutdown it hands every unit back.
"""

import logging
import os
import secrets
import select
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from schemas.errors import ProblemError
from schemas.settings import Settings
from store import Store
from store.workers import BEAT_SECONDS
from worker.slots import Slot
from worker.spare import Spare

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_RENEW_SECONDS = 1.0
# The engine checks for cancellation every 0.1 s. A process that is this late is in one long call.
_SILENT_SECONDS = 0.5


@dataclass
class _Watch:
    """The supervisor's notes on one claim."""

    renewed_at: float
    cancelled_at: float | None = None


class Supervisor:
    def __init__(self, settings: Settings, pool: Sequence[Slot], spare: Spare) -> None:
        self._store = Store(settings)
        self._pool = pool
        self._spare = spare
        self._slots = [*pool, spare.slot]
        self._renew_seconds = min(_RENEW_SECONDS, settings.lease_seconds / 4)
        self._id = secrets.token_hex(16)
        self._watches: dict[int, _Watch] = {}
        self._reported = (0, 0.0)
        self._warmed_up = False
        self._stopping = False
        # Held whenever the supervisor uses the store, and across every fork.
        self._busy = threading.Lock()

    def start(self, tethered: bool) -> None:
        """A `tethered` worker stops when its stdin closes, as it does when its parent dies."""
        os.register_at_fork(
            before=self._before_fork,
            after_in_parent=self._busy.release,
            after_in_child=self._busy.release,
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        tether = [sys.stdin.fileno()] if tethered else []
        threading.Thread(target=self._run, args=[tether], name="supervisor", daemon=True).start()

    def hand_back_and_exit(self, status: int) -> NoReturn:
        # Never released, so that Celery cannot replace the processes.
        self._busy.acquire()
        logging.disable(logging.ERROR)
        try:
            for slot in self._slots:
                _kill(slot)
            for slot in self._slots:
                with suppress(ChildProcessError):
                    if slot.pid:
                        os.waitpid(slot.pid, 0)
                if slot.token:
                    self._store.leases.give_back(slot.job_id.decode(), slot.token, "worker_stopped")
            self._store.workers.report(self._id, 0)
            self._store.close()
        finally:
            os._exit(status)

    def _on_signal(self, *_: object) -> None:
        self._stopping = True

    def _before_fork(self) -> None:
        self._busy.acquire()
        # A child that inherits an open SQLite connection believes that it holds its locks.
        self._store.close()

    def _run(self, tether: list[int]) -> None:
        while not (select.select(tether, [], [], _TICK_SECONDS)[0] or self._stopping):
            with self._busy:
                try:
                    self._stop_by_force()
                    self._renew_or_cancel_claims()
                    self._report()
                    self._spare.look(self._store)
                except ProblemError:
                    time.sleep(_RENEW_SECONDS)
                except Exception:
                    logger.exception("the supervisor failed, and will try again")
        self.hand_back_and_exit(status=0)

    def _renew_or_cancel_claims(self) -> None:
        now = time.time()
        # A process writes its job's id before its token.
        holders = {token: slot for slot in self._slots if (token := slot.token)}
        # A claim seen for the first time is left alone: most are over before the next tick.
        known = holders.keys() & self._watches.keys()
        self._watches = {token: self._watches.get(token) or _Watch(now) for token in holders}
        held = self._store.leases.still_held(known) if known else set()
        for token in known:
            watch, slot = self._watches[token], holders[token]
            if token not in held:
                slot.cancelled = token
                watch.cancelled_at = watch.cancelled_at or now
            elif now - watch.renewed_at >= self._renew_seconds:
                self._store.leases.renew(slot.job_id.decode(), token)
                watch.renewed_at = now

    def _stop_by_force(self) -> None:
        now = time.time()
        for slot in self._slots:
            token = slot.token
            if not slot.computing or (watch := self._watches.get(token)) is None:
                continue
            if watch.cancelled_at and now - watch.cancelled_at > _SILENT_SECONDS:
                reason = "cancelled"
            elif now > slot.overdue_at and now - slot.checked_at > _SILENT_SECONDS:
                reason, slot.overdue = "overdue", token
            else:
                continue
            fields = {"job_id": slot.job_id.decode(), "reason": reason}
            logger.info("replacing a process that is stuck in one call", extra=fields)
            slot.computing = False
            _kill(slot)

    def _report(self) -> None:
        warm = sum(slot.warm for slot in self._pool)
        self._warmed_up |= warm == len(self._pool)
        processes = warm if self._warmed_up else 0
        before, reported_at = self._reported
        if processes != before or (processes and time.time() - reported_at >= BEAT_SECONDS):
            self._reported = (processes, time.time())
            # A worker that cannot reach the queue is taking no work, and falls silent.
            with suppress(ProblemError):
                self._store.queue.check()
                self._store.workers.report(self._id, processes)


def _kill(slot: Slot) -> None:
    if slot.pid:
        with suppress(ProcessLookupError):
            os.kill(slot.pid, signal.SIGKILL)
