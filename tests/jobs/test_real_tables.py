import json

import pytest

from tests.tables import csv_artifact

GRID = [{"family": "polynomial", "degree": [1, 2], "lambda": [0.1, 10]}]


@pytest.mark.parametrize(
    ("name", "candidates", "metric", "worst"),
    [
        # Bounds that a linear model is widely reported to reach on each table.
        ("california_housing", GRID, "rmse", 72_000),
        ("concrete", GRID, "rmse", 10.5),
        ("insurance", GRID, "rmse", 6_200),
        ("titanic", GRID, "error_rate", 0.25),
        ("letter", [{"family": "polynomial", "lambda": 1}], "error_rate", 0.25),
    ],
)
def test_a_real_table_gets_a_sensible_winner(client, shared_data, name, candidates, metric, worst):
    target = json.loads((shared_data / "real/manifest.json").read_text())[f"{name}.csv"]["target"]
    table = shared_data / "real" / f"{name}.csv"
    result = client.succeed(table, target=target, metric=metric, candidates=candidates)["result"]
    assert result["selected"]["test_error"] < worst
    assert result["selected"]["cv_error"] < 0.7 * result["baseline"]["cv_error"]


def test_mammography_keeps_its_shares_despite_its_common_pattern(client, shared_data):
    table = shared_data / "real" / "mammography.csv"
    job = client.succeed(table, target="column_7", candidates=GRID[:1], diagnose=False)
    rows = csv_artifact(client, job, "predictions.csv")
    shares = rows.part.value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"train": 0.6, "cv": 0.2, "test": 0.2}, abs=0.005)
    positive = rows.actual != rows.actual.mode()[0]
    assert positive.groupby(rows.part).mean().tolist() == pytest.approx([0.023] * 3, abs=0.002)
