"""A job as its client sees it, put together from its rows."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, TypeAlias

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import Connection, Row, bindparam, select

from schemas.errors import Problem
from schemas.jobs import Job, Progress
from schemas.results import Result
from schemas.spec import Spec
from schemas.work import FoldScore, Plan, with_scores
from store.tables import documents, jobs, units

Record: TypeAlias = Row[*tuple[Any, ...]]

SCORES = TypeAdapter(list[FoldScore], config=ConfigDict(defer_build=True))

_HEAD = select(
    *jobs.c["id", "state", "created_at", "started_at", "finished_at"],
    *documents.c["steps_done", "steps", "folds", "spec", "error"],
).join_from(jobs, documents, documents.c.job_id == jobs.c.id)
LISTED = _HEAD.add_columns(documents.c.summary.label("result"))
_WHOLE = _HEAD.add_columns(documents.c.result).where(
    jobs.c.id == bindparam("job"), jobs.c.owner == bindparam("caller")
)
_SCORES = select(units.c.scores).where(
    units.c.job_id == bindparam("job"), units.c.state == "done", units.c.scores.is_not(None)
)


def current(connection: Connection, job_id: str, owner: str) -> Job | None:
    """The job, with what its units have scored since its round began."""
    named = {"job": job_id, "caller": owner}
    row = connection.execute(_WHOLE, named).first()
    if row is not None and row.state == "running" and row.result:
        if scores := connection.scalars(_SCORES, {"job": job_id}).all():
            return _with_scores(stored(row), list(scores), row.folds)
        # Its units are also gone if it has ended since the first read.
        row = connection.execute(_WHOLE, named).first()
    return None if row is None else stored(row)


def stored(row: Record) -> Job:
    return Job(
        id=row.id,
        state=row.state,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        started_at=row.started_at and datetime.fromtimestamp(row.started_at, UTC),
        finished_at=row.finished_at and datetime.fromtimestamp(row.finished_at, UTC),
        progress=Progress(done=row.steps_done, total=row.steps),
        spec=Spec.model_validate_json(row.spec),
        error=row.error and Problem.model_validate_json(row.error),
        result=row.result and Result.model_validate_json(row.result),
    )


def plan_documents(plan: Plan) -> dict[str, str]:
    """What workers follow, and the part of it that clients see."""
    return {"plan": plan.model_dump_json(), "spec": plan.spec.model_dump_json()}


def progress_of(result: Result) -> Progress:
    """The last step is choosing and exporting."""
    done = sum(candidate.state != "pending" for candidate in result.candidates)
    return Progress(done=done, total=len(result.candidates) + 1)


def summary_of(result: Result) -> Result:
    return result.model_copy(update={"candidates": []})


def _with_scores(job: Job, scores: list[str], folds: int) -> Job:
    assert job.result
    by_candidate: dict[str, dict[int, FoldScore]] = defaultdict(dict)
    for document in scores:
        for score in SCORES.validate_json(document):
            by_candidate[score.candidate][score.fold] = score
    candidates = [
        with_scores(each, list(by_candidate[each.id].values()), folds)
        if each.state == "pending" and each.id in by_candidate
        else each
        for each in job.result.candidates
    ]
    result = job.result.model_copy(update={"candidates": candidates})
    return job.model_copy(update={"result": result, "progress": progress_of(result)})
