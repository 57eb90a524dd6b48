import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.tables import mixed_table


def rows_of(client, job, name):
    answer = client.artifact(job, name)
    assert answer.headers["content-type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(answer.text)))


def test_split_and_predictions_have_a_line_for_each_row_and_give_the_test_error(client):
    table = mixed_table(200, seed=11)
    table.loc[7, "y"] = np.nan
    candidates = [{"family": "polynomial"}]
    job = client.succeed(table, target="y", candidates=candidates, split={"folds": 4})
    split, predictions = (rows_of(client, job, f"{name}.csv") for name in ("split", "predictions"))

    assert [row["row"] for row in split] == [str(number) for number in range(200)]
    assert split[7] == {"row": "7", "part": "unused", "fold": ""}
    assert predictions[7] == {"row": "7", "part": "unused", "actual": "", "predicted": ""}
    assert {row["fold"] for row in split if row["part"] == "train"} == {"0", "1", "2", "3"}
    assert {row["fold"] for row in split if row["part"] == "test"} == {""}
    test = [row for row in predictions if row["part"] == "test"]
    assert [float(row["actual"]) for row in test] == [table["y"][int(row["row"])] for row in test]
    error = np.mean([(float(row["actual"]) - float(row["predicted"])) ** 2 / 2 for row in test])
    assert error == pytest.approx(job["result"]["selected"]["test_error"], 1e-12)


def test_labels_cannot_run_as_formulas_and_sealed_test_rows_are_blank(client):
    x = np.random.default_rng(0).normal(size=60)
    table = pd.DataFrame({"x": x, "y": np.where(x > 0, "=1+1", "-2")})
    candidates = [{"family": "polynomial", "lambda": 1}]
    job = client.succeed(table, target="y", candidates=candidates, score_test=False, diagnose=False)
    rows = rows_of(client, job, "predictions.csv")
    for name in ("actual", "predicted"):
        assert {row[name] for row in rows if row["part"] == "test"} == {""}
        assert {row[name] for row in rows if row["part"] != "test"} == {"'=1+1", "-2"}


def test_the_leaderboard_is_the_candidates_best_first_with_specs_to_resubmit(client):
    grid = {"family": "polynomial", "degree": [1, 2], "lambda": [0, 50]}
    job = client.succeed(mixed_table(200, seed=12), target="y", candidates=[grid], diagnose=False)
    rows, result = rows_of(client, job, "leaderboard.csv"), job["result"]
    ranked = sorted(result["candidates"], key=lambda each: each["cv_error"])

    assert [row["rank"] for row in rows] == ["1", "2", "3", "4"]
    assert [row["selected"] for row in rows] == ["true", "false", "false", "false"]
    assert {row["id"] for row in rows if row["tied"] == "true"} == set(result["tied"])
    for row, candidate in zip(rows, ranked, strict=True):
        assert (row["id"], json.loads(row["spec"])) == (candidate["id"], candidate["spec"])
        assert float(row["cv_error"]) == candidate["cv_error"]
        assert int(row["parameters"]) == candidate["parameters"]
