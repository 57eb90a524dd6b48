"""Accepting a job, whichever way its table comes, and waiting for its end."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from schemas.errors import ProblemError
from schemas.jobs import UNFINISHED, Job
from schemas.settings import Settings
from schemas.spec import Spec
from service.bodies import is_multipart, parse_json, read_body
from service.datasets.service import NewDataset, prepare_rows, prepare_upload, save
from service.datasets.uploads import Upload, receive
from service.faults import validated
from service.jobs.planning.plan import make_plan
from service.webhooks.service import checked_secret
from store import Store
from store.jobs import Idempotency

log = logging.getLogger(__name__)


async def after_waiting(job: Job, seconds: float, store: Store, owner: str) -> Job:
    if not seconds or job.state not in UNFINISHED:
        return job
    await store.endings.wait(job.id, seconds)
    return await run_in_threadpool(store.jobs.get, job.id, owner=owner)


@dataclass(frozen=True)
class Submitter:
    store: Store
    settings: Settings
    owner: str
    idempotency_key: str | None

    async def submit(self, request: Request) -> Job:
        if is_multipart(request):
            async with receive(request, self.settings, fields=["spec"]) as upload:
                job = await run_in_threadpool(self._from_upload, upload)
        else:
            job = await run_in_threadpool(self._from_json, await read_body(request, self.settings))
        log.info("job accepted", extra={"job_id": job.id, "owner": self.owner})
        return job

    def _from_upload(self, upload: Upload) -> Job:
        if "spec" not in upload.fields:
            detail = 'The form has no `spec`. Add one as JSON, at least {"target": "COLUMN"}.'
            raise ProblemError("missing_spec", detail)
        sent = parse_json(upload.fields["spec"], self.settings, "`spec`")
        return self._accept(sent, partial(prepare_upload, upload, self.settings))

    def _from_json(self, raw: bytes) -> Job:
        return self._accept(parse_json(raw, self.settings), None)

    def _accept(self, sent: Any, read_file: Callable[[], NewDataset] | None) -> Job:
        """The cheap checks come first, and nothing is stored until all have passed."""
        rows = sent.pop("data", None) if isinstance(sent, dict) else None
        canonical = msgspec.json.encode(sent, order="sorted").decode()
        if len(canonical) > self.settings.max_spec_bytes:
            fact = f"The spec, `data` aside, has {len(canonical):,} bytes"
            raise self.settings.refusal("max_spec_bytes", fact, "Shorten its lists", status=413)
        spec = validated(Spec, sent, "invalid_spec")
        _check_one_table(dataset=spec.dataset, data=rows, file=read_file)
        secret = checked_secret(spec.webhook, self.settings)
        if spec.dataset is not None:
            return self._create(spec, secret, canonical, None)
        if not self.idempotency_key:
            self.store.jobs.check_room(owner=self.owner)
        table = read_file() if read_file else prepare_rows(_checked_rows(rows), self.settings)
        return self._create(spec, secret, canonical + table.dataset.digest, table)

    def _create(
        self, spec: Spec, secret: str | None, request: str, table: NewDataset | None
    ) -> Job:
        jobs, datasets, owner = self.store.jobs, self.store.datasets, self.owner
        once = Idempotency(self.idempotency_key, request) if self.idempotency_key else None
        if once and (earlier := jobs.find(once, owner=owner)):
            return earlier
        dataset = table.dataset if table else datasets.get(str(spec.dataset), owner=owner)
        plan = make_plan(spec, dataset, self.settings)
        create = partial(jobs.create, plan, owner=owner, secret=secret, idempotency=once)
        if table is None:
            return create()
        save(self.store, table, owner)
        job = None
        try:
            job = create()
            return job
        finally:
            # The job was refused, or a request with the same key came first.
            if job is None or job.spec.dataset != dataset.id:
                with suppress(ProblemError):
                    datasets.delete(dataset.id, owner=owner)


def _check_one_table(**sources: object) -> None:
    given = [f"`{name}`" for name, source in sources.items() if source is not None]
    if len(given) != 1:
        fact = f"has {' and '.join(given)}" if given else "names no table"
        raise ProblemError(
            "invalid_spec",
            f"The request {fact}. Give exactly one of `dataset` (an id), `data` (a list of "
            "objects) and a multipart `file`.",
            pointer="/dataset" if sources["data"] is None else "/data",
        )


def _checked_rows(rows: Any) -> list[dict[str, Any]]:
    if isinstance(rows, list) and set(map(type, rows)) <= {dict}:
        return rows
    detail = "`data` must be a list with an object for each row."
    raise ProblemError("invalid_spec", detail, pointer="/data")
