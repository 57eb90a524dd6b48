"""A pool process's task: claim a unit, give it to the engine, report what came back."""

import ctypes
import gc
import logging
import math
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import pyarrow as pa

from engine.context import Context
from engine.job import JobRunner
from schemas.errors import ProblemError
from schemas.settings import Settings
from schemas.work import Outcome, Output, Unit
from store import Store
from store.claims import Claim
from store.faults import FULL, UNAVAILABLE
from worker.slots import Slot
from worker.warming import needs_warm_process

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

# A task goes on to the job's next fit only while it is younger than this.
_TASK_SECONDS = 0.1
_RETRY_SECONDS = 0.25
_JOBS_KEPT = 2
# Fresh memory is slow to touch, so a process that is in steady use keeps what it has.
_IDLE_SECONDS = 3


class Cancelled(BaseException):
    """The claim has lapsed. Not an Exception, so that no library takes it for a failed fit."""


class Tasks:
    def __init__(self, settings: Settings, slot: Slot, worker_started: float) -> None:
        self._settings = settings
        self._slot = slot
        self._store = Store(settings)
        self._started = worker_started
        # Each holds its prepared table. The most recently used is last.
        self._jobs: dict[str, JobRunner] = {}
        self._overdue_job: str | None = None
        self._task_ends = 0.0

    def start(self) -> None:
        """Take over the slot. A claim left in it belonged to a process that died."""
        slot = self._slot
        job_id, token = slot.job_id.decode(), slot.token
        slot.token, slot.computing, slot.pid = 0, False, os.getpid()
        if token:
            overdue = slot.overdue == token
            self._overdue_job = job_id if overdue else None
            # Failing this, the lease runs out.
            with suppress(ProblemError):
                self._store.leases.give_back(job_id, token, "overdue" if overdue else "worker_died")
        signal.signal(signal.SIGALRM, self._shrink)

    def take(self, job_id: str) -> None:
        self._task_ends = time.monotonic() + _TASK_SECONDS
        signal.alarm(0)
        # Where the ledger is down the message is dropped, and the sweeper sends another.
        with suppress(ProblemError):
            if not self._requeue_if_cold(job_id):
                self._follow(job_id, self._store.claims.take(job_id, self._started))
        signal.alarm(_IDLE_SECONDS)

    def _follow(self, job_id: str, claim: Claim | None) -> None:
        try:
            while claim is not None:
                claim = self._work(claim)
        except Cancelled:
            self._jobs.pop(job_id, None)
        finally:
            self._slot.token = 0

    def _shrink(self, *_: object) -> None:
        """Only the process that closes a job learns of its end. The others find out here.

        It answers an alarm, since Arrow gives back only the memory of the thread that asks.
        """
        with suppress(ProblemError):
            for job_id in self._store.endings.among(self._jobs):
                del self._jobs[job_id]
        if self._jobs:
            signal.alarm(_IDLE_SECONDS)
        else:
            _return_free_memory()

    def _requeue_if_cold(self, job_id: str) -> bool:
        """Put the job back if its clock would only run while TensorFlow loads."""
        if self._slot.warm or job_id == self._overdue_job:
            return False
        if not needs_warm_process(self._store.claims.plan(job_id)):
            return False
        self._store.queue.publish(job_id)
        time.sleep(_TASK_SECONDS)
        return True

    def _work(self, claim: Claim) -> Claim | None:
        slot = self._slot
        slot.job_id, slot.claimed_at, slot.token = claim.job_id.encode(), time.time(), claim.token
        try:
            job = self._job(claim.job_id)
            return (
                self._advance(job, claim)
                if claim.unit is None
                else self._run(job, claim, claim.unit)
            )
        except ProblemError as error:
            problem = error.problem
        self._jobs.pop(claim.job_id, None)
        self._retrying(lambda: self._store.claims.fail(claim, problem), also=FULL)
        return None

    def _run(self, job: JobRunner, claim: Claim, unit: Unit) -> Claim | None:
        output, failure = Output(), None
        try:
            with self._engine(claim) as context:
                output = job.run(unit, context)
        except Exception as error:
            logger.exception("a unit failed", extra={"job_id": claim.job_id, "unit": unit.key})
            failure = _describe(error)
        finish = self._store.claims.finish
        return self._retrying(lambda: finish(claim, output, failure=failure, more=self._has_time()))

    def _advance(self, job: JobRunner, claim: Claim) -> Claim | None:
        claims = self._store.claims
        previous, done = self._retrying(lambda: claims.history(claim.job_id))
        try:
            with self._engine(claim) as context:
                step = job.advance(previous, done, context)
        except ProblemError:
            raise
        except Exception as error:
            logger.exception("a job failed", extra={"job_id": claim.job_id})
            raise ProblemError("job_failed", _describe(error), status=500) from error
        if isinstance(step, Outcome):
            self._jobs.pop(claim.job_id, None)
            self._retrying(lambda: claims.close(claim, step))
            return None
        following = self._retrying(lambda: claims.open_round(claim, step, more=self._has_time()))
        if step.plan and following is None:
            # The claim had lapsed, so the plan that counts is the one that another worker settles.
            self._jobs.pop(claim.job_id, None)
        return following

    def _job(self, job_id: str) -> JobRunner:
        job = self._jobs.pop(job_id, None)
        if job is None:
            while len(self._jobs) >= _JOBS_KEPT:
                del self._jobs[next(iter(self._jobs))]
            claims = self._store.claims
            plan = self._retrying(lambda: claims.plan(job_id))
            job = JobRunner(plan, self._retrying(lambda: claims.table(plan)))
        self._jobs[job_id] = job
        return job

    @contextmanager
    def _engine(self, claim: Claim) -> Iterator[Context]:
        slot = self._slot
        # The job has no result without its other steps, so those may run late.
        optional = claim.unit is not None and claim.unit.kind != "export"
        slot.overdue_at = claim.deadline + 0.02 * claim.time_limit if optional else math.inf
        self._check_cancelled()
        slot.computing = True
        try:
            yield Context(
                read=lambda key: self._retrying(lambda: self._store.claims.blob(claim.job_id, key)),
                check_cancelled=self._check_cancelled,
                deadline=claim.deadline,
                reserve=claim.reserve,
            )
        finally:
            slot.computing = False

    def _check_cancelled(self) -> None:
        slot = self._slot
        slot.checked_at = time.time()
        if slot.cancelled == slot.token:
            raise Cancelled

    def _has_time(self) -> bool:
        return time.monotonic() < self._task_ends

    def _retrying(self, call: Callable[[], Value], also: int = UNAVAILABLE) -> Value:
        """Wait out an outage, rather than throw away finished work."""
        while True:
            try:
                return call()
            except ProblemError as error:
                if error.problem.code == "job_not_found":
                    raise Cancelled from error
                if error.problem.status not in (UNAVAILABLE, also):
                    raise
            time.sleep(_RETRY_SECONDS)
            self._check_cancelled()


def _return_free_memory() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    # Only glibc has it.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Try a smaller model or table."
    return f"modelpick met an error that it did not expect, and logged it: {error!r:.300}"
