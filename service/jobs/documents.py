"""What the OpenAPI document says of the job routes, beyond what their signatures show."""

import json
from typing import Annotated, Any

from fastapi import Path

from schemas.artifacts import ARTIFACTS, ONNX_MODEL
from schemas.jobs import Job
from schemas.spec import Submission
from service.bodies import JSON, request_body
from service.datasets.uploads import form_schema

Responses = dict[int | str, dict[str, Any]]

_GRID = {"family": "polynomial", "degree": [1, 2, 3], "lambda": [0, 0.1, 10]}
_NETWORKS = {"family": "network", "hidden": [[25, 15], [20, 12, 12, 20]], "learning_rate": 0.01}
_ROWS = [{"size": 40 + 10 * row, "price": 95 + 4 * row**2 + row % 3} for row in range(12)]
_DATASET = "065f1c2a9b3e40d1a7c4e8f2b6d09a35"
_EXAMPLES = {
    "inline": {
        "summary": "Rows in the request, ready to run",
        "value": {"target": "price", "candidates": [_GRID], "data": _ROWS},
    },
    "auto": {
        "summary": "Search every family on an uploaded dataset",
        "value": {"dataset": _DATASET, "target": "price", "time_limit": 30},
    },
    "folds": {
        "summary": "Polynomials against networks, on five folds",
        "value": {
            "dataset": _DATASET,
            "target": "price",
            "exclude": ["listing_url"],
            "split": {"folds": 5},
            "candidates": [_GRID, _NETWORKS],
        },
    },
}
_SPEC_FIELD = {
    "type": "string",
    "description": "A `Submission` without `dataset` or `data`, as JSON text or a file.",
    "examples": [json.dumps({"target": "price", "candidates": [_GRID]})],
}
SUBMISSION = request_body(Submission, form_schema(spec=_SPEC_FIELD), _EXAMPLES)


def _header(description: str) -> dict[str, Any]:
    return {"description": description, "schema": {"type": "string"}}


_LOCATION = {"Location": _header("The job's path.")}
_RETRY = {"Retry-After": _header("Seconds until the next poll. Absent once the job has ended.")}

SUBMITTED: Responses = {
    201: {"description": "It ended within `Prefer: wait`.", "model": Job, "headers": _LOCATION},
    202: {"description": "Accepted.", "headers": _LOCATION | _RETRY},
}
SHOWN: Responses = {200: {"description": "The job.", "headers": _RETRY}}

_FILE = {"schema": {"type": "string", "format": "binary"}}
# Generated clients read every answer as the first type listed, and only bytes suit them all.
_FILES = {ARTIFACTS[name].media_type.partition(";")[0]: _FILE for name in (ONNX_MODEL, *ARTIFACTS)}
DOWNLOADED: Responses = {
    200: {"description": "The file.", "content": _FILES | {JSON: {"schema": {"type": "object"}}}}
}
ArtifactName = Annotated[str, Path(json_schema_extra={"enum": list(ARTIFACTS)})]
