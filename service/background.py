"""What each API process does between requests: sweeping the ledger and delivering webhooks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI

from schemas.errors import ProblemError
from service.webhooks.service import WebhookDispatcher

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
DELIVERY_SECONDS = 0.25


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    store = app.state.store
    dispatcher = WebhookDispatcher(store, app.state.settings)
    loops = [
        asyncio.create_task(_repeat(partial(asyncio.to_thread, store.sweep), SWEEP_SECONDS)),
        asyncio.create_task(_repeat(dispatcher.start_due, DELIVERY_SECONDS)),
    ]
    try:
        yield
    finally:
        # A delivery that is cut short is claimed again once its hold runs out.
        for task in (tasks := [*loops, *dispatcher.in_flight]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        store.close()


async def _repeat(work: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Outlives any failure, and logs an outage once rather than each time."""
    failure = None
    while True:
        await asyncio.sleep(seconds)
        try:
            await work()
            failure = None
        except Exception as error:
            if repr(error) != failure:
                expected = isinstance(error, ProblemError)
                log.warning("background work failed: %s", error, exc_info=not expected)
            failure = repr(error)
