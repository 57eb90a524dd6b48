"""Webhook calls still to be made. Each is written in the transaction that ends its job."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, delete, select, update

from schemas.settings import Settings
from store.counters import count
from store.database import Database
from store.tables import deliveries

# A delivery whose sender has said nothing for this long is due again.
_HELD_SECONDS = 60
_LONGEST_PAUSE = 6 * 3600

_DUE = (
    select(deliveries)
    .where(deliveries.c.due_at <= bindparam("now"))
    .order_by(deliveries.c.due_at)
    .limit(bindparam("limit"))
)
_CLAIMABLE = _DUE.with_for_update(skip_locked=True)


@dataclass(frozen=True)
class Delivery:
    job_id: str
    owner: str
    url: str
    secret: str | None
    # From 1.
    attempt: int

    @property
    def id(self) -> str:
        """The same on every attempt, so that a receiver can ignore a repeat."""
        return f"msg_{self.job_id}"


class Deliveries:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def claim(self, limit: int) -> list[Delivery]:
        now = time.time()
        with self._database.reading() as connection:
            if connection.execute(_DUE, {"now": now, "limit": 1}).first() is None:
                return []
        with self._database.writing() as transaction:
            due = transaction.run(_CLAIMABLE, now=now, limit=limit).all()
            transaction.run(
                update(deliveries)
                .where(deliveries.c.job_id.in_([row.job_id for row in due]))
                .values(attempts=deliveries.c.attempts + 1, due_at=now + _HELD_SECONDS)
            )
        return [
            Delivery(row.job_id, row.owner, row.url, row.secret, row.attempts + 1) for row in due
        ]

    def succeed(self, delivery: Delivery) -> None:
        self._settle(delivery, "delivered")

    def fail(self, delivery: Delivery) -> None:
        """Try again after a pause three times the last one, or give up."""
        if delivery.attempt >= self._settings.webhook_attempts:
            self._settle(delivery, "abandoned")
            return
        pause = self._settings.webhook_backoff_seconds * 3 ** min(delivery.attempt - 1, 30)
        with self._database.writing() as transaction:
            retry = update(deliveries).where(_held(delivery))
            transaction.run(retry, due_at=time.time() + min(pause, _LONGEST_PAUSE))
            count(transaction, {("deliveries", "retried"): 1})

    def _settle(self, delivery: Delivery, outcome: str) -> None:
        with self._database.writing() as transaction:
            transaction.run(delete(deliveries).where(_held(delivery)))
            count(transaction, {("deliveries", outcome): 1})


def _held(delivery: Delivery) -> ColumnElement[bool]:
    return (deliveries.c.job_id == delivery.job_id) & (deliveries.c.attempts == delivery.attempt)
