import re
import resource
import signal
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.deployment import FAULTS, SERVER_FAULTS
from tests.lifecycle.work import (
    ENDLESS,
    QUICK,
    SEVERAL_UNITS,
    ended,
    fits,
    numbers,
    start_endless,
    submit,
    table,
)
from tests.servers import eventually

on_servers = pytest.mark.parametrize("deployment", ["redis-postgresql"], indirect=True)


@pytest.fixture(scope="module")
def dataset(deployment):
    return deployment.client.upload(table())


@pytest.fixture(scope="module")
def undisturbed(deployment, dataset):
    job = ended(deployment.client, submit(deployment.client, dataset, SEVERAL_UNITS))
    return numbers(job), deployment.client.artifact(job, "predictions.csv").text


@pytest.fixture(autouse=True)
def _no_job_left_running(deployment):
    yield
    for state in ("queued", "running"):
        for job in deployment.store.jobs.page(owner="", limit=20, state=state).items:
            deployment.store.jobs.delete(job.id, owner="")


def busy_processes(deployment):
    """Pool processes that are computing. An idle one is charged a tick now and then."""
    while True:
        # One may end meanwhile.
        with suppress(psutil.NoSuchProcess):
            processes = deployment.worker.children()
            for process in processes:
                process.cpu_percent()
            for _ in range(2):
                time.sleep(0.07)
                processes = [process for process in processes if process.cpu_percent() > 0]
            return processes


def fill_the_pool(deployment, dataset):
    return [start_endless(deployment, dataset) for _ in range(2)]


def check_fault(deployment, dataset, undisturbed, fault):
    client, store = deployment.client, deployment.store
    before = store.figures().outcomes["succeeded"]
    jobs = [submit(client, dataset, SEVERAL_UNITS) for _ in range(2)]
    while not fits(store, jobs[-1], "running"):
        # On a slow machine, a job can end between two looks.
        if store.jobs.get(jobs[-1]["id"], owner="").finished_at:
            jobs.append(submit(client, dataset, SEVERAL_UNITS))
        time.sleep(0.01)
    getattr(deployment, fault)()
    for job in jobs:
        job = ended(client, job)
        assert (numbers(job), client.artifact(job, "predictions.csv").text) == undisturbed
    assert store.figures().outcomes["succeeded"] == before + len(jobs)


@pytest.mark.parametrize("fault", FAULTS)
def test_jobs_end_once_with_the_undisturbed_numbers(deployment, dataset, undisturbed, fault):
    check_fault(deployment, dataset, undisturbed, fault)


def test_a_unit_that_kills_its_worker_every_time_fails_only_its_candidate(deployment, dataset):
    client, store = deployment.client, deployment.store
    job = submit(client, dataset, QUICK + ENDLESS)
    eventually(lambda: fits(store, job, "done"))

    def kill_its_process():
        for process in busy_processes(deployment) if fits(store, job, "running") else []:
            if store.jobs.get(job["id"], owner="").progress.done == 2:
                process.kill()
        return store.jobs.get(job["id"], owner="").finished_at

    eventually(kill_its_process, ignoring=(psutil.Error,))
    candidates, selected = numbers(ended(client, job))
    assert [each["state"] for each in candidates] == ["fitted", "fitted", "failed"]
    assert "died on each of 3 attempts" in candidates[2]["reason"]
    assert selected["spec"]["degree"] == 2
    assert ended(client, submit(client, dataset, QUICK))["state"] == "succeeded"


@pytest.mark.parametrize("stuck", [False, True], ids=["checking", "stuck in one call"])
def test_cancelling_frees_the_worker(deployment, dataset, stuck):
    client, jobs = deployment.client, fill_the_pool(deployment, dataset)
    before = eventually(lambda: len(found := busy_processes(deployment)) == 2 and found)
    for process in before if stuck else []:
        process.suspend()
    assert client.post(f"/v1/jobs/{jobs[0]['id']}/cancel").json()["state"] == "cancelled"
    assert client.delete(f"/v1/jobs/{jobs[1]['id']}").is_success
    for job in fill_the_pool(deployment, dataset):
        client.delete(f"/v1/jobs/{job['id']}")
    eventually(lambda: not busy_processes(deployment))
    if stuck:
        eventually(lambda: not any(process.is_running() for process in before))


def test_the_time_limit_holds_against_a_fit_that_is_stuck_in_one_call(deployment, dataset):
    client, store = deployment.client, deployment.store
    job = submit(client, dataset, QUICK + ENDLESS, time_limit=3)
    eventually(lambda: fits(store, job, "done") and fits(store, job, "running"))
    [process] = eventually(lambda: len(found := busy_processes(deployment)) == 1 and found)
    process.suspend()
    candidates, _ = numbers(ended(client, job))
    assert [each["state"] for each in candidates] == ["fitted", "fitted", "skipped"]
    assert not process.is_running()


