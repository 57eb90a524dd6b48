import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from tests.api.samples import ENDLESS, ROWS, TABLE, WAIT, line_job, problem

SPEC = json.dumps(line_job())
FILE = {"file": ("table.csv", TABLE)}


def errors(job):
    return [(each["train_error"], each["cv_error"]) for each in job["result"]["candidates"]]


def newest_dataset(client):
    return client.get("/v1/datasets", params={"limit": 1}).json()["items"][0]["id"]


@pytest.mark.parametrize(
    "request_parts",
    [
        {"json": line_job(data=ROWS)},
        {"files": FILE, "data": {"spec": SPEC}},
        {"files": {"spec": ("spec.json", SPEC.encode("utf-8-sig")), **FILE}},
        {
            "files": {"file": ("t.txt", TABLE.replace(b",", b";").replace(b".", b","))},
            "data": {"spec": SPEC, "separator": ";", "decimal": ","},
        },
    ],
)
def test_every_way_to_send_a_table_gives_the_same_job(client, job, request_parts):
    answer = client.post("/v1/jobs", headers=WAIT, **request_parts)
    assert answer.status_code == 201, answer.text
    assert "retry-after" not in answer.headers
    assert errors(answer.json()) == errors(job)
    assert client.get(answer.headers["location"]).json() == answer.json()
    assert client.get(f"/v1/datasets/{answer.json()['spec']['dataset']}").json()["rows"] == 40


def test_a_resolved_spec_can_be_submitted_again(client, job):
    again = client.post("/v1/jobs", json=job["spec"], headers=WAIT).json()
    assert (again["spec"], errors(again)) == (job["spec"], errors(job))


def test_an_unfinished_job_asks_to_be_polled_and_a_cancel_ends_the_long_poll(client, dataset):
    answer = client.post("/v1/jobs", json=line_job(dataset=dataset["id"], candidates=[ENDLESS]))
    path = answer.headers["location"]
    assert (answer.status_code, answer.headers["retry-after"]) == (202, "1")
    with ThreadPoolExecutor() as pool:
        long_poll = pool.submit(client.get, path, headers=WAIT)
        short_poll = client.get(path, headers={"Prefer": "respond-async, WAIT=0.2"})
        assert short_poll.headers["retry-after"] == "1"
        assert problem(client.get(f"{path}/artifacts/split.csv"), 409) == "job_not_succeeded"
        assert not long_poll.done()
        assert client.post(f"{path}/cancel").json()["state"] == "cancelled"
        assert long_poll.result(timeout=20).json()["state"] == "cancelled"
    assert client.delete(path).status_code == 204
    assert problem(client.get(path), 404) == "job_not_found"


