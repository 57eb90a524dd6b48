"""Checking a webhook when its job is submitted, and telling it when the job has ended."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from typing import Literal

import standardwebhooks.webhooks as standard

from schemas.base import Schema
from schemas.errors import ProblemError
from schemas.jobs import Job
from schemas.settings import Settings
from schemas.spec import Webhook
from service.webhooks.addresses import is_plainly_private
from service.webhooks.sending import UndeliveredError, post, signed_headers
from store import Store
from store.deliveries import Delivery
from store.views import summary_of

log = logging.getLogger(__name__)

MOST_IN_FLIGHT = 64


class JobEvent(Schema):
    """The body of a webhook. The job comes without its candidates."""

    type: Literal["job.succeeded", "job.failed", "job.cancelled"]
    timestamp: datetime
    data: Job


def checked_secret(webhook: Webhook | None, settings: Settings) -> str | None:
    """The secret to sign with, once the webhook is known to be usable."""
    if webhook is None:
        return None
    if webhook.url.username or webhook.url.password:
        detail = "The URL is shown in the job, so it may not hold a password. Use `secret`."
        raise ProblemError("invalid_webhook", detail, pointer="/webhook/url")
    if not settings.webhook_allow_private and is_plainly_private(webhook.url.host or ""):
        raise ProblemError(
            "private_webhook",
            f"{webhook.url.host} is a loopback, private or link-local address. Use a public one, "
            "or set MODELPICK_WEBHOOK_ALLOW_PRIVATE=true.",
            pointer="/webhook/url",
        )
    if webhook.secret is None:
        return None
    secret = webhook.secret.get_secret_value()
    try:
        usable = secret.isprintable() and standard.Webhook(secret)
    except (ValueError, standard.EmptyWebhookSecretError):
        usable = False
    if not usable:
        detail = "The secret is not base64. Use `whsec_` and 24 or more random bytes in base64."
        raise ProblemError("invalid_webhook", detail, pointer="/webhook/secret")
    return secret


class WebhookDispatcher:
    """Delivers side by side, so that a slow receiver delays no other."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.in_flight: set[asyncio.Task[None]] = set()

    async def start_due(self) -> None:
        room = MOST_IN_FLIGHT - len(self.in_flight)
        for delivery in await asyncio.to_thread(self._store.deliveries.claim, room):
            task = asyncio.create_task(self._deliver(delivery))
            self.in_flight.add(task)
            task.add_done_callback(self.in_flight.discard)

    async def _deliver(self, delivery: Delivery) -> None:
        fields = {"job_id": delivery.job_id, "attempt": delivery.attempt}
        allow_private = self._settings.webhook_allow_private
        try:
            body = await asyncio.to_thread(self._body, delivery)
            headers = signed_headers(delivery.id, delivery.secret, body)
            await post(delivery.url, headers, body, allow_private=allow_private)
        except (UndeliveredError, ProblemError) as error:
            log.warning("webhook not delivered: %s", error, extra=fields)
            settle = self._store.deliveries.fail
        else:
            log.info("webhook delivered", extra=fields)
            settle = self._store.deliveries.succeed
        # With the ledger down, the claim runs out and the delivery is due again.
        with suppress(ProblemError):
            await asyncio.to_thread(settle, delivery)

    def _body(self, delivery: Delivery) -> bytes:
        job = self._store.jobs.get(delivery.job_id, owner=delivery.owner)
        result = job.result and summary_of(job.result)
        brief = job.model_copy(update={"result": result})
        event = {"type": f"job.{job.state}", "timestamp": job.finished_at, "data": brief}
        return JobEvent.model_validate(event).model_dump_json().encode()
