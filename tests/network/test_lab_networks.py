"""The three networks of the Machine Learning Specialization's lab, over HTTP."""

import json

import pytest


@pytest.mark.parametrize(
    ("table", "example", "rows", "bound"),
    [
        ("data_w3_ex1.csv", "lab_networks_regression.json", (30, 10, 10), 113.32),
        ("data_w3_ex2.csv", "lab_networks_classification.json", (120, 40, 40), 0.175),
    ],
)
def test_the_winner_is_about_as_good_as_the_labs(
    client, shared_data, pytestconfig, table, example, rows, bound
):
    spec = json.loads((pytestconfig.rootpath / "examples" / "specs" / example).read_text())
    result = client.succeed(shared_data / "lab" / table, **spec)["result"]
    assert result["rows"] == dict(zip(("train", "cv", "test"), rows, strict=True))
    assert [candidate["state"] for candidate in result["candidates"]] == ["fitted"] * 3
    assert result["selected"]["cv_error"] <= bound
    assert "model.keras" in result["artifacts"]
