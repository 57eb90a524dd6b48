import json
import shutil

import numpy as np
import pytest

from tests.lifecycle.snapshot import STORED
from tests.lifecycle.snapshot_unfinished import UNFINISHED
from tests.lifecycle.work import QUICK, table
from tests.serving import serving
from tests.tables import csv_artifact


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_versions_folder_still_lists_predicts_and_runs(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with serving(tmp_path / "data", workers=1, warm_up="polynomial") as client:
        listed = client.get("/v1/jobs").json()["items"]
        assert [job["id"] for job in reversed(listed)] == [job["id"] for job in expected["jobs"]]
        for job in expected["jobs"]:
            shown = client.get(f"/v1/jobs/{job['id']}").json()
            assert shown["result"]["selected"]["test_error"] == job["test_error"]
            assert client.artifact(job, "predictions.csv").text.count("\n") > 1
            assert "Test error" in client.artifact(job, "report.html").text
            answer = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": expected["rows"]})
            assert answer.json()["predictions"] == pytest.approx(job["predictions"])
        client.succeed({"id": expected["dataset"]}, target="y", candidates=QUICK, diagnose=False)


@pytest.mark.parametrize("archive", sorted(UNFINISHED.iterdir()), ids=lambda path: path.name)
def test_a_released_versions_unfinished_jobs_end_well_and_can_be_submitted_again(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    rows = {"data": table(80).to_dict("records")}
    with serving(tmp_path / "data", workers=1, compile_ahead=False) as client:
        jobs = [client.finish(job) for job in client.get("/v1/jobs").json()["items"]]
        assert [job["error"] for job in jobs] == [None] * 8
        for job in jobs:
            answer = client.post(f"/v1/jobs/{job['id']}/predict", json=rows).json()
            reported = csv_artifact(client, job, "predictions.csv")
            assert answer["predictions"] == pytest.approx(list(reported.predicted))
            # The target's mean is 100, and its spread 1.4.
            assert np.mean(answer["predictions"]) == pytest.approx(100, abs=1)
            again = client.post("/v1/jobs", json=job["spec"]).raise_for_status().json()
            client.delete(f"/v1/jobs/{again['id']}")
