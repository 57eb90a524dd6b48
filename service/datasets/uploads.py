"""Receiving a multipart request, with its file streamed to disk."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from engine.wording import quoted
from schemas.datasets import ReadOptions
from schemas.errors import ProblemError
from schemas.limits import Limits
from service.bodies import MULTIPART, media_type
from service.datasets.options import parse_options
from service.faults import suggestion
from store.faults import on_disk

_FEED_BYTES = 2**21


@dataclass(frozen=True)
class Upload:
    """`path` is alone in a private folder, which is removed when the request is done."""

    path: Path
    name: str | None
    options: ReadOptions
    fields: Mapping[str, bytes]


def form_schema(**fields: Any) -> dict[str, Any]:
    """The OpenAPI media type of an upload that also takes these fields."""
    options = {
        name: {"type": "string", "description": field.description}
        for name, field in ReadOptions.model_fields.items()
    }
    properties = {"file": {"type": "string", "format": "binary"}, **fields, **options}
    return {"schema": {"type": "object", "required": ["file", *fields], "properties": properties}}


def _too_large(limits: Limits) -> ProblemError:
    fact, remedy = "The upload holds too many bytes", "Send fewer rows or columns"
    return limits.refusal("max_upload_bytes", fact, remedy, status=413)


@asynccontextmanager
async def receive(
    request: Request, limits: Limits, fields: Collection[str] = ()
) -> AsyncIterator[Upload]:
    """The `file` and reading options of a form that may also hold `fields`."""
    if media_type(request) != MULTIPART:
        raise ProblemError(
            "unsupported_media_type",
            "Send the table as multipart/form-data in a field named `file`, "
            "as `curl -F file=@table.csv` does.",
            status=415,
        )
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limits.max_upload_bytes + _FEED_BYTES:
        raise _too_large(limits)
    with on_disk("storage"), TemporaryDirectory(prefix="modelpick-") as folder:
        path = Path(folder) / "upload"
        with path.open("wb") as file:
            form = _Form(file, limits, {*fields, *ReadOptions.model_fields})
            try:
                await form.read(request)
            except FormParserError as error:
                raise _bad_form(f"The multipart body is malformed ({error}).") from error
        if "file" not in form.parts:
            raise _bad_form("The form has no `file`.", "missing_file", 422)
        given = {name: bytes(form.parts[name]) for name in fields if name in form.parts}
        texts = {
            name: form.parts[name].decode(errors="replace")
            for name in ReadOptions.model_fields
            if name in form.parts
        }
        yield Upload(path, form.file_name, parse_options(texts), given)


class _Form:
    """Starlette's own parser has no size limit for a file, and gives it no path."""

    def __init__(self, file: BinaryIO, limits: Limits, allowed: set[str]) -> None:
        self.parts: dict[str, bytearray] = {}
        self.file_name: str | None = None
        self._file, self._limits, self._allowed = file, limits, allowed
        self._headers = bytearray()
        self._name = ""
        self._field_bytes = 0
        self._ended = False

    async def read(self, request: Request) -> None:
        boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
        if not boundary:
            raise _bad_form("The Content-Type header has no multipart boundary.")
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_end": self._on_end,
            },
        )
        chunks: list[bytes] = []
        received = fed = 0

        def feed() -> None:
            for chunk in chunks:
                parser.write(chunk)
            chunks.clear()

        async for chunk in request.stream():
            chunks.append(chunk)
            received += len(chunk)
            if received > self._limits.max_upload_bytes + self._limits.max_json_bytes:
                raise _too_large(self._limits)
            if received - fed > _FEED_BYTES:
                fed = received
                await run_in_threadpool(feed)
        feed()
        if not self._ended:
            raise _bad_form("The multipart body stops before its closing boundary.")

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _on_part(self) -> None:
        key = b"content-disposition"
        lines = [line for line in self._headers.split(b"\n") if line.lower().startswith(key)]
        options = parse_options_header(bytes(lines[0][len(key) :]) if lines else None)[1]
        self._headers.clear()
        self._name = options.get(b"name", b"").decode(errors="replace")
        if self._name in self.parts:
            raise _bad_form(f"The form has `{self._name}` twice.", "invalid_option", 422)
        if self._name == "file":
            name = options.get(b"filename", b"").decode(errors="replace")
            self.file_name = "".join(filter(str.isprintable, name))[:255] or None
        elif self._name not in self._allowed:
            raise ProblemError(
                "invalid_option",
                f"{quoted(self._name)} is not a form field.{suggestion(self._name, self._allowed)} "
                "The fields are: file, "
                f"{', '.join(sorted(self._allowed))}.",
            )
        self.parts[self._name] = bytearray()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        part = memoryview(data)[start:end]
        if self._name == "file":
            if self._file.tell() + len(part) > self._limits.max_upload_bytes:
                raise _too_large(self._limits)
            self._file.write(part)
            return
        self._field_bytes += len(part)
        if self._field_bytes > self._limits.max_json_bytes:
            fact, remedy = "The fields beside `file` hold too many bytes", "Shorten them"
            raise self._limits.refusal("max_json_bytes", fact, remedy, status=413)
        self.parts[self._name] += part

    def _on_end(self) -> None:
        self._ended = True


def _bad_form(cause: str, code: str = "invalid_form", status: int = 400) -> ProblemError:
    remedy = "Send one table in a field named `file`, as `curl -F file=@table.csv` does."
    return ProblemError(code, f"{cause} {remedy}", status=status)
