"""/v1/jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from schemas.jobs import Job, JobPage, JobState
from service.bodies import json_response
from service.dependencies import Caller, SettingsDep, StoreDep
from service.jobs import documents
from service.jobs.artifacts import download
from service.jobs.headers import IdempotencyKey, Wait, accepted_response, job_response
from service.jobs.service import Submitter, after_waiting
from service.paging import BLANK_IS_NONE, PAGE_SIZE, Cursor, PageSize
from service.problems import problems

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.post(
    "",
    status_code=202,
    response_model=Job,
    responses=documents.SUBMITTED | problems(400, 404, 413, 415, 422, 429, 507),
    openapi_extra=documents.SUBMISSION,
)
async def submit_job(
    request: Request,
    caller: Caller,
    store: StoreDep,
    settings: SettingsDep,
    wait: Wait,
    key: IdempotencyKey = None,
) -> Response:
    """Start a job on an uploaded `dataset`, on inline `data`, or on a multipart `file`."""
    job = await Submitter(store, settings, caller, key).submit(request)
    return accepted_response(await after_waiting(job, wait, store, caller), waited=wait > 0)


@router.get("", response_model=JobPage)
def list_jobs(
    caller: Caller,
    store: StoreDep,
    state: Annotated[JobState | None, BLANK_IS_NONE] = None,
    limit: PageSize = PAGE_SIZE,
    cursor: Cursor = None,
) -> Response:
    """Your jobs, newest first, without their candidates."""
    return json_response(store.jobs.page(owner=caller, state=state, limit=limit, cursor=cursor))


@router.get("/{job_id}", response_model=Job, responses=documents.SHOWN | problems(404))
async def get_job(job_id: str, caller: Caller, store: StoreDep, wait: Wait) -> Response:
    """A job's state and progress, with the candidates that have been fitted so far."""
    job = await run_in_threadpool(store.jobs.get, job_id, owner=caller)
    return job_response(await after_waiting(job, wait, store, caller))


@router.post("/{job_id}/cancel", response_model=Job, responses=problems(404))
def cancel_job(job_id: str, caller: Caller, store: StoreDep) -> Response:
    """Stop a job. Candidates that were already fitted stay readable."""
    return job_response(store.jobs.cancel(job_id, owner=caller))


@router.delete("/{job_id}", status_code=204, responses=problems(404))
def delete_job(job_id: str, caller: Caller, store: StoreDep) -> None:
    """Stop a job and remove it with its artifacts. Its dataset stays."""
    store.jobs.delete(job_id, owner=caller)


@router.get(
    "/{job_id}/artifacts/{name}",
    response_class=Response,
    responses=documents.DOWNLOADED | problems(404, 409),
)
def get_artifact(
    job_id: str,
    name: documents.ArtifactName,
    caller: Caller,
    store: StoreDep,
    candidate: Annotated[
        str | None, Query(description="Another fitted candidate's id, for `transforms.json`.")
    ] = None,
) -> Response:
    """One of the files that a succeeded job lists in `result.artifacts`."""
    return download(store, caller, job_id, name, candidate)
