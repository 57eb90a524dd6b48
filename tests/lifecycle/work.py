"""Jobs that last long enough to be disturbed, and ways to watch them."""

import httpx
import numpy as np
import pandas as pd
from sqlalchemy import select

from store.tables import units
from tests.servers import eventually

QUICK = [{"family": "polynomial", "degree": [1, 2]}]
SEVERAL_UNITS = [{"family": "forest", "trees": 20, "min_leaf_rows": [1, 2, 3, 4, 5, 6]}]
ENDLESS = [{"family": "boosting", "iterations": 1_000_000, "learning_rate": 1e-6}]


def table(rows=2000):
    x = np.random.default_rng(0).normal(size=(rows, 5))
    y = x[:, 0] * x[:, 1] + x[:, 2] + 0.3 * x[:, 4]
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "d": x[:, 3], "y": y})


def submit(client, dataset, candidates, **spec):
    spec |= {"dataset": dataset["id"], "target": "y", "candidates": candidates, "diagnose": False}
    answer = client.post("/v1/jobs", json=spec)
    assert answer.status_code == 202, answer.text
    return answer.json()


def start_endless(deployment, dataset):
    """A job that keeps one process until it is stopped."""
    job = submit(deployment.client, dataset, ENDLESS)
    eventually(lambda: fits(deployment.store, job, "running"))
    return job


def ended(client, job):
    """The job once it has ended, whatever happens to the service meanwhile."""

    def look():
        answer = client.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=10"})
        assert answer.status_code in (200, 503), answer.text
        return answer.json().get("finished_at") and answer.json()

    return eventually(look, 180, ignoring=(httpx.TransportError,))


def numbers(job):
    """All of a result that must be the same on every run."""
    assert job["state"] == "succeeded", job["error"]
    result = job["result"]
    return [each | {"seconds": None} for each in result["candidates"]], result["selected"]


def fits(store, job, state):
    """The keys of the job's fits that are in this state."""
    query = select(units.c.key).filter_by(job_id=job["id"], kind="fit", state=state)
    with store.database.reading() as connection:
        return connection.scalars(query).all()
