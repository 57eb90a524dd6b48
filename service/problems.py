"""Every error leaves the service as an RFC 9457 problem."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from engine.wording import quoted
from schemas.errors import ProblemError
from service.bodies import json_response

PROBLEM_JSON = "application/problem+json"


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` that document a route's refusals."""
    content = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def problem_response(error: ProblemError) -> Response:
    response = json_response(error.problem, error.problem.status, PROBLEM_JSON)
    if error.retry_after is not None:
        response.headers["Retry-After"] = str(error.retry_after)
    if error.problem.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def answer_with_problems(app: FastAPI) -> None:
    app.exception_handler(ProblemError)(_refused)
    app.exception_handler(HTTPException)(_not_routed)
    app.exception_handler(RequestValidationError)(_bad_parameter)
    app.exception_handler(ClientDisconnect)(_cut_short)
    app.exception_handler(Exception)(_crashed)


async def _refused(request: Request, error: ProblemError) -> Response:
    return problem_response(error)


async def _not_routed(request: Request, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    asked = f"{request.method} {quoted(request.scope['path'])}"
    detail = f"{asked} was refused: {error.detail}. /docs lists the paths and their methods."
    response = problem_response(ProblemError(status.name.lower(), detail, status=status))
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        response.headers["Allow"] = _allowed(request)
    return response


def _allowed(request: Request) -> str:
    """The router names only the methods of the first route with this path."""
    path = getattr(request.scope.get("route"), "path", None)
    routes = [each for each in iter_route_contexts(request.app.routes) if each.path == path]
    return ", ".join(sorted({name for each in routes for name in each.methods or ()})) or "GET"


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    detail = " ".join(
        f"The {each['loc'][0]} parameter {each['loc'][-1]!r} is not valid. {each['msg']}."
        for each in error.errors()
    )
    return problem_response(ProblemError("invalid_parameter", detail))


async def _cut_short(request: Request, error: ClientDisconnect) -> Response:
    detail = "The connection closed before the body was complete. Send it again."
    return problem_response(ProblemError("incomplete_body", detail, status=400))


async def _crashed(request: Request, error: Exception) -> Response:
    """The server logs the traceback, since Starlette raises the error again after this answer."""
    detail = "The service met a fault of its own. Its log has the cause."
    return problem_response(ProblemError("internal_error", detail, status=500))
