"""Keep this version's data folder as a fixture: python -m tests.lifecycle.snapshot

Run it for each release. Every later version must go on reading every folder that is kept.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.lifecycle.work import table
from tests.serving import serving

STORED = Path(__file__).with_name("stored")
CANDIDATES = [
    {"family": "polynomial", "degree": [1, 2]},
    {"family": "network", "hidden": [4], "epochs": 5},
    {"family": "boosting", "iterations": 5, "min_leaf_rows": 5},
    {"family": "forest", "trees": 3},
]


def write_snapshot():
    rows = table(80)
    rows["side"] = (rows["a"] > 0).map({True: "right", False: "left"})
    new_rows, jobs = rows.head(5).to_dict("records"), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "kept"
        folder.mkdir()
        with serving(folder / "data", workers=1) as client:
            dataset = client.upload(rows)
            for candidate, target in zip(CANDIDATES, ["y", "side"] * 2, strict=True):
                job = client.succeed(dataset, target=target, candidates=[candidate])
                answer = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": new_rows})
                predictions = answer.raise_for_status().json()["predictions"]
                error = job["result"]["selected"]["test_error"]
                jobs.append({"id": job["id"], "test_error": error, "predictions": predictions})
        (folder / "data.log").unlink()
        shutil.rmtree(folder / "data" / "queue")
        expected = {"dataset": dataset["id"], "rows": new_rows, "jobs": jobs}
        (folder / "expected.json").write_text(json.dumps(expected))
        return shutil.make_archive(STORED / version("modelpick"), "gztar", folder)


if __name__ == "__main__":
    print(write_snapshot())
