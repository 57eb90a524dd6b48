import json
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from schemas.errors import ProblemError
from schemas.limits import Limits
from schemas.settings import Settings
from service.access import check_binding
from tests.api.samples import ENDLESS, KEYS, ROWS, TABLE, as_caller, line_job, problem


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.168.1.5", "localhost.example.com"])
def test_binding_beyond_loopback_needs_keys(host):
    with pytest.raises(ProblemError, match="MODELPICK_API_KEYS"):
        check_binding(host, Settings(api_keys={}))
    check_binding(host, Settings(api_keys="ann:secret"))


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "example.com"}, "foreign_host"),
        ({"Host": "127.0.0.1.example.com:8000"}, "foreign_host"),
        ({"Origin": "https://example.com"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_without_keys_a_web_page_is_refused(client, headers, code):
    assert problem(client.get("/v1/jobs", headers=headers), 403) == code


@pytest.mark.parametrize("host", ["localhost", "LocalHost:8000", "[::1]", "[::1]:80", "127.0.0.2"])
def test_without_keys_the_service_s_own_page_is_answered(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.get("/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize("sent", [b"", b"Bearer", b"Bearer \xff", b"Basic first-secret-4f1c"])
def test_with_keys_all_but_the_probes_and_the_docs_need_one(guarded, sent):
    headers = {"Authorization": sent, "Host": "models.example.com"}
    paths = guarded.get("/openapi.json", headers=headers).json()["paths"]
    for path, operations in paths.items():
        for method in operations:
            answer = guarded.request(method, path, headers=headers)
            if path in ("/healthz", "/readyz"):
                assert answer.status_code == 200
            else:
                assert problem(answer, 401) == "unauthorized"
                assert answer.headers["www-authenticate"] == "Bearer"


def test_someone_else_s_id_is_a_404(guarded):
    job, bob = guarded.succeed(TABLE, **line_job()), as_caller("bob")
    ids = {"job_id": job["id"], "dataset_id": job["spec"]["dataset"], "name": "model.onnx"}
    for path, operations in guarded.get("/openapi.json").json()["paths"].items():
        for method in operations if "{" in path else ():
            answer = guarded.request(method, path.format(**ids), json={"data": ROWS}, headers=bob)
            assert problem(answer, 404).endswith("_not_found")
    assert problem(guarded.post("/v1/jobs", json=job["spec"], headers=bob), 404)
    for listing, own in (("/v1/jobs", "job_id"), ("/v1/datasets", "dataset_id")):
        assert ids[own] in guarded.get(listing).text
        assert ids[own] not in guarded.get(listing, headers=bob).text


def test_each_key_has_its_own_allowance_of_unfinished_jobs(guarded):
    spec, key = line_job(data=ROWS, candidates=[ENDLESS]), {"Idempotency-Key": "one"}
    first = guarded.post("/v1/jobs", json=spec, headers=key).json()
    refused = guarded.post("/v1/jobs", json=spec, headers={"Idempotency-Key": "two"})
    repeated = guarded.post("/v1/jobs", json=spec, headers=key).json()
    other = guarded.post("/v1/jobs", json=spec, headers=key | as_caller("bob")).json()
    guarded.delete(f"/v1/jobs/{other['id']}", headers=as_caller("bob"))
    guarded.delete(f"/v1/jobs/{first['id']}")
    assert problem(refused, 429) == "max_unfinished_jobs"
    assert int(refused.headers["retry-after"]) > 0
    assert first["id"] == repeated["id"] != other["id"]
    assert guarded.get("/v1/datasets").json()["items"][0]["id"] == first["spec"]["dataset"]


def test_json_past_its_limit_is_refused_with_or_without_a_length(guarded):
    raw, kind = json.dumps(line_job(data=ROWS * 20)).encode(), {"Content-Type": "application/json"}
    for content in (raw, iter([raw[:15_000], raw[15_000:]])):
        answer = guarded.post("/v1/jobs", content=content, headers=kind)
        assert problem(answer, 413) == "max_json_bytes"
        assert "MODELPICK_MAX_JSON_BYTES" in answer.json()["detail"]
    answer = guarded.post("/v1/jobs", json=line_job(data=ROWS, exclude=["x"] * 1000))
    assert problem(answer, 413) == "max_spec_bytes"


def test_the_docs_state_every_limit_with_its_default():
    page = (Path(__file__).parents[2] / "docs" / "access.md").read_text()
    for name, value in Limits():
        assert f"| `MODELPICK_{name.upper()}` | {value:,.0f}" in page


def test_the_log_is_json_with_the_job_s_id_and_no_key(guarded, guarded_folder):
    job = guarded.succeed(TABLE, **line_job())
    text = (guarded_folder / "data.log").read_text()
    lines = [json.loads(line) for line in text.splitlines() if job["id"] in line]
    assert any(line["message"] == "job accepted" and line["job_id"] == job["id"] for line in lines)
    assert not any(secret in text for secret in KEYS.values())


def test_metrics_count_a_job_s_outcome_wait_and_fits(guarded):
    def samples():
        families = text_string_to_metric_families(guarded.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    before = samples()
    guarded.succeed(TABLE, **line_job())
    gained = {key: value - before.get(key, 0) for key, value in samples().items()}
    assert gained["modelpick_jobs_ended_total", "succeeded"] == 1
    assert gained["modelpick_queue_wait_seconds_count",] == 1
    assert gained["modelpick_fit_seconds_count", "polynomial"] == 2
    assert samples()["modelpick_queue_depth", "waiting"] == 0
