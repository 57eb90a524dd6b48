"""/v1/jobs/{id}/predict"""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from schemas.predictions import NewRows, Predictions
from service.bodies import request_body
from service.datasets.uploads import form_schema
from service.dependencies import Caller, SettingsDep
from service.predictions.cache import Models
from service.predictions.service import CSV, Predictor, preferred_media
from service.problems import problems

router = APIRouter(prefix="/v1/jobs", tags=["predictions"])

_EXAMPLES = {"rows": {"summary": "Two rows", "value": {"data": [{"size": 85}, {"size": None}]}}}
_AS_CSV = {"content": {CSV: {"schema": {"type": "string"}}}}

_KEEP = Query(
    default_factory=list,
    max_length=100,
    description="A column to send back as it came, to join on. May be repeated.",
)


async def _models(request: Request) -> Models:
    state = request.app.state
    if not hasattr(state, "models"):
        state.models = Models(state.store, state.settings)
    models: Models = state.models
    return models


@router.post(
    "/{job_id}/predict",
    response_model=Predictions,
    responses={200: _AS_CSV} | problems(400, 404, 409, 413, 415, 422, 507),
    openapi_extra=request_body(NewRows, form_schema(), _EXAMPLES),
)
async def predict(
    job_id: str,
    request: Request,
    caller: Caller,
    settings: SettingsDep,
    models: Annotated[Models, Depends(_models)],
    keep: Annotated[list[str], _KEEP],
) -> Response:
    """The selected model's prediction for each row, in order. `Accept: text/csv` gives CSV."""
    media = preferred_media(request.headers.get("accept", ""))
    return await Predictor(models, settings, job_id, caller, media, keep).answer(request)
