"""Making up for crashes and lost messages. Any number of processes may sweep at once."""

import time
from contextlib import suppress

from sqlalchemy import select

from schemas.errors import ProblemError
from schemas.jobs import UNFINISHED
from schemas.settings import Settings
from store import admission, states
from store.counters import count
from store.database import Database
from store.datasets import Datasets
from store.jobs import Jobs
from store.queue import Queue
from store.tables import jobs

_EXPIRED_AT_ONCE = 200

_WAITING = select(jobs.c.id, states.NEXT_UNIT_ID).where(
    jobs.c.state.in_(UNFINISHED), ~admission.HELD_BACK, states.NEXT_UNIT_ID.is_not(None)
)


class Resender:
    """Publishes again for a job that has a unit waiting and no message in the queue."""

    def __init__(self, database: Database, queue: Queue) -> None:
        self._database = database
        self._queue = queue
        self._suspects: set[tuple[str, int]] = set()

    def sweep(self) -> None:
        with self._database.reading() as connection:
            waiting = {(job_id, unit) for job_id, unit in connection.execute(_WAITING)}
            admitted = admission.admitted(connection)
        queued = self._queue.job_ids() if waiting or admitted else set()
        for job_id in admitted:
            if job_id not in queued:
                self._queue.publish(job_id)
        missing = {each for each in waiting if each[0] not in queued}
        # A message may be on its way to a worker, so the same unit must be missed twice.
        lost, self._suspects = missing & self._suspects, missing - self._suspects
        for job_id, _ in sorted(lost):
            with self._database.writing() as transaction:
                transaction.run(states.UPDATE_JOB, job=job_id, stalled=True)
                count(transaction, {("retries", "message_lost"): 1})
            self._queue.publish(job_id)


def expire(settings: Settings, all_jobs: Jobs, datasets: Datasets) -> None:
    """Delete jobs that ended before the retention period, and older datasets that none uses."""
    if settings.retention_days is None:
        return
    moment = time.time() - settings.retention_days * 86_400
    # Another sweeper may get there first, and a client may start a job on the dataset.
    for job_id, owner in all_jobs.ended_before(moment, _EXPIRED_AT_ONCE):
        with suppress(ProblemError):
            all_jobs.delete(job_id, owner=owner)
    for dataset_id, owner in datasets.unused_since(moment, _EXPIRED_AT_ONCE):
        with suppress(ProblemError):
            datasets.delete(dataset_id, owner=owner)
