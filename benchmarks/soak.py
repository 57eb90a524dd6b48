"""Long runs: python -m benchmarks.soak [--quick] [case…]

embedded, servers: 1,000 mixed jobs from 20 clients, with a random fault every few seconds.
memory: one worker process fits 500 different networks.
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks.timing import print_header, print_row, service
from tests.deployment import FAULTS, SERVER_FAULTS, deployed
from tests.lifecycle.work import ended, numbers, table
from tests.servers import eventually

SHARE = 0.2 if "--quick" in sys.argv else 1
SEED = 1
CLIENTS = 20
JOBS_A_FAULT = 25
STRIKE_AFTER_SECONDS = (0.05, 0.4)
CALM_SECONDS = (1.5, 4)
MIX = [
    {"candidates": [{"family": "polynomial", "degree": [1, 2, 3], "lambda": [0, 1]}]},
    {"candidates": [{"family": "polynomial", "degree": [1, 2]}], "split": {"folds": 3}},
    {"candidates": [{"family": "forest", "trees": 10, "min_leaf_rows": [1, 5, 20]}]},
    {"candidates": [{"family": "boosting", "iterations": [10, 30]}, {"family": "polynomial"}]},
    {"candidates": [{"family": "network", "hidden": [[8], [8, 4]], "epochs": 5}]},
]


def run_through_faults(client, spec, key):
    """As a careful client would: the same key until the job is accepted, then poll."""

    def accepted():
        answer = client.post("/v1/jobs", json=spec, headers={"Idempotency-Key": str(key)})
        assert answer.status_code in (200, 201, 202, 503), answer.text
        return answer.is_success and answer.json()

    return ended(client, eventually(accepted, 180, ignoring=(httpx.TransportError,)))


def soak(on_servers):
    count, luck = int(1000 * SHARE), random.Random(SEED)
    with (
        tempfile.TemporaryDirectory() as folder,
        deployed(Path(folder), on_servers, processes=(1, 1), lease_seconds=3) as deployment,
    ):
        client = deployment.client
        dataset = client.upload(table(1000))
        specs = [
            each | {"dataset": dataset["id"], "target": "y", "diagnose": False} for each in MIX
        ]
        expected = [numbers(client.run(dataset, **spec)) for spec in specs]
        kinds = [luck.randrange(len(specs)) for _ in range(count)]

        # In shuffled rounds, so that even a short run meets many kinds.
        choices, faults, running = FAULTS + SERVER_FAULTS * on_servers, [], []
        while len(faults) < count // JOBS_A_FAULT:
            faults += luck.sample(choices, len(choices))
        del faults[count // JOBS_A_FAULT :]

        started = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            for fault in faults:
                # Each fault has jobs of its own to strike, however fast the earlier ones went.
                for key in range(len(running), len(running) + JOBS_A_FAULT):
                    running.append(pool.submit(run_through_faults, client, specs[kinds[key]], key))
                time.sleep(luck.uniform(*STRIKE_AFTER_SECONDS))
                deployment.worker = luck.choice(deployment.workers)
                getattr(deployment, fault)()
                time.sleep(luck.uniform(*CALM_SECONDS))
            jobs = [each.result() for each in running]
        seconds, figures = time.perf_counter() - started, deployment.store.figures()

    same = sum(
        job["state"] == "succeeded" and numbers(job) == expected[kind]
        for job, kind in zip(jobs, kinds, strict=True)
    )
    twice = sum(figures.outcomes.values()) - len(specs) - count
    print_row(
        f"{count:,} jobs, {'Redis + PostgreSQL' if on_servers else 'embedded'}, "
        f"{len(faults)} faults of {len(set(faults))} kinds in {seconds:.0f} s",
        f"{same:,} with undisturbed numbers, {sum(figures.jobs.values())} stuck, "
        f"{twice:.0f} ended twice, {sum(figures.retries.values()):.0f} retries",
        f"{count:,}, 0 and 0",
    )


def memory():
    luck, count, megabytes = random.Random(SEED), int(500 * SHARE), []
    with service(workers=1) as client:
        [_, process] = psutil.Process(client.process.pid).children(recursive=True)
        for _ in range(count // 5):
            hidden = [[luck.randint(2, 96) for _ in range(luck.randint(1, 4))] for _ in range(5)]
            network = {"hidden": hidden, "epochs": 5, "batch_size": luck.choice([16, 32, 100])}
            candidates = [{"family": "network", **network}]
            rows = table(luck.randint(100, 3000))
            client.succeed(rows, target="y", candidates=candidates, diagnose=False)
            megabytes.append(process.memory_info().rss / 1e6)
    fifths = ", ".join(f"{megabytes[len(megabytes) * n // 5 - 1]:.0f}" for n in range(1, 6))
    print_row(f"Memory after each fifth of {count} different networks", f"{fifths} MB", "flat")


CASES = {"embedded": partial(soak, False), "servers": partial(soak, True), "memory": memory}

if __name__ == "__main__":
    print_header("Case", "Measured", "Target")
    for name in [name for name in sys.argv[1:] if name != "--quick"] or CASES:
        CASES[name]()
