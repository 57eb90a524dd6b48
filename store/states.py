"""The changes of state that clients, workers and the sweeper share.

A transaction locks a job's row before it touches the job's units, so these never interleave.
"""

import logging
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Text, bindparam, delete, insert, select, update

from schemas.errors import Problem
from schemas.jobs import JobState, Progress
from schemas.results import Result
from store import counters, trash, views
from store.database import Database, Transaction
from store.tables import deliveries, documents, jobs, units
from store.views import Record

logger = logging.getLogger(__name__)

ADVANCE = "advance"

JOB = bindparam("job", type_=Text)
UPDATE_JOB = update(jobs).where(jobs.c.id == JOB)
UPDATE_DOCUMENTS = update(documents).where(documents.c.job_id == JOB)
DELETE_UNITS = delete(units).where(units.c.job_id == JOB)
INSERT_UNIT = insert(units)
# For a query on `jobs`. Null where no unit is waiting.
NEXT_UNIT_ID = (
    select(units.c.id)
    .where(units.c.job_id == jobs.c.id, units.c.state == "waiting")
    .order_by(units.c.id)
    .limit(1)
    .scalar_subquery()
)
_LOCK = select(jobs).where(jobs.c.id == JOB).with_for_update()
_WEBHOOK = select(*documents.c["webhook_url", "webhook_secret"]).where(documents.c.job_id == JOB)


def lock(transaction: Transaction, job_id: str) -> Record | None:
    return transaction.run(_LOCK, job=job_id).first()


def waiting_unit(job_id: str, round_: int, kind: str) -> dict[str, Any]:
    return {"job_id": job_id, "round": round_, "kind": kind, "state": "waiting", "losses": 0}


def end(
    database: Database,
    transaction: Transaction,
    job: Record,
    state: JobState,
    result: Result | None,
    progress: Progress,
    error: Problem | None = None,
    files: Mapping[str, str] | None = None,
) -> None:
    """The one way for a locked, unfinished job to end. `files` sets those columns of its row."""
    now = time.time()
    transaction.run(UPDATE_JOB, job=job.id, state=state, finished_at=now)
    transaction.run(DELETE_UNITS, job=job.id)
    url, secret = transaction.run(_WEBHOOK, job=job.id).one()
    if url is not None:
        delivery = {"job_id": job.id, "owner": job.owner, "url": url, "secret": secret}
        transaction.run(insert(deliveries), **delivery, attempts=0, due_at=now)
    transaction.run(
        UPDATE_DOCUMENTS,
        job=job.id,
        steps_done=progress.done,
        steps=progress.total,
        result=result and result.model_dump_json(),
        summary=result and views.summary_of(result).model_dump_json(),
        error=error and error.model_dump_json(),
        webhook_secret=None,
        **(files or {}),
    )
    spent = [trash.work_folder(job.id), *([] if files else [trash.results_folder(job.id)])]
    trash.discard(transaction, spent)
    waited = job.started_at and max(0.0, job.started_at - job.created_at)
    counters.count(transaction, counters.of_ending(state, waited, result))
    fields = {"job_id": job.id, "state": state, "seconds": round(now - job.created_at, 3)}
    transaction.afterwards.extend([database.notify, lambda: logger.info("job ended", extra=fields)])


def cut_short(
    database: Database, transaction: Transaction, job: Record, error: Problem | None
) -> None:
    """Fail the job, or with no error cancel it. What was fitted stays readable."""
    seen = views.current(transaction.connection, job.id, job.owner)
    assert seen
    state: JobState = "cancelled" if error is None else "failed"
    result = seen.result
    if result is not None:
        skipped = {"state": "skipped", "reason": f"The job ended first: {state}."}
        candidates = [
            each.model_copy(update=skipped) if each.state == "pending" else each
            for each in result.candidates
        ]
        result = result.model_copy(update={"candidates": candidates})
    end(database, transaction, job, state, result, seen.progress, error)