def test_a_small_job_passes_a_huge_one_that_has_every_worker(deployment, dataset):
    client, store = deployment.client, deployment.store
    grid = {"family": "forest", "trees": 20, "min_leaf_rows": list(range(1, 2001))}
    huge = submit(client, dataset, [grid])
    eventually(lambda: len(fits(store, huge, "running")) == 2)
    assert ended(client, submit(client, dataset, QUICK))["state"] == "succeeded"
    assert fits(store, huge, "waiting")


def test_small_jobs_and_time_limits_do_not_wait_for_long_units(deployment, dataset, undisturbed):
    client, store = deployment.client, deployment.store
    first = start_endless(deployment, dataset)
    # It starts, and loses its process to the next job after its first task.
    limited = submit(client, dataset, SEVERAL_UNITS + ENDLESS, time_limit=3)
    second = start_endless(deployment, dataset)
    third, small = (submit(client, dataset, each) for each in (ENDLESS, SEVERAL_UNITS))
    assert numbers(ended(client, small)) == undisturbed[0]
    candidates, _ = numbers(ended(client, limited))
    assert candidates[-1]["state"] == "skipped"
    assert store.jobs.get(third["id"], owner="").state == "queued"

    ending = rf'"pid": (\d+), "message": "job ended", "job_id": "{small["id"]}"'
    spare = int(eventually(lambda: re.search(ending, deployment.log.read_text()))[1])
    small = submit(client, dataset, SEVERAL_UNITS)
    eventually(lambda: store.jobs.get(small["id"], owner="").started_at)
    psutil.Process(spare).kill()
    assert numbers(ended(client, small)) == undisturbed[0]
    assert all(fits(store, job, "running") for job in (first, second))


def test_sigterm_hands_units_back_at_once(deployment, dataset):
    store, worker = deployment.store, deployment.worker
    job = start_endless(deployment, dataset)
    eventually(lambda: busy_processes(deployment))
    pool = worker.children()
    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(30) == 0
    assert (len(fits(store, job, "waiting")), fits(store, job, "running")) == (1, [])
    assert not any(process.is_running() for process in pool)
    worker.start()


def test_a_full_disk_is_a_clear_error_and_leaves_earlier_results_whole(deployment, dataset):
    client = deployment.client
    earlier = ended(client, submit(client, dataset, QUICK))
    model = client.artifact(earlier, "model.onnx").content
    blobs = deployment.settings["data_dir"] / "blobs"
    processes = [psutil.Process(deployment.api.process.pid), *deployment.worker.children()]
    # No file may grow past this. The ledger and the log are smaller, and the rest larger.
    largest = 1_000_000 + max(path.stat().st_size for path in blobs.parent.glob("*"))
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (largest, resource.RLIM_INFINITY))
    try:
        upload = client.post(
            "/v1/datasets", files={"file": ("t.csv", b"a,b\n" + b"1,2\n" * largest)}
        )
        job = ended(client, submit(client, dataset, [{"family": "forest", "trees": 400}]))
    finally:
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert (upload.status_code, upload.json()["code"]) == (507, "disk_full")
    assert (job["state"], job["error"]["code"]) == ("failed", "disk_full")
    assert list(blobs.glob(f"results/{job['id']}/*/*")) == []
    assert ended(client, earlier) == earlier
    assert client.artifact(earlier, "model.onnx").content == model


def test_with_the_broker_down_a_job_is_accepted_and_runs_later(deployment, dataset):
    client, folder = deployment.client, deployment.settings["data_dir"] / "queue"
    if deployment.redis:
        deployment.redis.crash()
    else:
        folder.rename(aside := folder.with_name("aside"))
        folder.touch()
    try:
        job = submit(client, dataset, QUICK)
        assert client.get("/readyz").status_code == 503
        assert client.get(f"/v1/jobs/{job['id']}").json()["state"] == "queued"
    finally:
        if deployment.redis:
            deployment.redis.start()
        else:
            folder.unlink()
            aside.rename(folder)
    assert ended(client, job)["state"] == "succeeded"


@on_servers
@pytest.mark.parametrize("fault", SERVER_FAULTS)
def test_jobs_outlast_a_restart_of_a_server(deployment, dataset, undisturbed, fault):
    check_fault(deployment, dataset, undisturbed, fault)


@on_servers
def test_with_the_database_down_the_answer_is_503_and_no_secret_is_logged(deployment, dataset):
    client = deployment.client
    deployment.postgres.crash()
    try:
        answers = [
            client.post("/v1/jobs", json={"dataset": dataset["id"], "target": "y"}),
            client.get("/v1/jobs"),
            client.get("/readyz"),
        ]
        assert client.get("/healthz").status_code == 200
    finally:
        deployment.postgres.start()
    assert [answer.status_code for answer in answers] == [503] * 3
    assert answers[0].json()["code"] == "ledger_unavailable"
    assert ended(client, submit(client, dataset, QUICK))["state"] == "succeeded"
    password = httpx.URL(deployment.settings["database_url"]).password
    assert password not in deployment.log.read_text()
