"""Keeping hold of a unit, and putting back one whose worker has gone."""

import logging
import time
from collections.abc import Collection
from typing import Literal

from sqlalchemy import bindparam, select

from schemas.errors import ProblemError
from schemas.settings import Settings
from store import states
from store.claims import HELD, RELEASED, UPDATE_HELD, end_round_if_done, signs_of_life
from store.counters import count
from store.database import Database
from store.queue import Queue
from store.tables import units

logger = logging.getLogger(__name__)

Loss = Literal["worker_died", "lease_expired", "worker_stopped", "overdue"]

# Workers could not renew while the ledger was down, so they get this long once it is back.
_GRACE_SECONDS = 4.0

_STILL_HELD = select(units.c.token).where(units.c.token.in_(bindparam("tokens")))
_UNIT = select(*units.c["kind", "losses", "lease_until"]).where(HELD)
_EXPIRED = select(*units.c["job_id", "token"]).where(units.c.lease_until < bindparam("now"))
_WAITING = select(units.c.id).where(units.c.job_id == states.JOB, units.c.state == "waiting")


class Leases:
    def __init__(self, database: Database, queue: Queue, settings: Settings) -> None:
        self._database = database
        self._queue = queue
        self._settings = settings
        self._graced_until = 0.0

    def still_held(self, tokens: Collection[int]) -> set[int]:
        with self._database.reading() as connection:
            return set(connection.scalars(_STILL_HELD, {"tokens": list(tokens)}))

    def renew(self, job_id: str, token: int) -> None:
        with self._database.writing() as transaction:
            job = states.lock(transaction, job_id)
            until = time.time() + self._settings.lease_seconds
            if job and transaction.run(UPDATE_HELD, held=token, lease_until=until).rowcount:
                transaction.run(states.UPDATE_JOB, job=job_id, **signs_of_life(job, excused=True))

    def give_back(self, job_id: str, token: int, loss: Loss) -> None:
        """Let another worker try the unit, unless its attempts or its job's time are used up."""
        with self._database.writing() as transaction:
            job = states.lock(transaction, job_id)
            unit = transaction.run(_UNIT, held=token).first()
            if job is None or unit is None:
                return
            if loss == "lease_expired" and unit.lease_until > time.time():
                return
            uses_an_attempt = loss in ("worker_died", "lease_expired")
            losses = unit.losses + 1 if uses_an_attempt else unit.losses
            logger.warning("unit lost", extra={"job_id": job_id, "reason": loss, "losses": losses})
            failure = None
            if losses >= self._settings.max_attempts:
                failure = (
                    f"Its worker died on each of {losses} attempts, most likely for want of "
                    "memory. Try a smaller model or table, or give the workers more memory."
                )
            if failure and unit.kind == states.ADVANCE:
                error = ProblemError("worker_died", failure, status=500).problem
                states.cut_short(self._database, transaction, job, error)
                return
            retried = failure is None and loss != "overdue"
            report = {"state": "waiting" if retried else "done", "failure": failure}
            transaction.run(UPDATE_HELD, held=token, losses=losses, **RELEASED, **report)
            transaction.run(states.UPDATE_JOB, job=job_id, stalled=True)
            waiting = transaction.run(_WAITING.limit(1), job=job_id).first()
            if waiting or end_round_if_done(transaction, job):
                transaction.afterwards.append(lambda: self._queue.publish(job_id))
            if retried:
                count(transaction, {("retries", loss): 1})

    def reclaim_expired(self) -> None:
        try:
            with self._database.reading() as connection:
                expired = connection.execute(_EXPIRED, {"now": time.time()}).all()
            if time.monotonic() <= self._graced_until:
                return
            for job_id, token in expired:
                self.give_back(job_id, token, "lease_expired")
        except ProblemError:
            self._graced_until = time.monotonic() + _GRACE_SECONDS
            raise
