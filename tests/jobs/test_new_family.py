import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.serving import serving
from tests.tables import csv_artifact


@pytest.fixture
def with_toy_family(tmp_path, pytestconfig, monkeypatch):
    """A service from a copy of the source that has one more file, and one changed line."""
    for package in ("engine", "schemas", "service", "store", "worker"):
        shutil.copytree(pytestconfig.rootpath / package, tmp_path / "source" / package)
    families = tmp_path / "source/engine/families"
    shutil.copy(Path(__file__).with_name("toy_family.py"), families / "toy.py")
    registry = families / "__init__.py"
    registry.write_text(registry.read_text().replace("_NAMES = (", '_NAMES = ("toy", '))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))
    with serving(tmp_path / "data", workers=1, warm_up="toy") as client:
        yield client


def test_a_family_in_one_file_and_one_line_runs_from_planning_to_the_report(with_toy_family):
    client, random = with_toy_family, np.random.default_rng(0)
    x = random.normal(size=500)
    table = pd.DataFrame({"x": x, "y": 3 * x + random.normal(size=500)})
    dataset = client.upload(table)
    misspelt = {
        "dataset": dataset["id"],
        "target": "y",
        "candidates": [{"family": "toy", "dampng": 1}],
    }
    assert "Did you mean 'damping'" in client.post("/v1/jobs", json=misspelt).json()["detail"]

    job = client.succeed(dataset, target="y", candidates=[{"family": "toy", "damping": [1, 50]}])
    assert job["result"]["selected"]["spec"] == {"family": "toy", "damping": 1}

    train = table[csv_artifact(client, job, "split.csv").part == "train"]
    slope = np.polyfit(train.x, train.y, 1)[0] / 2
    answer = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": [{"x": 2}]}).json()
    assert answer["predictions"] == pytest.approx([train.y.mean() + slope * (2 - train.x.mean())])

    actions = {each["action"]: each for each in job["result"]["diagnosis"]["actions"]}
    assert actions["decrease_lambda"]["advice"] == "try"
    advised = actions["decrease_lambda"]["spec"]
    assert advised["candidates"] == [{"family": "toy", "damping": 0.1}]
    blend = {"family": "blend", "members": [*advised["candidates"], {"family": "polynomial"}]}
    client.succeed(dataset, **advised | {"candidates": [blend]})
    assert "damping 1" in client.artifact(job, "report.html").text
