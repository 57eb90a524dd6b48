"""What happens around every request. Plain ASGI, so that a long poll costs no extra task."""

import logging
import time
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from schemas.errors import ProblemError
from service.access import check_local
from service.problems import problem_response

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalOnly:
    """Guards a service that has no keys."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                check_local(headers.get("host", ""), headers.get("origin"))
            except ProblemError as error:
                answer = problem_response(error)
        await answer(scope, receive, send)


@dataclass(frozen=True)
class RequestLog:
    """A line for each request, without its query or headers, which could hold secrets."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_logged(message: Message) -> None:
            if message["type"] == "http.response.start":
                _log(scope, message["status"], time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, send_logged)


def _log(scope: Scope, status: int, seconds: float) -> None:
    # Polls and probes would drown everything else.
    routine = scope["method"] == "GET" and (status < 400 or scope["path"] == "/readyz")
    fields = {"method": scope["method"], "path": scope["path"], "status": status}
    fields["seconds"] = round(seconds, 4)
    if job_id := scope.get("path_params", {}).get("job_id"):
        fields["job_id"] = job_id
    log.log(logging.DEBUG if routine else logging.INFO, "request", extra=fields)
