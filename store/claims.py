"""Taking a job's units one at a time, and reporting on them.

A job has about one message in the queue. Whoever receives it claims the next unit and, if more are
waiting, publishes the id again. So jobs take turns, and one job spreads over every free worker.
"""

import json
import secrets
import time
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from sqlalchemy import bindparam, delete, select, update

from schemas.artifacts import ARTIFACTS
from schemas.errors import Problem
from schemas.jobs import UNFINISHED, Progress
from schemas.results import Result
from schemas.settings import Settings
from schemas.work import Done, Outcome, Output, Plan, Round, Unit
from store import admission, ids, looks, states, trash, views
from store.blobs import Blobs
from store.database import Database, Transaction
from store.datasets import parquet_key
from store.queue import Queue
from store.states import ADVANCE, JOB
from store.tables import documents, units
from store.views import Record

# A smaller blob goes in its unit's row, where it costs no request or flush of its own.
_INLINE_BYTES = 128 * 1024
# Workers renew their leases every second, so a longer silence was no ordinary pause.
_OUTAGE_SECONDS = 2.5

_OF_JOB = units.c.job_id == JOB
HELD = units.c.token == bindparam("held")
UPDATE_HELD = update(units).where(HELD)
RELEASED = {"token": None, "lease_until": None}
_DELETE_HELD = delete(units).where(HELD)
_NEXT = (
    select(*units.c["id", "kind", "document"])
    .where(_OF_JOB, units.c.state == "waiting")
    .order_by(units.c.id)
    .limit(2)
)
_RUNNING = select(units.c.id).where(_OF_JOB, units.c.state == "running").limit(1)
_UPDATE_UNIT = update(units).where(units.c.id == bindparam("unit"))
_DROP = update(units).where(_OF_JOB, units.c.state == "waiting", units.c.kind == "fit")
_DONE = (
    select(
        *units.c["document", "round", "scores", "failure"],
        (units.c.blob.is_not(None) | units.c.blob_key.is_not(None)).label("has_blob"),
    )
    .where(_OF_JOB, units.c.state == "done")
    .order_by(units.c.id)
)
_BLOB = select(*units.c["blob", "blob_key"]).where(_OF_JOB, units.c.key == bindparam("named"))
_PLAN = select(documents.c.plan).where(documents.c.job_id == JOB)
_RESULT = select(documents.c.result).where(documents.c.job_id == JOB)


@dataclass(frozen=True)
class Claim:
    """The right to work on one unit, until its lease lapses or its job ends."""

    job_id: str
    token: int
    # None for the step between two rounds.
    unit: Unit | None
    time_limit: float
    deadline: float
    reserve: float


def signs_of_life(job: Record, excused: bool) -> dict[str, Any]:
    """What to set on a job that a worker is on. An excused silence does not count as its time."""
    now = time.time()
    if job.started_at is None:
        changes = {"state": "running", "started_at": now, "deadline": now + job.time_limit}
    else:
        silence = now - job.active_at
        outage = silence if excused and silence > _OUTAGE_SECONDS else 0.0
        changes = {"deadline": job.deadline + outage}
    return changes | {"active_at": now, "stalled": False}


def on_taking(job: Record, settings: Settings, worker_started: float) -> dict[str, Any]:
    """What to set on a job that a worker comes to."""
    # The server's own limit is there to stop a runaway, not a job that has had to wait.
    unhurried = job.time_limit >= settings.max_time_limit
    return signs_of_life(job, unhurried or job.stalled or worker_started > job.active_at)


def end_round_if_done(transaction: Transaction, job: Record) -> bool:
    """For a job with no unit waiting. Says whether it now has one."""
    if transaction.run(_RUNNING, job=job.id).first():
        return False
    transaction.run(states.INSERT_UNIT, **states.waiting_unit(job.id, job.round, ADVANCE))
    return True


