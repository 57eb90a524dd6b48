"""Who may call: keys, and without keys only programs on this machine."""

from hmac import compare_digest
from ipaddress import ip_address

from schemas.errors import ProblemError
from schemas.settings import Settings

NOBODY = ""
_SET_KEYS = "Set MODELPICK_API_KEYS=name:secret"


def is_loopback(host: str) -> bool:
    """Judged by the text alone: any other name may resolve differently next time."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_binding(host: str, settings: Settings) -> None:
    if not settings.api_keys and not is_loopback(host):
        raise ProblemError(
            "keys_required",
            f"Listening on {host!r} without keys would let anyone who reaches this machine read "
            f"its data. {_SET_KEYS}, or listen on 127.0.0.1.",
        )


def identify(authorization: str, settings: Settings) -> str:
    """The name whose key this `Authorization` header holds."""
    if not settings.api_keys:
        return NOBODY
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() == "bearer":
        # Header bytes arrive decoded as Latin-1.
        sent = secret.strip(" ").encode("latin-1")
        for name, key in settings.api_keys.items():
            if compare_digest(sent, key.get_secret_value().encode()):
                return name
    fact = "This key is not known" if authorization else "This service needs a key"
    detail = f"{fact}. Send `Authorization: Bearer SECRET`, with a secret from its operator."
    raise ProblemError("unauthorized", detail, status=401)


def check_local(host: str, origin: str | None) -> None:
    """A browser on this machine would otherwise lend a service without keys to any web page.

    A page's requests carry its `Origin`, or its `Host` if its name was pointed at 127.0.0.1.
    """
    name, _, port = host.rpartition(":")
    if not is_loopback(name if port.isdigit() else host):
        raise ProblemError(
            "foreign_host",
            f"Without keys this service answers only as localhost or 127.0.0.1. {_SET_KEYS} to "
            "reach it by another name.",
            status=403,
        )
    if origin is not None and origin.partition("://")[2].lower() != host.lower():
        raise ProblemError(
            "foreign_origin",
            f"Without keys this service answers no other site's pages. {_SET_KEYS}.",
            status=403,
        )
