"""The job machinery under load: python -m benchmarks.load [--quick] [case…]

Cases: overhead, throughput, status, idle, cancel, passing, scaling, unit_cost.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import insert, select

from benchmarks.timing import print_header, print_row, service, timed
from schemas.settings import Settings
from store import Store
from store.ids import new_id
from store.tables import documents, jobs
from tests.deployment import deployed
from tests.lifecycle.work import ENDLESS, QUICK, start_endless, submit, table
from tests.servers import PostgreSQL, Redis
from tests.store.records import add_job, scored, start_round

SHARE = 0.1 if "--quick" in sys.argv else 1
SMALL = {
    "target": "y",
    "features": ["c"],
    "candidates": [{"family": "polynomial", "degree": list(range(1, 11))}],
    "diagnose": False,
}
BACKENDS = {"embedded": False, "Redis + PostgreSQL": True}


def on_each_backend(**settings):
    for name, on_servers in BACKENDS.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            deployed(Path(folder), on_servers, **settings) as deployment,
        ):
            yield name, deployment


def overhead():
    for name, deployment in on_each_backend(warm_up="polynomial"):
        client = deployment.client
        dataset = client.upload(table(50))
        seconds = [timed(client.succeed, dataset, **SMALL)[1] for _ in range(40)]
        print_row(f"The 50-row job, first, {name}", f"{seconds[0]:.3f} s", "about 0.1 s")
        print_row(f"The same, median, {name}", f"{statistics.median(seconds):.3f} s", "about 0.1 s")


def throughput():
    count = int(1000 * SHARE)
    for name, deployment in on_each_backend(warm_up="polynomial"):
        client = deployment.client
        dataset = client.upload(table(50))
        started = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            for future in [pool.submit(client.succeed, dataset, **SMALL) for _ in range(count)]:
                future.result()
        rate = count / (time.perf_counter() - started)
        print_row(f"Small jobs from 8 clients, {name}", f"{rate:.0f} a second", "20")


def copy_job(store, job_id, copies):
    """Fill the ledger with ended jobs like this one."""
    with store.database.reading() as connection:
        job = connection.execute(select(jobs).filter_by(id=job_id)).one()._asdict()
        document = connection.execute(select(documents).filter_by(job_id=job_id)).one()._asdict()
    for _ in range(copies // 1000):
        ids = [new_id() for _ in range(1000)]
        with store.database.writing() as transaction:
            execute = transaction.connection.execute
            execute(insert(jobs), [job | {"id": each} for each in ids])
            execute(insert(documents), [document | {"job_id": each} for each in ids])


async def read_among_waiters(url, watched, read):
    """Seconds for each status read. Raw sockets keep the clients' own cost out of the figure."""

    async def get(connection, job_id, header=""):
        reader, writer = connection
        writer.write(f"GET /v1/jobs/{job_id} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))

    async def long_poll(number):
        await asyncio.sleep(number * 5 / 200)
        connection = await asyncio.open_connection(url.host, url.port)
        while True:
            await get(connection, watched[number % len(watched)], "Prefer: wait=5\r\n")

    waiters = [asyncio.create_task(long_poll(number)) for number in range(200)]
    await asyncio.sleep(5)
    connection, seconds = await asyncio.open_connection(url.host, url.port), []
    for number in range(int(2000 * SHARE)):
        started = time.perf_counter()
        await get(connection, read[number % len(read)])
        seconds.append(time.perf_counter() - started)
        await asyncio.sleep(0.003)
    assert not any(waiter.done() for waiter in waiters)
    return seconds


def status():
    copies = int(100_000 * SHARE)
    for name, deployment in on_each_backend(warm_up="polynomial,boosting"):
        client = deployment.client
        dataset = client.upload(table())
        ended = client.succeed(dataset, **SMALL)["id"]
        copy_job(deployment.store, ended, copies)
        watched = [submit(client, dataset, ENDLESS)["id"] for _ in range(200)]
        seconds = asyncio.run(read_among_waiters(client.base_url, watched, [ended, watched[0]]))
        assert deployment.store.figures().units["running"] == 2
        case = f"200 long polls, both workers busy, {copies:,} jobs, {name}"
        print_row(
            f"Status read, p99: {case}", f"{np.quantile(seconds, 0.99) * 1e3:.1f} ms", "50 ms"
        )
        listing = timed(client.get, "/v1/jobs", params={"state": "succeeded"})[1]
        print_row(f"A page of 50 jobs, the same, {name}", f"{listing * 1e3:.0f} ms", "")


def cpu_seconds(process):
    tree = [process, *process.children(recursive=True)]
    return sum(sum(each.cpu_times()[:2]) for each in tree)


def idle():
    with service() as client:
        client.succeed(table(50), **SMALL)
        process, seconds = psutil.Process(client.process.pid), 10
        before = cpu_seconds(process)
        time.sleep(seconds)
        share = (cpu_seconds(process) - before) / seconds
    print_row("An idle service", f"{share:.1%} of a core", "3%")


def cancel():
    with (
        tempfile.TemporaryDirectory() as folder,
        deployed(Path(folder), False, processes=(1,)) as deployment,
    ):
        client = deployment.client
        dataset = client.upload(table())
        job = start_endless(deployment, dataset)
        for case in ("a long fit", "a fit that is stuck in one call"):
            time.sleep(0.5)
            if "stuck" in case:
                deployment.worker.children()[0].suspend()
            started = time.perf_counter()
            client.post(f"/v1/jobs/{job['id']}/cancel")
            # A long one, since the spare process would take a short one anyway.
            job = start_endless(deployment, dataset)
            seconds = time.perf_counter() - started
            print_row(f"From cancelling {case} to the next job's fit", f"{seconds:.2f} s", "2 s")


def passing():
    for name, deployment in on_each_backend(warm_up="polynomial,boosting"):
        client = deployment.client
        dataset = client.upload(table())
        for _ in range(2):
            start_endless(deployment, dataset)
        seconds = timed(client.succeed, dataset, **SMALL)[1]
        print_row(f"A small job while long fits fill the workers, {name}", f"{seconds:.2f} s", "")
        limited = {"target": "y", "candidates": QUICK + ENDLESS, "time_limit": 4}
        seconds = timed(client.succeed, dataset, **limited)[1]
        print_row(f"A long job with a limit of 4 s, the same, {name}", f"{seconds:.2f} s", "5 s")


def scaling():
    hidden = [[first, second] for first in range(36, 68, 4) for second in range(16, 36, 4)]
    candidates = [{"family": "network", "hidden": hidden, "epochs": int(60 * SHARE)}]
    seconds, errors = {}, {}
    for workers in (1, 2):
        with service(workers) as client:
            dataset = client.upload(table(10_000))
            job, seconds[workers] = timed(
                client.succeed, dataset, target="y", candidates=candidates, diagnose=False
            )
        errors[workers] = [each["cv_error"] for each in job["result"]["candidates"]]
    assert errors[1] == errors[2]
    figure = f"{seconds[1] / seconds[2]:.2f}× ({seconds[1]:.1f} s, {seconds[2]:.1f} s)"
    print_row("40 networks, two workers against one, with equal errors", figure, "1.8×")


def unit_cost():
    """A unit's claim, report and message, with no fit between them."""
    with Redis() as redis, PostgreSQL() as postgres, tempfile.TemporaryDirectory() as folder:
        servers = {"broker_url": redis.url, "database_url": postgres.new_database()}
        for name, on_servers in BACKENDS.items():
            store = Store(Settings(data_dir=folder, **(servers if on_servers else {})))
            for count in (200, int(5000 * SHARE)):
                job = add_job(store)
                start_round(store, job, count)
                processes = [psutil.Process(server.process.pid) for server in (postgres, redis)]
                before, started = list(map(cpu_seconds, processes)), time.perf_counter()
                for _ in range(count):
                    claim = store.claims.take(job.id)
                    store.claims.finish(claim, scored(claim, blob=bytes(2000)))
                each = (time.perf_counter() - started) / count
                print_row(f"One of {count:,} units, {name}", f"{each * 1e3:.2f} ms", "flat")
            for server, process, earlier in zip(
                ("PostgreSQL", "Redis"), processes, before, strict=True
            ):
                if on_servers:
                    each = (cpu_seconds(process) - earlier) / count
                    print_row(f"{server}'s CPU for a unit", f"{each * 1e3:.2f} ms", "")
            store.close()


CASES = (overhead, throughput, status, idle, cancel, passing, scaling, unit_cost)

if __name__ == "__main__":
    asked = [name for name in sys.argv[1:] if name != "--quick"]
    print_header("Case", "Measured", "Target")
    for case in CASES:
        if not asked or case.__name__ in asked:
            case()
