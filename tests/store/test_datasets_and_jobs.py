import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from schemas.errors import ProblemError
from schemas.work import Look
from store.datasets import parquet_key
from store.jobs import Idempotency
from tests.store.records import (
    add_dataset,
    add_job,
    plan_on,
    refused,
    scored,
    start_round,
    succeed,
)


def test_a_dataset_comes_back_whole_and_its_blob_goes_with_it(store):
    # Past the size at which S3 takes an upload in parts.
    content = random.Random(1).randbytes(11 * 2**20)
    dataset = add_dataset(store, content=content)
    assert store.datasets.get(dataset.id, owner="ann") == dataset
    assert store.datasets.read(dataset.id, owner="ann") == content
    store.datasets.delete(dataset.id, owner="ann")
    with refused(404, "dataset_not_found"):
        store.datasets.get(dataset.id, owner="ann")
    with refused(404, "blob_not_found"):
        store.blobs.get(parquet_key(dataset.id))


def test_another_owners_id_and_a_malformed_one_are_not_found(store):
    job = succeed(store, add_job(store))
    datasets, jobs = store.datasets, store.jobs
    for dataset_id, job_id in [(job.spec.dataset, job.id), ("a\0b", "a\0b"), ("../..", "../..")]:
        for call in (datasets.get, datasets.read, datasets.delete):
            with refused(404, "dataset_not_found"):
                call(dataset_id, owner="bob")
        for call in (jobs.check, jobs.get, jobs.plan, jobs.cancel, jobs.delete):
            with refused(404, "job_not_found"):
                call(job_id, owner="bob")
        with refused(404, "job_not_found"):
            jobs.file(job_id, "model.onnx", owner="bob")
    with refused(404, "dataset_not_found"):
        jobs.create(jobs.plan(job.id, owner="ann"), owner="bob")
    assert datasets.page(owner="bob", limit=9).items == jobs.page(owner="bob", limit=9).items == []
    assert jobs.get(job.id, owner="ann") == job


def test_pages_run_from_newest_to_oldest_without_candidates(store):
    made = [add_job(store) for _ in range(5)]
    start_round(store, made[1], 2)
    claim = store.claims.take(made[1].id)
    store.claims.finish(claim, scored(claim))
    for pager, expected in [
        (store.jobs, [job.id for job in made]),
        (store.datasets, [job.spec.dataset for job in made]),
    ]:
        pages = [pager.page(owner="ann", limit=2)]
        while pages[-1].next_cursor:
            pages.append(pager.page(owner="ann", limit=2, cursor=pages[-1].next_cursor))
        assert [item.id for page in pages for item in page.items] == expected[::-1]
        with refused(422, "invalid_cursor"):
            pager.page(owner="ann", limit=2, cursor="\0")
    [running] = store.jobs.page(owner="ann", limit=9, state="running").items
    assert (running.id, running.progress.done, running.result.candidates) == (made[1].id, 1, [])


def test_a_dataset_cannot_be_deleted_until_its_jobs_have_ended(store):
    job = add_job(store)
    with refused(409, "dataset_in_use"):
        store.datasets.delete(job.spec.dataset, owner="ann")
    succeed(store, job)
    store.datasets.delete(job.spec.dataset, owner="ann")
    assert store.jobs.file(job.id, "model.onnx", owner="ann") == b"model"


def test_racing_requests_with_one_key_make_one_job(open_store):
    stores = [open_store() for _ in range(4)]
    plan, key = plan_on(add_dataset(stores[0])), Idempotency("key\0", "request")
    with ThreadPoolExecutor(8) as pool:
        made = pool.map(lambda s: s.jobs.create(plan, owner="ann", idempotency=key), stores * 2)
        [job_id] = {job.id for job in made}
    jobs = stores[0].jobs
    assert [job.id for job in jobs.page(owner="ann", limit=9).items] == [job_id]
    assert jobs.find(key, owner="ann").id == job_id
    assert jobs.find(key, owner="bob") is None
    with refused(422, "idempotency_key_reused"):
        jobs.create(plan, owner="ann", idempotency=Idempotency(key.key, "another request"))


def test_racing_requests_cannot_pass_the_limit_of_unfinished_jobs(open_store):
    stores = [open_store(max_unfinished_jobs=3) for _ in range(4)]
    store, plan = stores[0], plan_on(add_dataset(stores[0]))

    def submit(each):
        with suppress(ProblemError):
            return each.jobs.create(plan, owner="ann")

    with ThreadPoolExecutor(8) as pool:
        made = list(filter(None, pool.map(submit, stores * 2)))
    assert len(made) == 3
    with refused(429, "max_unfinished_jobs"):
        store.jobs.check_room(owner="ann")
    add_job(store, "bob")
    store.jobs.cancel(made[0].id, owner="ann")
    assert submit(store)


