"""Jobs that have a unit waiting and no worker on them."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, exists, select

from schemas.jobs import UNFINISHED
from schemas.settings import Settings
from schemas.work import Unit
from store import admission, states
from store.claims import on_taking
from store.database import Database
from store.tables import jobs, units

_NEXT = units.alias()
_STRANDED = (
    select(jobs, _NEXT.c.id.label("unit_id"))
    .join_from(jobs, _NEXT, _NEXT.c.id == states.NEXT_UNIT_ID)
    .where(
        jobs.c.state.in_(UNFINISHED),
        ~admission.HELD_BACK | jobs.c.id.in_(bindparam("admitted")),
        ~exists().where(units.c.job_id == jobs.c.id, units.c.state == "running"),
    )
    .order_by(jobs.c.active_at)
)
_UNIT = select(units.c.document).where(units.c.id == bindparam("unit"))


@dataclass(frozen=True)
class StrandedJob:
    id: str
    owner: str
    dataset_id: str
    # Its first round is open.
    started: bool
    # The one that it would run next.
    unit_id: int
    # How long its fits could go on, if one began now.
    seconds_left: float


class Stranded:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def jobs(self, worker_started: float = 0.0) -> list[StrandedJob]:
        """The one that has waited longest is first."""
        with self._database.reading() as connection:
            rows = connection.execute(_STRANDED, {"admitted": admission.admitted(connection)}).all()
        found = []
        for job in rows:
            deadline = on_taking(job, self._settings, worker_started)["deadline"]
            left, started = deadline - job.reserve - time.time(), job.round > 0
            found.append(StrandedJob(job.id, job.owner, job.dataset_id, started, job.unit_id, left))
        return found

    def next_unit(self, job: StrandedJob) -> Unit | None:
        """None for the step between two rounds."""
        with self._database.reading() as connection:
            document = connection.scalar(_UNIT, {"unit": job.unit_id})
        return Unit.model_validate_json(document) if document else None
