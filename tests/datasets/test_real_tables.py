import json
from pathlib import Path

import pytest

MANIFEST = Path(__file__).parents[3] / "shared" / "data" / "real" / "manifest.json"
# Without the manifest, one case remains to report the skip.
TABLES = json.loads(MANIFEST.read_text()) if MANIFEST.exists() else {"absent": {}}


@pytest.mark.parametrize("name", [name for name in TABLES if not name.startswith("nist/")])
def test_a_real_table_uploads_with_no_options_and_runs_a_job(client, shared_data, name):
    facts = TABLES[name]
    dataset = client.upload(shared_data / "real" / name)
    assert (dataset["rows"], len(dataset["columns"])) == (facts["rows"], facts["columns"])
    assert dataset["read"]["header"] == facts["header"]
    assert dataset["read"]["separator"] == facts["separator"]
    target = facts["target"] if facts["header"] else f"column_{facts['target'] + 1}"
    linear = {"family": "polynomial", "lambda": 10}
    job = client.succeed(
        dataset, target=target, task=facts["task"], candidates=[linear], diagnose=False
    )
    assert job["result"]["selected"]["train_error"] < job["result"]["baseline"]["train_error"]

    file = {"file": (shared_data / "real" / name).read_bytes()}
    answer = client.post(
        f"/v1/jobs/{job['id']}/predict", files=file, headers={"Accept": "text/csv"}
    )
    lines = file["file"].splitlines()
    only_separators = sum(set(line) == set(facts["separator"].encode()) for line in lines)
    assert answer.text.count("\n") == 1 + facts["rows"] + only_separators