def test_pages_list_jobs_newest_first_without_candidates(client, dataset):
    made = [client.succeed(dataset, **line_job())["id"] for _ in range(3)]
    first = client.get("/v1/jobs", params={"limit": 2, "state": "succeeded"}).json()
    second = client.get("/v1/jobs", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert [each["id"] for each in first["items"] + second["items"]] == made[::-1]
    assert first["items"][0]["result"]["candidates"] == []


def test_a_blank_query_parameter_counts_as_left_out(client, job):
    for path in ("/v1/jobs", "/v1/datasets"):
        blank, plain = client.get(f"{path}?state=&limit=&cursor="), client.get(path)
        assert [each["id"] for each in blank.json()["items"]] == [
            each["id"] for each in plain.json()["items"]
        ]


def test_requests_that_race_under_one_key_make_one_job_and_one_dataset(client, dataset):
    key, before = {"Idempotency-Key": str(uuid4())}, newest_dataset(client)

    def send(table=TABLE, spec=SPEC):
        return client.post("/v1/jobs", files={"file": table}, data={"spec": spec}, headers=key)

    with ThreadPoolExecutor(4) as pool:
        jobs = [answer.json() for answer in pool.map(send, [TABLE] * 4)]
    reordered = json.dumps(dict(reversed(line_job().items())), indent=2)
    assert {each["id"] for each in jobs} == {send(spec=reordered).json()["id"]}
    assert problem(send(TABLE + b"\n1,2,3"), 422) == "idempotency_key_reused"
    assert problem(send(spec=json.dumps(line_job(metric="mae"))), 422) == "idempotency_key_reused"
    newest = client.get("/v1/datasets", params={"limit": 2}).json()["items"]
    assert [each["id"] for each in newest] == [jobs[0]["spec"]["dataset"], before]


JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("request_parts", "status", "code"),
    [
        ({"json": line_job(data=ROWS, target="why")}, 422, "unknown_column"),
        ({"files": FILE, "data": {"spec": '{"target": "why"}'}}, 422, "unknown_column"),
        ({"files": FILE, "data": {"spec": "target=y"}}, 400, "malformed_json"),
        ({"files": FILE}, 422, "missing_spec"),
        ({"files": FILE, "data": {"spec": '{"target": "y", "data": []}'}}, 422, "invalid_spec"),
        ({"json": line_job()}, 422, "invalid_spec"),
        ({"json": line_job(data=[[1, 2]])}, 422, "invalid_spec"),
        ({"json": [line_job()]}, 422, "invalid_spec"),
        ({"json": line_job(dataset="no\0such")}, 404, "dataset_not_found"),
        (
            {"content": b'{"target": "y", "goal_error": NaN}', "headers": JSON},
            400,
            "malformed_json",
        ),
        ({"content": b"[" * 2000 + b"]" * 2000, "headers": JSON}, 422, "max_json_depth"),
        ({"data": {"target": "y"}}, 415, "unsupported_media_type"),
    ],
)
def test_a_refused_job_is_a_problem_and_leaves_no_dataset(
    client, dataset, request_parts, status, code
):
    before = newest_dataset(client)
    assert problem(client.post("/v1/jobs", **request_parts), status) == code
    assert newest_dataset(client) == before


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v2/jobs", 404, "not_found"),
        ("PUT", "/v1/jobs", 405, "method_not_allowed"),
        ("GET", "/v1/jobs?limit=0", 422, "invalid_parameter"),
        ("GET", "/v1/jobs?state=done", 422, "invalid_parameter"),
        ("POST", "/v1/jobs/%00/cancel", 404, "job_not_found"),
        ("GET", "/v1/jobs/{id}/artifacts/rows.parquet", 404, "artifact_not_found"),
        ("GET", "/v1/jobs/{id}/artifacts/model.keras", 404, "artifact_not_found"),
        ("GET", "/v1/jobs/{id}/artifacts/transforms.json?candidate=c9", 404, "candidate_not_found"),
        ("GET", "/v1/jobs/{id}/artifacts/model.onnx?candidate=c1", 422, "invalid_parameter"),
    ],
)
def test_a_wrong_path_or_parameter_is_a_problem(client, job, method, path, status, code):
    assert problem(client.request(method, path.format(**job)), status) == code


def test_a_wrong_method_is_told_the_right_ones(client):
    assert client.put("/v1/jobs").headers["allow"] == "GET, POST"


def test_each_fitted_candidate_has_its_own_transforms(client, job):
    def terms(candidate):
        steps = client.artifact(job, "transforms.json", candidate=candidate).json()["steps"]
        return len(steps[-1]["mean"])

    # x and z, then also x², xz and z².
    assert [terms(each["id"]) for each in job["result"]["candidates"]] == [2, 5]


def test_the_polling_example_saves_the_transforms(client, job, tmp_path):
    (tmp_path / "table.csv").write_bytes(TABLE)
    (tmp_path / "spec.json").write_text(SPEC)
    script = Path(__file__).parents[2] / "examples" / "poll_job.py"
    options = ["--spec=spec.json", f"--url={client.base_url}"]
    subprocess.run([sys.executable, script, "table.csv", "y", *options], cwd=tmp_path, check=True)
    saved = (tmp_path / "transforms.json").read_bytes()
    assert saved == client.artifact(job, "transforms.json").content
