"""Jobs, as their owners may see and change them."""

import hashlib
import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select

from schemas.errors import ProblemError
from schemas.jobs import UNFINISHED, Job, JobPage, JobState, Progress
from schemas.settings import Settings
from schemas.work import Plan
from store import ids, states, trash, views
from store.blobs import Blobs
from store.database import Database, Transaction
from store.datasets import OWNED
from store.queue import Queue
from store.tables import datasets, deliveries, documents, jobs
from store.views import Record

_CALLER = jobs.c.owner == bindparam("caller")
_DIGEST = select(datasets.c.digest).where(OWNED)
_UNFINISHED = select(func.count()).where(_CALLER, jobs.c.state.in_(UNFINISHED))
_BY_KEY = select(jobs.c.id, jobs.c.fingerprint).where(jobs.c.idempotency_key == bindparam("key"))
_STATE = select(jobs.c.state).where(jobs.c.id == states.JOB, _CALLER)
_DOCUMENTS = _STATE.join_from(jobs, documents, documents.c.job_id == jobs.c.id)
_PLAN = _DOCUMENTS.add_columns(documents.c.plan)
_FILES = _DOCUMENTS.add_columns(documents.c.files_key, documents.c.files)


@dataclass(frozen=True)
class Idempotency:
    """A client's `Idempotency-Key`, and a text that is equal for equal requests."""

    key: str
    fingerprint: str