def test_a_succeeded_jobs_files_are_read_one_by_one(store):
    files = {"transforms.json": b"{}", "empty": b"", "model.onnx": b"\0graph", "rows.parquet": b"r"}
    job = add_job(store)
    with refused(409, "job_not_succeeded"):
        store.jobs.file(job.id, "model.onnx", owner="ann")
    artifacts = succeed(store, job, files).result.artifacts
    assert {name: store.jobs.file(job.id, name, owner="ann") for name in files} == files
    assert artifacts["model.onnx"] == f"/v1/jobs/{job.id}/artifacts/model.onnx"
    assert "report.html" in artifacts
    assert not {"rows.parquet", "model.keras"} & set(artifacts)
    with refused(404, "artifact_not_found"):
        store.jobs.file(job.id, "model.keras", owner="ann")


def test_cancelling_keeps_what_was_fitted_and_leaves_an_ended_job_alone(store):
    job = add_job(store)
    start_round(store, job, 3)
    first, second = store.claims.take(job.id), store.claims.take(job.id)
    store.claims.finish(first, scored(first, 0.5))
    cancelled = store.jobs.cancel(job.id, owner="ann")
    assert cancelled.state == "cancelled"
    assert [(each.state, each.cv_error) for each in cancelled.result.candidates] == [
        ("fitted", 0.5),
        ("skipped", None),
        ("skipped", None),
    ]
    assert store.claims.finish(second, scored(second), more=True) is None
    assert store.claims.take(job.id) is None
    assert store.jobs.cancel(job.id, owner="ann") == cancelled
    succeeded = succeed(store, add_job(store))
    assert store.jobs.cancel(succeeded.id, owner="ann") == succeeded


def test_looks_are_counted_across_uploads_and_deletes_for_each_owner_and_target(store):
    def look(model, tested=0b0011, chosen_on=0b1100, owner="ann", target="y", digest="same"):
        dataset = add_dataset(store, owner, digest=digest)
        job = store.jobs.create(plan_on(dataset, target), owner=owner)
        used = Look(model, bytes([tested, 0]), bytes([chosen_on, 0]))
        result = succeed(store, job, look=used, owner=owner).result
        store.jobs.delete(job.id, owner=owner)
        store.datasets.delete(dataset.id, owner=owner)
        return result.test_looks, [finding.code for finding in result.findings]

    assert look(None) == (0, [])
    assert look("a") == look("a") == (1, [])
    assert look("b") == (2, ["test_reused"])
    assert look(None) == (2, [])
    assert look("c", owner="bob") == look("c", target="z") == (1, [])
    assert look(None, digest="other") == (0, [])
    assert look("c", tested=0b0110, chosen_on=0b1001, digest="other") == (1, ["test_reused"])


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_a_waiter_wakes_for_its_own_job_when_another_process_ends_it(open_store, ending):
    here, elsewhere = open_store(), open_store()
    ended, other = add_job(here), add_job(here)

    async def wait():
        waits = [asyncio.create_task(here.endings.wait(job.id, 600)) for job in (ended, other)]
        assert not (await asyncio.wait(waits, timeout=0.05))[0]
        getattr(elsewhere.jobs, ending)(ended.id, owner="ann")
        await asyncio.wait_for(waits[0], 30)
        await asyncio.wait_for(here.endings.wait(ended.id, 600), 30)
        await here.endings.wait(other.id, 0.01)
        assert not waits[1].done()
        here.endings.release()
        await asyncio.wait_for(waits[1], 30)

    asyncio.run(wait())


def test_a_webhook_is_due_once_its_job_ends_and_is_retried_a_bounded_number_of_times(open_store):
    store = open_store(webhook_attempts=3, webhook_backoff_seconds=0.01)
    plan = plan_on(add_dataset(store), webhook={"url": "http://127.0.0.1/hook"})
    job = store.jobs.create(plan, owner="ann", secret="whsec_hidden")
    assert store.deliveries.claim(9) == []
    assert "hidden" not in succeed(store, job).model_dump_json()
    for attempt in (1, 2, 3):
        [delivery] = store.deliveries.claim(9)
        assert (delivery.job_id, delivery.secret) == (job.id, "whsec_hidden")
        assert delivery.attempt == attempt
        assert store.deliveries.claim(9) == []
        store.deliveries.fail(delivery)
        time.sleep(0.1)
    assert store.deliveries.claim(9) == []
    assert store.figures().deliveries == {"retried": 2, "abandoned": 1}


def test_nothing_expires_unless_a_retention_period_is_set(open_store):
    store = open_store()
    ended, unfinished = succeed(store, add_job(store)), add_job(store)
    store.sweep()
    open_store(retention_days=1).sweep()
    assert store.jobs.get(ended.id, owner="ann") == ended
    open_store(retention_days=1e-9).sweep()
    assert store.jobs.page(owner="ann", limit=9).items == [unfinished]
    left = store.datasets.page(owner="ann", limit=9).items
    assert [dataset.id for dataset in left] == [unfinished.spec.dataset]
