"""The OpenAPI document, and the page that shows it without a network."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.constants import REF_TEMPLATE
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic.json_schema import models_json_schema

from schemas.errors import Problem
from schemas.predictions import NewRows
from schemas.spec import Submission
from service.bodies import request_body
from service.problems import problems
from service.webhooks.service import JobEvent

# The bodies that routes read themselves. See `bodies.request_body`.
BODIES = (Submission, NewRows)

DESCRIPTION = """Post a table and a spec, poll the job, then download or call the selected model.

Every error is an RFC 9457 problem with a stable `code` and a `detail` that names the remedy."""
JOB_ENDED = {
    "operationId": "job_ended",
    "description": "Sent to a spec's `webhook.url`, signed as Standard Webhooks.",
    "responses": {"2XX": {"description": "Delivered. Any other answer is tried again."}},
    **request_body(JobEvent),
}
UNGUARDED = ("/healthz", "/readyz")


def publish_docs(app: FastAPI) -> None:
    app.openapi = cache(lambda: _document(app))  # type: ignore[method-assign]
    app.mount("/docs/files", StaticFiles(packages=[("fastapi_swagger", "resources")]))

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="modelpick",
            swagger_js_url="docs/files/swagger-ui-bundle.js",
            swagger_css_url="docs/files/swagger-ui.css",
            swagger_favicon_url="docs/files/favicon-32x32.png",
            swagger_ui_parameters={"validatorUrl": None},
        )


def _document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title="modelpick",
        version=version("modelpick"),
        description=DESCRIPTION,
        routes=app.routes,
        # Client generators cannot tell Job-Input from Job-Output, which share a title.
        separate_input_output_schemas=False,
    )
    document["webhooks"] = {"job-ended": {"post": JOB_ENDED}}
    paths, components = document["paths"], document["components"]
    _, unrouted = models_json_schema(
        [(model, "validation") for model in (*BODIES, JobEvent, Problem)],
        ref_template=REF_TEMPLATE,
    )
    components["schemas"] = dict(sorted((unrouted["$defs"] | components["schemas"]).items()))
    for name in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][name]
    keyed = bool(app.state.settings.api_keys)
    if keyed:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in paths.items():
        for operation in operations.values():
            _add_refusals(operation, path, keyed)
    return document


def _add_refusals(operation: dict[str, Any], path: str, keyed: bool) -> None:
    """Those that no route raises itself. FastAPI's own 422 has a shape that is never sent."""
    statuses = [422] if "422" in operation["responses"] else []
    if not keyed:
        statuses.append(403)
    if path not in UNGUARDED:
        statuses.append(503)
        if keyed:
            statuses.append(401)
            operation["security"] = [{"key": []}]
    added = {str(status): answer for status, answer in problems(*statuses).items()}
    operation["responses"] = dict(sorted((operation["responses"] | added).items()))
