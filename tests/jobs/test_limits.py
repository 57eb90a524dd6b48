"""What `auto` and the advice suggest, the same service accepts."""

import numpy as np
import pandas as pd
import pytest

from tests.serving import serving

LIMITS = {"max_terms": 12, "max_network_parameters": 100, "max_candidates": 3}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limited") / "data"
    with serving(folder, workers=1, warm_up="boosting", **LIMITS) as client:
        x = np.random.default_rng(0).normal(size=(600, 4))
        table = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] * x[:, 1] + x[:, 2] ** 2 + x[:, 3])
        yield client, client.upload(table)


def assert_accepted(client, spec):
    answer = client.post("/v1/jobs", json=spec)
    assert answer.status_code == 202, answer.text
    client.delete(f"/v1/jobs/{answer.json()['id']}")


def test_advice_that_would_pass_a_limit_is_not_given(limited):
    client, dataset = limited
    job = client.succeed(dataset, target="y", candidates=[{"family": "polynomial"}])
    actions = {each["action"]: each for each in job["result"]["diagnosis"]["actions"]}
    # Degree 2 of 4 columns has 14 terms.
    assert actions["polynomial_features"]["spec"] is None
    assert "limits" in actions["polynomial_features"]["evidence"]


def test_every_candidate_of_auto_can_be_submitted(limited):
    client, dataset = limited
    job = client.succeed(dataset, target="y", time_limit=3)
    specs = {each["spec"]["family"]: each["spec"] for each in job["result"]["candidates"]}
    assert "boosting" in specs and "network" not in specs
    for each in job["result"]["candidates"]:
        assert_accepted(client, job["spec"] | {"candidates": [each["spec"]]})
    for action in job["result"]["diagnosis"]["actions"]:
        if action["spec"]:
            assert_accepted(client, action["spec"])
