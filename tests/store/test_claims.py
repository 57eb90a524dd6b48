import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text, update

from schemas.candidates import Auto
from schemas.work import Outcome, Output
from store.tables import REVISION, jobs, units
from tests.store.records import (
    add_dataset,
    add_job,
    plan_on,
    refused,
    result_with,
    round_of,
    scored,
    start_round,
    succeed,
)

LARGE = bytes(range(256)) * 1024


def pass_time(store, seconds):
    """Move every time in the ledger back."""
    times = ("created_at", "started_at", "deadline", "active_at")
    with store.database.writing() as transaction:
        transaction.run(update(jobs).values({name: jobs.c[name] - seconds for name in times}))
        transaction.run(update(units).values(lease_until=units.c.lease_until - seconds))


def empty_queue(store):
    if hasattr(store.queue, "take"):
        while store.queue.take():
            pass
    else:
        store.queue._redis.flushall()


def test_a_round_runs_in_order_shows_its_scores_and_ends_with_the_next_step(store):
    job, claims = add_job(store), store.claims
    assert store.queue.job_ids() == {job.id}
    first = claims.open_round(claims.take(job.id), round_of(3))
    second, third = claims.take(job.id), claims.take(job.id)
    assert [claim.unit.key for claim in (first, second, third)] == ["u0", "u1", "u2"]
    assert claims.take(job.id) is None

    assert claims.finish(second, scored(second, 0.25, blob=LARGE, reserve=2.0)) is None
    seen = store.jobs.get(job.id, owner="ann")
    assert (seen.state, seen.progress.done, seen.progress.total) == ("running", 1, 4)
    assert [each.cv_error for each in seen.result.candidates] == [None, 0.25, None]

    assert claims.finish(third, Output(), failure="broke") is None
    step = claims.finish(first, scored(first, blob=b"small", reserve=1.0))
    assert (step.unit, step.reserve) == (None, 2.0)
    previous, done = claims.history(job.id)
    assert previous == result_with(3)
    assert [(each.unit.key, each.has_blob, each.failure) for each in done] == [
        ("u0", True, None),
        ("u1", True, None),
        ("u2", False, "broke"),
    ]
    assert (claims.blob(job.id, "u0"), claims.blob(job.id, "u1")) == (b"small", LARGE)


def test_racing_workers_get_each_unit_once_and_one_of_them_ends_the_round(open_store):
    stores = [open_store() for _ in range(4)]
    job = add_job(stores[0])
    start_round(stores[0], job, 40)

    def work(store):
        keys, claim = [], store.claims.take(job.id)
        while claim and claim.unit:
            keys.append(claim.unit.key)
            claim = store.claims.finish(claim, scored(claim), more=True)
        return keys + ["advance"] * bool(claim)

    with ThreadPoolExecutor(4) as pool:
        taken = [key for keys in pool.map(work, stores) for key in keys]
    assert sorted(taken) == sorted(["advance", *(f"u{n}" for n in range(40))])


def test_running_out_of_time_drops_the_units_that_are_waiting(store):
    job = add_job(store)
    start_round(store, job, 3)
    claim = store.claims.take(job.id)
    assert store.claims.finish(claim, scored(claim, out_of_time=True), more=True).unit is None
    assert [bool(each.scores) for each in store.claims.history(job.id)[1]] == [True, False, False]


def test_a_renewed_lease_holds_and_a_lapsed_one_cannot_write(store):
    job = add_job(store)
    start_round(store, job, 1)
    old = store.claims.take(job.id)
    pass_time(store, 60)
    store.leases.renew(job.id, old.token)
    store.sweep()
    assert store.leases.still_held([old.token]) == {old.token}

    pass_time(store, 60)
    empty_queue(store)
    store.sweep()
    assert store.queue.job_ids() == {job.id}
    new = store.claims.take(job.id)
    assert new.unit == old.unit
    assert store.claims.finish(old, scored(old, 9.0, blob=b"old")) is None
    store.claims.finish(new, scored(new, 0.5, blob=b"new"))
    assert store.claims.history(job.id)[1][0].scores[0].cv_error == 0.5
    assert store.claims.blob(job.id, "u0") == b"new"
    assert store.figures().retries == {"lease_expired": 1}


