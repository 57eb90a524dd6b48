"""Reading JSON from a request within the limits, and writing it to a response."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from fastapi import Request, Response
from pydantic import BaseModel

from schemas.errors import ProblemError
from schemas.limits import Limits

JSON = "application/json"
MULTIPART = "multipart/form-data"

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def is_multipart(request: Request) -> bool:
    """Whether the body is a form rather than JSON. Any third kind is refused."""
    if (kind := media_type(request)) not in (JSON, MULTIPART):
        raise ProblemError(
            "unsupported_media_type",
            f"The Content-Type is {kind or 'missing'}. Send {JSON}, or {MULTIPART} with a `file`.",
            status=415,
        )
    return kind == MULTIPART


async def read_body(request: Request, limits: Limits) -> bytes:
    """The bytes of a JSON body, refused as soon as they are known to be too many."""
    _check_size(int(request.headers.get("content-length", 0)), limits, "The body")
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        _check_size(size := size + len(chunk), limits, "The body")
    return b"".join(chunks)


def parse_json(raw: bytes, limits: Limits, what: str = "The body") -> Any:
    """Strict JSON: no NaN, no Infinity, no number beyond a double, and only whole UTF-8."""
    _check_size(len(raw), limits, what)
    if _nests_deeper(raw, limits.max_json_depth):
        raise limits.refusal("max_json_depth", f"{what} is nested too deeply", "Flatten it")
    try:
        return msgspec.json.decode(raw.removeprefix(BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProblemError(
            "malformed_json",
            f"{what} cannot be read. {error}. Send UTF-8 JSON, with null for NaN or Infinity.",
            status=400,
        ) from None


def _check_size(size: int, limits: Limits, what: str) -> None:
    if size > limits.max_json_bytes:
        fact, remedy = f"{what} holds too many bytes of JSON", "Send a large table as a `file`"
        raise limits.refusal("max_json_bytes", fact, remedy, status=413)


def _nests_deeper(raw: bytes, depth: int) -> bool:
    """Works on the bytes, which is many times faster than walking a parsed table."""
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in raw else raw
    marks = unescaped.translate(_AS_SQUARE, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(depth):
        # Each pass takes off the innermost level.
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets


def json_response(content: BaseModel, status: int = 200, media: str = JSON) -> Response:
    """Written without being validated again."""
    return Response(content.model_dump_json(), status, media_type=media)


def request_body(
    json: type[BaseModel] | None = None,
    form: dict[str, Any] | None = None,
    examples: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body. List the model in `openapi.py`."""
    content: dict[str, Any] = {}
    if json:
        content[JSON] = {"schema": {"$ref": f"#/components/schemas/{json.__name__}"}}
        content[JSON]["examples"] = examples or {}
    if form:
        content[MULTIPART] = form
    return {"requestBody": {"required": True, "content": content}}
