"""What an orchestrator and a monitor ask."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from schemas.base import Schema
from service.dependencies import Caller, StoreDep
from service.health.service import MEDIA_TYPE, exposition
from service.problems import problems

router = APIRouter(tags=["health"])


class Health(Schema):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def get_health() -> Health:
    """200 while the process runs, whatever the state of the stores."""
    return Health()


@router.get("/readyz", responses=problems(503))
def get_readiness(store: StoreDep) -> Health:
    """200 once the stores answer and a warmed-up worker is taking work."""
    store.check_ready()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(503))
def get_metrics(caller: Caller, store: StoreDep) -> Response:
    """Prometheus metrics of the whole deployment, the same from every API process."""
    return Response(exposition(store.figures()), media_type=MEDIA_TYPE)