class Claims:
    """Whatever is reported under a claim that has lapsed is ignored.

    A report returns the caller's next claim on the job, if there is one. Fits after the first are
    handed on like this only if the caller asks for `more`. The steps to a job's end always are.
    """

    def __init__(self, database: Database, blobs: Blobs, queue: Queue, settings: Settings) -> None:
        self._database = database
        self._blobs = blobs
        self._queue = queue
        self._settings = settings

    def take(
        self, job_id: str, worker_started: float = 0.0, *, unit_id: int | None = None
    ) -> Claim | None:
        """Answer a message. Or, with no message, take this unit if it is still the job's next."""
        if not ids.is_id(job_id):
            return None
        with self._database.writing() as transaction:
            job = states.lock(transaction, job_id)
            if job is None or job.state not in UNFINISHED:
                return None
            held_back = job.searches and job.state == "queued"
            if held_back and job_id not in admission.admitted(transaction.connection):
                return None
            waiting = transaction.run(_NEXT, job=job_id).all()
            if not waiting or unit_id not in (None, waiting[0].id):
                return None
            if len(waiting) > 1 and unit_id is None:
                self._publish(transaction, job_id)
            changes = on_taking(job, self._settings, worker_started)
            transaction.run(states.UPDATE_JOB, job=job_id, **changes)
            return self._claim(transaction, job, waiting[0], changes)

    def finish(
        self, claim: Claim, output: Output, *, failure: str | None = None, more: bool = False
    ) -> Claim | None:
        folder = f"{trash.work_folder(claim.job_id)}/{claim.token}"
        scores = views.SCORES.dump_json(list(output.scores)).decode() if output.scores else None
        report: dict[str, object] = {"state": "done", "scores": scores, "failure": failure}
        if output.blob is None or len(output.blob) <= _INLINE_BYTES:
            report["blob"] = output.blob
        else:
            report["blob_key"] = f"{folder}/output"
            self._blobs.put(f"{folder}/output", output.blob)
        with self._database.writing() as transaction:
            job = states.lock(transaction, claim.job_id)
            reported = transaction.run(UPDATE_HELD, held=claim.token, **RELEASED, **report)
            if job is None or not reported.rowcount:
                # A job that goes on clears its folder at the end, and may refer to this blob.
                if "blob_key" in report and (job is None or job.state not in UNFINISHED):
                    trash.discard(transaction, [trash.work_folder(claim.job_id)])
                return None
            if output.out_of_time:
                transaction.run(_DROP, job=job.id, state="done")
            changes = signs_of_life(job, True) | {"reserve": max(job.reserve, output.reserve)}
            transaction.run(states.UPDATE_JOB, job=job.id, **changes)
            following = transaction.run(_NEXT, job=job.id).first()
            if following is None and end_round_if_done(transaction, job):
                following = transaction.run(_NEXT, job=job.id).first()
            if following is None or (following.kind == "fit" and not more):
                return None
            return self._claim(transaction, job, following, changes)

    def open_round(self, claim: Claim, round_: Round, *, more: bool = False) -> Claim | None:
        progress = views.progress_of(round_.result)
        result = round_.result.model_dump_json()
        written = [unit.model_dump_json() for unit in round_.units]
        revised = views.plan_documents(round_.plan) if round_.plan else {}
        with self._database.writing() as transaction:
            if (job := self._give_up(transaction, claim)) is None:
                return None
            changes = signs_of_life(job, True) | {"round": job.round + 1}
            transaction.run(states.UPDATE_JOB, job=job.id, **changes)
            transaction.run(
                states.UPDATE_DOCUMENTS,
                job=job.id,
                result=result,
                folds=round_.folds,
                steps_done=progress.done,
                steps=progress.total,
                **revised,
            )
            rows = [
                states.waiting_unit(job.id, job.round, unit.kind)
                | {"key": unit.key, "document": text}
                for unit, text in zip(round_.units, written, strict=True)
            ]
            transaction.connection.execute(states.INSERT_UNIT, rows)
            # A job's clock is running from here on, so its first fit does not queue.
            takes_first = more or job.round == 0 or round_.units[0].kind != "fit"
            if len(rows) > 1 or not takes_first:
                self._publish(transaction, job.id)
            if not takes_first:
                return None
            return self._claim(
                transaction, job, transaction.run(_NEXT, job=job.id).all()[0], changes
            )

    def close(self, claim: Claim, outcome: Outcome) -> None:
        """End the job. Its files are stored first, so a succeeded job always has them."""
        result, files = outcome.result, None
        progress = views.progress_of(result)
        if outcome.error is None:
            files = self._store_files(claim, outcome)
            names = [
                name for name, kind in ARTIFACTS.items() if kind.rendered or name in outcome.files
            ]
            paths = {name: f"/v1/jobs/{claim.job_id}/artifacts/{name}" for name in names}
            result = result.model_copy(update={"artifacts": paths})
            progress = Progress(done=progress.total, total=progress.total)
        with self._database.writing(durable=True) as transaction:
            if (job := self._give_up(transaction, claim)) is None:
                self._discard_files(transaction, claim)
                return
            if outcome.look is not None:
                self._database.lock(transaction, f"subject {job.subject}")
                result = looks.record(transaction, job.subject, outcome.look, result)
            states.end(
                self._database,
                transaction,
                job,
                "succeeded" if outcome.error is None else "failed",
                result,
                progress,
                outcome.error,
                files,
            )
            for job_id in admission.admitted(transaction.connection) if job.searches else []:
                self._publish(transaction, job_id)

    def fail(self, claim: Claim, error: Problem) -> None:
        with self._database.writing(durable=True) as transaction:
            if (job := self._give_up(transaction, claim)) is not None:
                states.cut_short(self._database, transaction, job, error)

    def plan(self, job_id: str) -> Plan:
        with self._database.reading() as connection:
            document = connection.scalar(_PLAN, {"job": job_id})
        if document is None:
            raise ids.not_found("job")
        return Plan.model_validate_json(document)

    def table(self, plan: Plan) -> bytes:
        """As Parquet."""
        return self._blobs.get(parquet_key(plan.spec.dataset or ""))

    def history(self, job_id: str) -> tuple[Result | None, list[Done]]:
        """The last round's result, and every unit so far."""
        with self._database.reading() as connection:
            result = connection.scalar(_RESULT, {"job": job_id})
            rows = connection.execute(_DONE, {"job": job_id}).all() if result else []
        done = [
            Done(
                unit=Unit.model_validate_json(row.document),
                round=row.round,
                scores=views.SCORES.validate_json(row.scores) if row.scores else (),
                has_blob=bool(row.has_blob),
                failure=row.failure,
            )
            for row in rows
        ]
        return result and Result.model_validate_json(result), done

    def blob(self, job_id: str, key: str) -> bytes:
        """What a finished unit left."""
        with self._database.reading() as connection:
            row = connection.execute(_BLOB, {"job": job_id, "named": key}).first()
        if row is None:
            raise ids.not_found("job")
        return self._blobs.get(row.blob_key) if row.blob_key else bytes(row.blob)

    def _claim(
        self, transaction: Transaction, job: Record, unit: Record, changes: dict[str, Any]
    ) -> Claim:
        token = secrets.randbits(62) + 1
        lease = {"token": token, "lease_until": time.time() + self._settings.lease_seconds}
        transaction.run(_UPDATE_UNIT, unit=unit.id, state="running", **lease)
        return Claim(
            job_id=job.id,
            token=token,
            unit=unit.document and Unit.model_validate_json(unit.document),
            time_limit=job.time_limit,
            deadline=changes["deadline"],
            reserve=changes.get("reserve", job.reserve),
        )

    def _give_up(self, transaction: Transaction, claim: Claim) -> Record | None:
        """Remove the claimed unit, and return its locked job if the claim still held."""
        job = states.lock(transaction, claim.job_id)
        return job if transaction.run(_DELETE_HELD, held=claim.token).rowcount else None

    def _publish(self, transaction: Transaction, job_id: str) -> None:
        transaction.afterwards.append(lambda: self._queue.publish(job_id))

    def _store_files(self, claim: Claim, outcome: Outcome) -> dict[str, str]:
        # One blob is one request and one flush, however many files it holds.
        key = f"{_files_folder(claim)}/files"
        self._blobs.put(key, b"".join(outcome.files.values()))
        spans = pairwise(accumulate(map(len, outcome.files.values()), initial=0))
        return {"files_key": key, "files": json.dumps(dict(zip(outcome.files, spans, strict=True)))}

    def _discard_files(self, transaction: Transaction, claim: Claim) -> None:
        # A commit can succeed and yet be retried, if the connection broke before its answer came.
        kept = select(documents.c.files_key).where(documents.c.job_id == claim.job_id)
        if transaction.run(kept).scalar() != f"{_files_folder(claim)}/files":
            trash.discard(transaction, [_files_folder(claim)])


def _files_folder(claim: Claim) -> str:
    return f"{trash.results_folder(claim.job_id)}/{claim.token}"
