import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from service.openapi import BODIES
from tests.api.samples import ROWS, TABLE, WAIT, line_job

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
OPERATIONS = [
    *("submit_job", "list_jobs", "get_job", "cancel_job", "delete_job", "get_artifact", "predict"),
    *("upload_dataset", "list_datasets", "get_dataset", "delete_dataset"),
    *("get_health", "get_readiness", "get_metrics"),
]


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def schema(client):
    """Without `webhook`, so that no generated URL is ever looked up or called."""
    document = client.get("/openapi.json").json()
    del document["components"]["schemas"]["Submission"]["properties"]["webhook"]
    return schemathesis.openapi.from_dict(document)


def test_operations_have_plain_ids_and_a_description(document):
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert sorted(each["operationId"] for each in operations) == sorted(OPERATIONS)
    assert all(each["description"] for each in operations)


@pytest.mark.parametrize("body", BODIES)
def test_no_other_schema_takes_a_request_body_s_name(document, body):
    described = document["components"]["schemas"][body.__name__]
    assert described["properties"].keys() == body.model_fields.keys()


def test_a_generated_client_reads_an_artifact_as_bytes(document):
    [download] = (each for path, each in document["paths"].items() if "/artifacts/" in path)
    first_type, *_ = download["get"]["responses"]["200"]["content"]
    assert first_type == "application/octet-stream"


def test_the_inline_example_runs_as_it_is(client, document):
    content = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    answer = client.post("/v1/jobs", json=content["examples"]["inline"]["value"], headers=WAIT)
    assert answer.json()["state"] == "succeeded"


def test_the_docs_page_loads_only_from_the_service(client):
    page = client.get("/docs").text
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(files) == 3 and "://" not in page
    assert all(client.get(f"/{path}").status_code == 200 for path in files)


@pytest.mark.parametrize("operation_id", OPERATIONS)
def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(client, schema, operation_id):
    job = client.succeed(TABLE, **line_job())
    real = {"job_id": job["id"], "dataset_id": job["spec"]["dataset"]}
    operation = schema.find_operation_by_id(operation_id)
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes(operation)])

    @settings(
        max_examples=60 if operation_id == "submit_job" else 12,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def check(case, aimed):
        """An aimed case names things that exist, so that it gets past the first look-up."""
        if "webhook" in repr(case.body):
            return
        if aimed:
            aim(case, real)
        answer = case.call(base_url=str(client.base_url), headers={"Prefer": "wait=0"})
        if answer.status_code == 202:
            client.delete(answer.headers["location"][0])
        case.validate_response(answer, checks=CHECKS)

    check()


def modes(operation):
    takes_input = operation.path.startswith("/v1")
    return list(GenerationMode) if takes_input else [GenerationMode.POSITIVE]


def aim(case, real):
    for name in real.keys() & (case.path_parameters or {}).keys():
        case.path_parameters[name] = real[name]
    if case.path == "/v1/jobs" and isinstance(case.body, dict):
        if case.media_type == "application/json":
            named = {"features": None, "exclude": [], "data": None, "target": "y"}
            case.body |= named | {"dataset": real["dataset_id"]}
        else:
            case.body["file"] = TABLE
    elif case.path.endswith("/predict") and case.media_type == "application/json":
        case.body = {"data": ROWS}
