"""A job, as a client sees it."""

from datetime import datetime
from typing import Literal

from schemas.base import Schema
from schemas.errors import Problem
from schemas.results import Result
from schemas.spec import Spec

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[JobState, ...] = ("queued", "running")


class Progress(Schema):
    """A step for each candidate, and one for choosing and exporting. `auto` adds as it goes."""

    done: int
    total: int


class Job(Schema):
    id: str
    state: JobState
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress
    spec: Spec
    error: Problem | None
    result: Result | None


class JobPage(Schema):
    """Newest first, without candidates."""

    items: list[Job]
    next_cursor: str | None