class Jobs:
    def __init__(self, database: Database, blobs: Blobs, queue: Queue, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._queue = queue
        self._settings = settings
        self._trash = trash.Trash(database, blobs)

    def create(
        self,
        plan: Plan,
        *,
        owner: str,
        secret: str | None = None,
        idempotency: Idempotency | None = None,
    ) -> Job:
        """Accept a job, or return the one that this key already made."""
        spec = plan.spec
        dataset_id = ids.checked(spec.dataset or "", "dataset")
        job_id, now = ids.new_id(), time.time()
        steps = 1 + len(plan.listed)
        written = views.plan_documents(plan)
        with self._database.writing(durable=True) as transaction:
            self._database.lock(transaction, f"owner {owner}")
            connection = transaction.connection
            if idempotency and (earlier := _find(connection, idempotency, owner)):
                return earlier
            self._check_room(connection, owner)
            digest = transaction.run(_DIGEST, dataset=dataset_id, caller=owner).scalar()
            if digest is None:
                raise ids.not_found("dataset")
            transaction.run(
                insert(jobs),
                id=job_id,
                owner=owner,
                dataset_id=dataset_id,
                subject=_hash(owner, digest, spec.target),
                idempotency_key=idempotency and _hash(owner, idempotency.key),
                fingerprint=idempotency and _hash(idempotency.fingerprint),
                searches=bool(plan.searches),
                state="queued",
                created_at=now,
                time_limit=spec.time_limit or self._settings.max_time_limit,
                active_at=now,
                stalled=False,
                round=0,
                reserve=0.0,
            )
            transaction.run(
                insert(documents),
                job_id=job_id,
                steps_done=0,
                steps=steps,
                webhook_url=spec.webhook and str(spec.webhook.url),
                webhook_secret=secret,
                **written,
            )
            transaction.run(states.INSERT_UNIT, **states.waiting_unit(job_id, 0, states.ADVANCE))
            transaction.afterwards.append(lambda: self._queue.publish(job_id))
        return Job(
            id=job_id,
            state="queued",
            created_at=datetime.fromtimestamp(now, UTC),
            started_at=None,
            finished_at=None,
            progress=Progress(done=0, total=steps),
            spec=spec,
            error=None,
            result=None,
        )

    def find(self, idempotency: Idempotency, *, owner: str) -> Job | None:
        with self._database.reading() as connection:
            return _find(connection, idempotency, owner)

    def check_room(self, *, owner: str) -> None:
        with self._database.reading() as connection:
            self._check_room(connection, owner)

    def get(self, job_id: str, *, owner: str) -> Job:
        with self._database.reading() as connection:
            job = views.current(connection, ids.checked(job_id, "job"), owner)
        if job is None:
            raise ids.not_found("job")
        return job

    def check(self, job_id: str, *, owner: str) -> None:
        """Raise unless the owner has this job."""
        self._row(_STATE, job_id, owner)

    def plan(self, job_id: str, *, owner: str) -> Plan:
        return Plan.model_validate_json(self._row(_PLAN, job_id, owner).plan)

    def page(
        self, *, owner: str, limit: int, state: JobState | None = None, cursor: str | None = None
    ) -> JobPage:
        query = views.LISTED.where(jobs.c.owner == owner)
        if state is not None:
            query = query.where(jobs.c.state == state)
        with self._database.reading() as connection:
            rows = connection.execute(ids.newest_first(query, jobs.c.id, limit, cursor)).all()
            items = [_listed(connection, row, owner) for row in rows[:limit]]
        return JobPage(items=items, next_cursor=items[-1].id if rows[limit:] else None)

    def file(self, job_id: str, name: str, *, owner: str) -> bytes:
        """One of the files that the job's outcome held."""
        row = self._row(_FILES, job_id, owner)
        if row.state != "succeeded":
            detail = f"Only a job that has succeeded has files, and this one is {row.state}."
            raise ProblemError("job_not_succeeded", detail, status=409)
        spans = json.loads(row.files)
        if name not in spans:
            detail = "The job has no such artifact. Its `result.artifacts` lists those it has."
            raise ProblemError("artifact_not_found", detail, status=404)
        return self._blobs.get(row.files_key, tuple(spans[name]))

    def cancel(self, job_id: str, *, owner: str) -> Job:
        """A job that has already ended stays as it is."""
        with self._database.writing(durable=True) as transaction:
            job = _lock(transaction, job_id, owner)
            if job.state in UNFINISHED:
                states.cut_short(self._database, transaction, job, None)
        return self.get(job_id, owner=owner)

    def delete(self, job_id: str, *, owner: str) -> None:
        """Stop the job and forget it, except for its look at the test rows."""
        with self._database.writing(durable=True) as transaction:
            _lock(transaction, job_id, owner)
            transaction.run(states.DELETE_UNITS, job=job_id)
            for column in (deliveries.c.job_id, documents.c.job_id, jobs.c.id):
                transaction.run(delete(column.table).where(column == job_id))
            transaction.afterwards.append(self._database.notify)
            folders = [trash.work_folder(job_id), trash.results_folder(job_id)]
            self._trash.remove(transaction, folders)

    def ended_before(self, moment: float, limit: int) -> list[tuple[str, str]]:
        """The id and owner of such jobs."""
        query = select(jobs.c.id, jobs.c.owner).where(
            jobs.c.state.in_(("succeeded", "failed", "cancelled")), jobs.c.finished_at < moment
        )
        with self._database.reading() as connection:
            return [(row.id, row.owner) for row in connection.execute(query.limit(limit))]

    def _row(self, query: Select[*tuple[object, ...]], job_id: str, owner: str) -> Record:
        named = {"job": ids.checked(job_id, "job"), "caller": owner}
        with self._database.reading() as connection:
            row = connection.execute(query, named).first()
        if row is None:
            raise ids.not_found("job")
        return row

    def _check_room(self, connection: Connection, owner: str) -> None:
        unfinished = connection.execute(_UNFINISHED, {"caller": owner}).scalar_one()
        if unfinished >= self._settings.max_unfinished_jobs:
            raise self._settings.refusal(
                "max_unfinished_jobs",
                f"You have {unfinished:,} unfinished jobs",
                "Wait for one to end, cancel one",
                status=429,
                retry_after=5,
            )


def _hash(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _lock(transaction: Transaction, job_id: str, owner: str) -> Record:
    job = states.lock(transaction, ids.checked(job_id, "job"))
    if job is None or job.owner != owner:
        raise ids.not_found("job")
    return job


def _find(connection: Connection, idempotency: Idempotency, owner: str) -> Job | None:
    row = connection.execute(_BY_KEY, {"key": _hash(owner, idempotency.key)}).first()
    if row is None:
        return None
    if row.fingerprint != _hash(idempotency.fingerprint):
        detail = (
            f"This Idempotency-Key made job {row.id} from a different request. "
            "Repeat that request exactly, or use a new key."
        )
        raise ProblemError("idempotency_key_reused", detail)
    return views.current(connection, row.id, owner)


def _listed(connection: Connection, row: Record, owner: str) -> Job:
    job = views.current(connection, row.id, owner) if row.state == "running" else None
    # One that has just ended is shown as it was found, which is what a filter matched.
    if job is None or job.state != "running" or job.result is None:
        return views.stored(row)
    return job.model_copy(update={"result": views.summary_of(job.result)})