def test_a_lease_that_lapsed_while_the_ledger_was_down_can_still_be_renewed(open_store):
    store, sweeper = open_store(), open_store()
    job = add_job(store)
    claim = store.claims.take(job.id)
    pass_time(store, 60)
    for revision in ("9999", REVISION):
        with store.database.writing() as transaction:
            transaction.run(text("UPDATE alembic_version SET version_num = :v"), v=revision)
        sweeper.sweep()
    assert store.leases.still_held([claim.token]) == {claim.token}


def test_a_job_is_stranded_while_no_worker_is_on_it_and_its_unit_needs_no_message(store):
    queued, started, served = (add_job(store) for _ in range(3))
    for job in (started, served):
        start_round(store, job, 3)
    store.claims.take(served.id)
    pass_time(store, 1000)
    first, second = store.stranded.jobs()
    assert [(job.id, job.started) for job in (first, second)] == [
        (queued.id, False),
        (started.id, True),
    ]
    assert [first.seconds_left, second.seconds_left] == pytest.approx([60, -940], abs=30)
    assert (store.stranded.next_unit(first), store.stranded.next_unit(second).key) == (None, "u0")

    empty_queue(store)
    assert store.claims.take(started.id, unit_id=second.unit_id).unit.key == "u0"
    assert store.claims.take(started.id, unit_id=second.unit_id) is None
    assert store.queue.job_ids() == set()


def test_a_job_ends_once_with_the_files_of_the_attempt_that_held_it(store):
    job = add_job(store)
    old = store.claims.take(job.id)
    store.leases.give_back(job.id, old.token, "worker_died")
    new = store.claims.take(job.id)
    for claim, content in [(new, b"new"), (old, b"old"), (new, b"new")]:
        store.claims.close(claim, Outcome(result_with(0), {"model.onnx": content}))
    store.sweep()
    assert store.jobs.file(job.id, "model.onnx", owner="ann") == b"new"
    assert store.figures().outcomes == {"succeeded": 1}
    with refused(404, "blob_not_found"):
        store.blobs.get(f"results/{job.id}/{old.token}/files")


def test_attempts_are_bounded_but_an_orderly_stop_uses_none(open_store):
    store = open_store(max_attempts=2)
    job = add_job(store)
    start_round(store, job, 1)
    for loss in ["worker_stopped"] * 3 + ["worker_died"] * 2:
        claim = store.claims.take(job.id)
        assert claim.unit.key == "u0"
        store.leases.give_back(job.id, claim.token, loss)
    assert "died on each of 2 attempts" in store.claims.history(job.id)[1][0].failure

    for _ in range(2):
        step = store.claims.take(job.id)
        assert step.unit is None
        store.leases.give_back(job.id, step.token, "worker_died")
    failed = store.jobs.get(job.id, owner="ann")
    assert (failed.state, failed.error.code) == ("failed", "worker_died")


def test_a_lost_message_is_sent_again_and_a_queued_one_is_not(store):
    job = add_job(store)
    for _ in range(3):
        store.sweep()
    assert store.figures().retries == {}
    empty_queue(store)
    store.sweep()
    store.sweep()
    assert store.queue.job_ids() == {job.id}
    assert store.figures().retries == {"message_lost": 1}


@pytest.mark.parametrize(
    ("wait", "left"), [("behind other jobs", -940), ("no worker", 60), ("lost lease", 60)]
)
def test_only_an_outage_stops_a_jobs_clock(store, wait, left):
    job = add_job(store)
    start_round(store, job, 1)
    if wait == "lost lease":
        store.claims.take(job.id)
    pass_time(store, 1000)
    store.sweep()
    claim = store.claims.take(job.id, worker_started=time.time() if wait == "no worker" else 0)
    assert claim.deadline - time.time() == pytest.approx(left, abs=30)


