"""The model selection lab of the Machine Learning Specialization, over HTTP."""

import json
from pathlib import Path

import pytest

SPECS = Path(__file__).parents[2] / "examples" / "specs"

# Half MSE, train and cv, for degrees 1 to 10, from scikit-learn pipelines.
EXACT = [
    (406.193742, 551.778903),
    (49.111609, 87.698412),
    (47.616322, 81.150879),
    (47.146466, 79.431349),
    (47.142575, 79.586859),
    (41.383878, 98.742262),
    (39.249611, 99.323454),
    (38.981364, 99.048456),
    (37.971709, 109.589530),
    (37.036469, 121.850692),
]
TRUNCATED = [
    *EXACT[:5],
    (47.150081, 79.215423),
    (41.888590, 97.864140),
    (42.407524, 96.878221),
    (42.925750, 95.802357),
    (43.430838, 94.652506),
]


@pytest.fixture(scope="module")
def lab(client, shared_data):
    return client.upload(shared_data / "lab" / "data_w3_ex1.csv")


def test_a_straight_line_has_the_labs_scaler_and_weights(client, lab):
    job = client.succeed(lab, target="column_2", candidates=[{"family": "polynomial"}])
    assert job["result"]["rows"] == {"train": 30, "cv": 10, "test": 10}
    fitted = client.artifact(job, "transforms.json").json()
    scaler = fitted["steps"][0]
    figures = [*scaler["mean"], *scaler["scale"], *fitted["coefficients"], fitted["intercept"]]
    assert figures == pytest.approx([2504.06, 574.85, 136.36, 681.55], abs=0.005)


@pytest.mark.parametrize(
    ("spec", "errors", "degree", "test_error"),
    [
        ("lab_polynomials.json", EXACT, 4, 104.631682),
        ("lab_polynomials_truncated.json", TRUNCATED, 6, 101.495778),
    ],
)
def test_every_degree_has_the_reference_errors(client, lab, spec, errors, degree, test_error):
    job = client.succeed(lab, **json.loads((SPECS / spec).read_text()))
    result = job["result"]
    for candidate, expected in zip(result["candidates"], errors, strict=True):
        assert (candidate["train_error"], candidate["cv_error"]) == pytest.approx(expected, 1e-6)
        assert "test_error" not in candidate
    assert result["selected"]["spec"]["degree"] == degree
    assert result["selected"]["test_error"] == pytest.approx(test_error, 1e-6)
    assert job["progress"] == {"done": 11, "total": 11}

    other = client.artifact(job, "transforms.json", candidate="c2").json()
    assert [step["powers"] for step in other["steps"] if "powers" in step] == [[[0], [0, 0]]]
