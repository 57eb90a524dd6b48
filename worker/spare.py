"""One process more, for brief work that would otherwise wait behind long units.

A running unit cannot be set aside without losing its work. So while such units fill the pool, the
spare runs small jobs and ends those whose time is up. It takes nothing long, and so is soon free.
"""

import multiprocessing
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from multiprocessing.process import BaseProcess

from celery.platforms import set_pdeathsig

from engine.context import Context
from engine.job import JobRunner
from engine.search.units import unit_seconds
from schemas.errors import ProblemError
from schemas.settings import Settings
from schemas.work import Round
from store import Store
from store.stranded import StrandedJob
from worker.slots import Slot
from worker.tasks import Cancelled, Tasks
from worker.warming import needs_warm_process, warm_up_after_fork

_LOOK_SECONDS = 0.25
_LINGER_SECONDS = 30.0
# The pool is blocked once each of its units has run for this long.
_BLOCKED_SECONDS = 0.5
_BRIEF_SECONDS = 5.0
# Estimating a job means loading its table, so a larger one counts as long unseen.
_MOST_CELLS = 5_000_000


class Spare:
    """Starts the process when it is needed. The process ends itself when it no longer is."""

    def __init__(
        self, settings: Settings, pool: Sequence[Slot], started: float, slot: Slot
    ) -> None:
        self.slot = slot
        self._settings = settings
        self._pool = pool
        self._started = started
        self._process: BaseProcess | None = None
        self._wanted = False
        self._looked_at = 0.0

    def look(self, store: Store) -> None:
        """For the supervisor, since Celery's own thread must never wait on the ledger."""
        if self._process is None and time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            self._wanted = bool(_in_need(store, self._pool, self._started))

    def maintain(self) -> None:
        """For Celery's thread, which does all forking."""
        if self._process is not None and not self._process.is_alive():
            self._process, self._wanted, self.slot.pid = None, False, 0
        # A claim that was left in the slot is handed back by the next process.
        if self._process is None and (self._wanted or self.slot.token):
            process = multiprocessing.get_context("fork").Process(target=self._serve, daemon=True)
            process.start()
            self._process = process

    def _serve(self) -> None:
        set_pdeathsig("SIGKILL")
        _BriefTasks(self._settings, self._pool, self._started, self.slot).serve()


def _in_need(store: Store, pool: Sequence[Slot], worker_started: float) -> list[StrandedJob]:
    """The jobs that cannot count on the pool. Those that must end soon are first."""
    if not all(slot.token for slot in pool):
        return []
    jobs = store.stranded.jobs(worker_started)
    if _blocked_seconds(pool) < _BLOCKED_SECONDS:
        jobs = list(filter(_is_due, jobs))
    return sorted(jobs, key=lambda job: job.seconds_left if _is_due(job) else _BRIEF_SECONDS)


def _blocked_seconds(pool: Sequence[Slot]) -> float:
    return time.time() - max(float(slot.claimed_at) for slot in pool)


def _is_due(job: StrandedJob) -> bool:
    return job.started and job.seconds_left < _BRIEF_SECONDS


class _BriefTasks(Tasks):
    """A task here never goes on to a second fit, which might be a long one."""

    def __init__(
        self, settings: Settings, pool: Sequence[Slot], started: float, slot: Slot
    ) -> None:
        super().__init__(settings, slot, started)
        self._pool = pool
        self._brief: dict[tuple[str, int], bool] = {}
        self._warm_up = cache(partial(warm_up_after_fork, settings, slot))
        slot.warm = False

    def serve(self) -> None:
        self.start()
        claims, parent, needed_at = self._store.claims, os.getppid(), time.monotonic()
        while time.monotonic() - needed_at < _LINGER_SECONDS and os.getppid() == parent:
            with suppress(ProblemError, Cancelled):
                if jobs := _in_need(self._store, self._pool, self._started):
                    needed_at = time.monotonic()
                if job := next(filter(self._suits, jobs), None):
                    self._follow(job.id, claims.take(job.id, self._started, unit_id=job.unit_id))
                    continue
            time.sleep(_LOOK_SECONDS)

    def _suits(self, job: StrandedJob) -> bool:
        if job.seconds_left >= _BRIEF_SECONDS:
            if (key := (job.id, job.unit_id)) not in self._brief:
                self._brief[key] = self._is_brief(job)
            if not self._brief[key]:
                return False
        if self._slot.warm or not needs_warm_process(self._store.claims.plan(job.id)):
            return True
        # Behind brief units, a job gets a process of the pool sooner than TensorFlow loads.
        if _blocked_seconds(self._pool) < _BRIEF_SECONDS:
            return False
        self._warm_up()
        return self._slot.warm or _is_due(job)

    def _is_brief(self, job: StrandedJob) -> bool:
        """A job that has not started is judged by all of its first round, under no claim."""
        unit = self._store.stranded.next_unit(job)
        if job.started and (unit is None or unit.kind != "fit"):
            return True
        dataset = self._store.datasets.get(job.dataset_id, owner=job.owner)
        if dataset.rows * len(dataset.columns) > _MOST_CELLS:
            return False
        try:
            if unit is None:
                engine = self._stand_in(job.id)
                context = Context(lambda _: b"", lambda: None, time.time() + job.seconds_left)
                step = engine.advance(None, [], context)
                units = step.units if isinstance(step, Round) else []
            else:
                engine, units = self._job(job.id), [unit]
            return all(unit_seconds(each, engine.prepared.data) < _BRIEF_SECONDS for each in units)
        except Exception:
            # It will fail as quickly under a claim, which can report that.
            return True

    def _stand_in(self, job_id: str) -> JobRunner:
        """About as costly as the job. Only a claim may settle the plan, so this is not kept."""
        claims = self._store.claims
        plan = claims.plan(job_id).at_random().model_copy(update={"drops_leaks": False})
        return JobRunner(plan, claims.table(plan))
