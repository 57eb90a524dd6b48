"""The HTTP API, put together."""

from fastapi import FastAPI

from schemas.settings import Settings
from service.background import lifespan
from service.datasets import routes as datasets
from service.health import routes as health
from service.jobs import routes as jobs
from service.middleware import LocalOnly, RequestLog
from service.openapi import publish_docs
from service.predictions import routes as predictions
from service.problems import answer_with_problems
from store import Store


def create_app(settings: Settings) -> FastAPI:
    app = FastAPI(
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    app.state.store = Store(settings)
    for resource in (jobs, predictions, datasets, health):
        app.include_router(resource.router)
    publish_docs(app)
    answer_with_problems(app)
    if not settings.api_keys:
        app.add_middleware(LocalOnly)
    app.add_middleware(RequestLog)
    return app
