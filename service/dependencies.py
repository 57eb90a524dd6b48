"""What a route can ask for. Each is `async` because FastAPI gives any other kind a thread."""

from typing import Annotated

from fastapi import Depends, Request

from schemas.settings import Settings
from service.access import identify
from store import Store


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def caller(request: Request) -> str:
    return identify(request.headers.get("authorization", ""), request.app.state.settings)


SettingsDep = Annotated[Settings, Depends(_settings)]
StoreDep = Annotated[Store, Depends(_store)]
Caller = Annotated[str, Depends(caller)]
