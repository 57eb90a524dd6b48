"""Answering a request for predictions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from schemas.datasets import ReadOptions
from schemas.limits import Limits
from schemas.predictions import NewRows
from service.bodies import JSON, is_multipart, parse_json, read_body
from service.datasets.formats.json_rows import open_rows
from service.datasets.formats.source import Reading, Source
from service.datasets.spill import SpillBuffer
from service.datasets.uploads import Upload, receive
from service.faults import validated
from service.predictions.answers import as_csv, as_json
from service.predictions.cache import Models
from service.predictions.loaded import Loaded, open_new_rows
from service.predictions.scoring import Scores, score
from service.predictions.warnings import as_headers

CSV = "text/csv"
# A longer answer is streamed.
_WHOLE_BYTES = 2**24


@dataclass(frozen=True)
class Predictor:
    models: Models
    limits: Limits
    job_id: str
    owner: str
    media: str
    keep: Sequence[str]

    async def answer(self, request: Request) -> Response:
        if not is_multipart(request):
            return await run_in_threadpool(self._from_json, await read_body(request, self.limits))
        loaded = await run_in_threadpool(self.models.get, self.job_id, self.owner)
        async with receive(request, self.limits) as upload:
            return await run_in_threadpool(self._from_upload, loaded, upload)

    def _from_json(self, raw: bytes) -> Response:
        loaded = self.models.get(self.job_id, self.owner)
        reading = loaded.reading(ReadOptions(), self.keep)
        source = None if reading.keep else loaded.decoder.open(raw)
        source = source or open_rows(_rows(parse_json(raw, self.limits)), reading)
        return self._respond(loaded, source, reading)

    def _from_upload(self, loaded: Loaded, upload: Upload) -> Response:
        reading = loaded.reading(upload.options, self.keep)
        return self._respond(loaded, open_new_rows(upload.path, reading), reading)

    def _respond(self, loaded: Loaded, source: Source, reading: Reading) -> Response:
        with ExitStack() as cleanup:
            spill = cleanup.enter_context(closing(SpillBuffer()))
            scores = score(loaded.model, source, reading, spill, loaded.watches)
            chunks = self._chunks(scores, cleanup.pop_all())
        headers = as_headers(scores.warnings) if self.media == CSV else None
        first, size = [], 0
        for chunk in chunks:
            first.append(chunk)
            if (size := size + len(chunk)) > _WHOLE_BYTES:
                return StreamingResponse(chain(first, chunks), 200, headers, self.media)
        return Response(b"".join(first), 200, headers, self.media)

    def _chunks(self, scores: Scores, cleanup: ExitStack) -> Iterator[bytes]:
        with cleanup:
            yield from as_csv(scores) if self.media == CSV else as_json(scores)


def _rows(body: Any) -> list[Any]:
    """Only the first row goes through pydantic, which would copy them all."""
    rows = body.get("data") if isinstance(body, dict) else None
    validated(NewRows, body | {"data": rows[:1]} if isinstance(rows, list) else body)
    assert isinstance(rows, list)
    return rows


def preferred_media(accept: str) -> str:
    """CSV where the Accept header ranks it above JSON."""
    ranks = {JSON: 0.0, CSV: 0.0}
    for entry in accept.lower().split(","):
        media, _, parameters = entry.partition(";")
        weight = re.search(r"q=([01](\.\d*)?)", parameters)
        ranks[media.strip()] = float(weight[1]) if weight else 1.0
    return CSV if ranks[CSV] > ranks[JSON] else JSON
