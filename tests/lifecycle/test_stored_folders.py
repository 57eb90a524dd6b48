import json
import shutil

import pytest

from tests.lifecycle.snapshot import STORED
from tests.lifecycle.work import QUICK
from tests.serving import serving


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
            answer = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": expected["rows"]})
            assert answer.json()["predictions"] == pytest.approx(job["predictions"])
        client.succeed({"id": expected["dataset"]}, target="y", candidates=QUICK, diagnose=False)
