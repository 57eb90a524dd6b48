"""A finished job's downloads: stored files as they are, and the others rendered on request."""

import msgspec
from fastapi import Response
from fastapi.responses import StreamingResponse

from engine.wording import listed, quoted
from schemas.artifacts import ARTIFACTS, CANDIDATE_TRANSFORMS_FILE, TRANSFORMS
from schemas.errors import ProblemError
from schemas.results import Result
from service.reports.artifacts import render_artifact
from store import Store


def download(store: Store, owner: str, job_id: str, name: str, candidate: str | None) -> Response:
    job = store.jobs.get(job_id, owner=owner)
    if job.state != "succeeded" or not job.result or not job.result.selected:
        detail = f"The job's state is {job.state}. Only a job that has succeeded has artifacts."
        raise ProblemError("job_not_succeeded", detail, status=409)
    if name not in job.result.artifacts:
        detail = f"This job has no {quoted(name)}. It has {listed(job.result.artifacts)}."
        raise ProblemError("artifact_not_found", detail, status=404)
    media, headers = ARTIFACTS[name].media_type, _headers(name)
    if candidate not in (None, job.result.selected.id):
        _check_has_transforms(job.result, name, str(candidate))
        raw = store.jobs.file(job_id, CANDIDATE_TRANSFORMS_FILE, owner=owner)
        stored = msgspec.json.decode(raw)
        transforms = stored["distinct"][stored["positions"][candidate]]
        return Response(msgspec.json.encode(transforms), 200, headers, media)
    if ARTIFACTS[name].rendered:
        return StreamingResponse(render_artifact(store, job, owner, name), 200, headers, media)
    return Response(store.jobs.file(job_id, name, owner=owner), 200, headers, media)


def _check_has_transforms(result: Result, name: str, candidate: str) -> None:
    if name != TRANSFORMS:
        detail = f"Only the winner has a {name}. Use `candidate` with {TRANSFORMS} alone."
        raise ProblemError("invalid_parameter", detail)
    fitted = [each.id for each in result.candidates if each.state == "fitted"]
    if candidate not in fitted:
        detail = f"{quoted(candidate)} is not a fitted candidate. Those are {listed(fitted)}."
        raise ProblemError("candidate_not_found", detail, status=404)


def _headers(name: str) -> dict[str, str]:
    disposition = "inline" if name.endswith((".html", ".json")) else "attachment"
    return {
        "Content-Disposition": f'{disposition}; filename="{name}"',
        "X-Content-Type-Options": "nosniff",
    }
