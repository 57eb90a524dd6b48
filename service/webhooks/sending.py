"""One signed POST, to an address that has been judged."""

import asyncio
import socket
import ssl
from datetime import UTC, datetime
from functools import cache

import httpx
from standardwebhooks import Webhook

from service.webhooks.addresses import is_public

CONNECT_SECONDS = 5.0
# Well inside the time for which the ledger holds a claimed delivery.
TOTAL_SECONDS = 20.0


class UndeliveredError(Exception):
    """Its message is safe to log: it never holds the URL's path or query."""


def signed_headers(message_id: str, secret: str | None, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    headers = {"webhook-id": message_id, "webhook-timestamp": str(int(now.timestamp()))}
    if secret is not None:
        headers["webhook-signature"] = Webhook(secret).sign(message_id, now, body.decode())
    return headers | {"content-type": "application/json", "user-agent": "modelpick"}


async def post(url: str, headers: dict[str, str], body: bytes, *, allow_private: bool) -> None:
    try:
        async with asyncio.timeout(TOTAL_SECONDS):
            status = await _post(httpx.URL(url), headers, body, allow_private)
    except (OSError, UnicodeError, httpx.HTTPError, httpx.InvalidURL) as error:
        raise UndeliveredError(type(error).__name__) from error
    if not httpx.codes.is_success(status):
        raise UndeliveredError(f"the receiver answered {status}")


async def _post(url: httpx.URL, headers: dict[str, str], body: bytes, allow_private: bool) -> int:
    """Connects to the very address that was judged, so a second look-up cannot swap it."""
    name = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in found]
    failure: Exception = UndeliveredError("the host has no public address")
    # A bare transport follows no redirect, uses no proxy, keeps no cookie and logs no URL.
    async with httpx.AsyncHTTPTransport(verify=tls_context()) as transport:
        for address in filter(lambda each: allow_private or is_public(each), addresses):
            request = httpx.Request(
                "POST",
                url.copy_with(host=address),
                headers=headers | {"host": url.netloc.decode()},
                content=body,
                extensions={"sni_hostname": name, "timeout": {"connect": CONNECT_SECONDS}},
            )
            try:
                response = await transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
            else:
                await response.aclose()
                return response.status_code
    raise failure


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts the system's authorities, or those in `SSL_CERT_FILE`."""
    return ssl.create_default_context()