def test_waiting_does_not_count_against_the_servers_own_limit(open_store):
    store = open_store(max_time_limit=60)
    job = add_job(store)
    start_round(store, job, 1)
    pass_time(store, 1000)
    assert store.claims.take(job.id).deadline > time.time()


def test_searches_start_in_order_one_for_each_process_and_other_jobs_pass_them(store):
    store.workers.report("one", 2)
    plan = plan_on(add_dataset(store)).model_copy(update={"candidates": [Auto()]})
    first, second, third, fourth = (store.jobs.create(plan, owner="ann") for _ in range(4))
    empty_queue(store)
    claims = [store.claims.take(job.id) for job in (fourth, first, second, third)]
    assert [claim is not None for claim in claims] == [False, True, True, False]
    assert succeed(store, add_job(store)).state == "succeeded"
    empty_queue(store)
    store.sweep()
    store.sweep()
    assert (store.queue.job_ids(), store.stranded.jobs()) == (set(), [])

    store.claims.close(claims[1], Outcome(result_with(0)))
    assert store.queue.job_ids() == {third.id}
    store.jobs.cancel(second.id, owner="ann")
    store.sweep()
    assert store.queue.job_ids() == {third.id, fourth.id}
    assert store.claims.take(fourth.id) and store.claims.take(third.id)


@pytest.mark.parametrize("ending", ["succeed", "cancel", "delete"])
def test_no_blob_outlives_its_use(store, ending):
    job = add_job(store)
    start_round(store, job, 2)
    first, late = store.claims.take(job.id), store.claims.take(job.id)
    store.claims.finish(first, scored(first, blob=LARGE))
    keys = [f"work/{job.id}/{claim.token}/output" for claim in (first, late)]
    assert store.blobs.get(keys[0]) == LARGE
    if ending != "succeed":
        getattr(store.jobs, ending)(job.id, owner="ann")
        store.sweep()
    if step := store.claims.finish(late, scored(late, blob=LARGE)):
        store.claims.close(step, Outcome(result_with(2), {"model.onnx": b"model"}))
        keys.append(f"results/{job.id}/{step.token}/files")
        assert store.blobs.get(keys[-1]) == b"model"
        store.jobs.delete(job.id, owner="ann")
    store.sweep()
    for key in keys:
        with refused(404, "blob_not_found"):
            store.blobs.get(key)


def test_the_store_is_ready_only_while_a_warm_worker_reports(store):
    with refused(503, "no_worker"):
        store.check_ready()
    store.workers.report("one", 2)
    store.check_ready()
    store.workers.report("one", 0)
    with refused(503, "no_worker"):
        store.check_ready()


def test_the_figures_count_jobs_units_waits_and_fits(store):
    succeed(store, add_job(store))
    cancelled, running, _ = add_job(store), add_job(store), add_job(store)
    pass_time(store, 200)
    for job in (cancelled, running):
        start_round(store, job, 3)
    store.claims.take(running.id)
    claim = store.claims.take(cancelled.id)
    score = scored(claim).scores[0].model_copy(update={"seconds": 1.5})
    store.claims.finish(claim, Output([score]))
    store.jobs.cancel(cancelled.id, owner="ann")

    figures = store.figures()
    assert figures.jobs == {"queued": 1, "running": 1}
    assert figures.units == {"waiting": 3, "running": 1}
    assert figures.outcomes == {"succeeded": 1, "cancelled": 1}
    assert (figures.fits, figures.fit_seconds) == ({"polynomial": 1}, {"polynomial": 1.5})
    waits = dict(figures.wait_buckets)
    assert (waits["120"], waits["600"], waits["+Inf"]) == (1, 2, 2)
