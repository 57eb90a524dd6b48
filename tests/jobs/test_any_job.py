"""Any spec and table either succeed or give a problem object."""

import math
from random import Random

import pytest

from engine.evaluation.metrics import metrics_for
from tests.tables import FAMILIES

CELLS = [
    lambda random: random.gauss(0, 1),
    lambda random: random.gauss(0, 1) if random.random() < 0.5 else None,
    lambda random: random.choice([1e-300, 1e12, 1e300, -1e150, 0.0]),
    lambda random: random.randrange(2),
    lambda random: random.randrange(40),
    lambda random: random.choice(["a", "b", "A", "=c", "", "NA"]),
    lambda random: "common" if random.random() < 0.95 else "rare",
    lambda random: random.random() < 0.5,
    lambda random: f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
    lambda random: random.choice(["train", "train", "cv", "test"]),
    lambda random: 0.1,
    lambda random: None,
]
CANDIDATES = [*FAMILIES.values(), {"family": "polynomial", "degree": [1, 6]}]


def any_job(random):
    columns = {name: random.choice(CELLS) for name in "abc"[: random.randint(1, 3)]}
    columns["y"] = random.choice(CELLS[:8])
    count = random.choice([2, 4, 7, 12, 40, 40, 90])
    rows = [{name: cell(random) for name, cell in columns.items()} for _ in range(count)]
    task = "regression" if columns["y"] in CELLS[:3] + CELLS[4:5] else "classification"
    split = random.choice([{}, {}, {"method": "time"}, {"method": "group", "column": "b"}])
    split |= random.choice([{}, {}, {"folds": 3}, {"cv": 0}, {"test": 0}, {"cv": 0.5}])
    if CELLS[9] is columns["a"]:
        split |= {"method": "column", "column": "a"}
    return {
        "data": rows * random.choice([1, 1, 2]),
        "target": "y",
        "task": task,
        "metric": random.choice(metrics_for(task)),
        "split": split | {"stratify": random.choice([None, True, False])},
        "candidates": random.sample(CANDIDATES, random.choice([1, 1, 2])),
        "selection": random.choice(["lowest_cv", "one_standard_error"]),
        "score_test": random.random() < 0.8,
    }


@pytest.mark.parametrize("seed", range(150))
def test_a_job_succeeds_or_names_its_problem(client, seed):
    spec = any_job(Random(seed))
    answer = client.post("/v1/jobs", json=spec)
    if answer.status_code != 202:
        assert answer.status_code == 422, answer.text
        assert answer.json()["detail"]
        return
    job = client.finish(answer.json(), seconds=60)
    if job["state"] == "failed":
        assert job["error"]["status"] == 422, job["error"]
        assert "failed with" not in job["error"]["detail"]
        return
    assert_whole(client, job, spec)


@pytest.mark.parametrize("seed", range(20))
def test_a_job_with_enough_rows_and_a_usable_column_succeeds(client, seed):
    random = Random(seed)
    spec = any_job(random)
    target = CELLS[0] if spec["task"] == "regression" else CELLS[3]
    columns = {"a": CELLS[0], "b": CELLS[4], "c": random.choice(CELLS[3:]), "y": target}
    spec["data"] = [{name: cell(random) for name, cell in columns.items()} for _ in range(120)]
    spec["split"] = random.choice([{}, {"method": "time"}, {"method": "group", "column": "b"}])
    job = client.finish(client.post("/v1/jobs", json=spec).raise_for_status().json(), seconds=60)
    assert job["state"] == "succeeded", job["error"]
    assert len(assert_whole(client, job, spec).json()["predictions"]) == 120


def assert_whole(client, job, spec):
    """Returns the answer to predicting the job's own rows."""
    assert math.isfinite(job["result"]["selected"]["train_error"])
    assert len(job["result"]["diagnosis"]["actions"]) == 6
    assert "failed with" not in str(job["result"]["candidates"])
    for path in job["result"]["artifacts"].values():
        assert client.get(path).status_code == 200
    predicted = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": spec["data"]})
    assert predicted.status_code in (200, 422), predicted.text
    return predicted
