"""The headers that the job routes read and write."""

import re
from typing import Annotated

from fastapi import Depends, Header, Response

from schemas.jobs import UNFINISHED, Job
from service.bodies import json_response

LONGEST_WAIT = 60.0
POLL_SECONDS = 1

_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?(\d+(?:\.\d+)?)', re.IGNORECASE)


async def _wait(
    prefer: Annotated[
        str,
        Header(
            alias="Prefer",
            description="`wait=N` holds the answer until the job ends, for at most N ≤ 60 seconds.",
            examples=["wait=30"],
        ),
    ] = "",
) -> float:
    """RFC 7240: a preference that is not understood is ignored."""
    asked = _WAIT.search(prefer)
    return min(float(asked[1]), LONGEST_WAIT) if asked else 0.0


Wait = Annotated[float, Depends(_wait)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same request under the same key gives the same job.",
    ),
]


def job_response(job: Job) -> Response:
    response = json_response(job)
    if job.state in UNFINISHED:
        response.headers["Retry-After"] = str(POLL_SECONDS)
    return response


def accepted_response(job: Job, waited: bool) -> Response:
    response = job_response(job)
    response.status_code = 201 if waited and job.state not in UNFINISHED else 202
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return response
