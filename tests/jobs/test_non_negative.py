"""A target without negative values gets no negative prediction from `auto`."""

import pytest

from tests.inline import rows_of, run_inline
from tests.jobs.test_models_out import run_onnx
from tests.tables import FAMILIES, csv_artifact, mixed_table


def amounts():
    """Half of them are zero."""
    return mixed_table().assign(y=lambda table: (table.y - table.y.median()).clip(lower=0))


def half_mse(rows):
    return ((rows.predicted - rows.actual) ** 2).mean() / 2


@pytest.mark.parametrize("family", ["polynomial", "network", "boosting"])
def test_the_bound_clips_the_same_fit_in_every_error_and_file(client, family):
    table = amounts()
    candidate = FAMILIES[family] | (
        {"iterations": 60, "early_stopping": False} if family == "boosting" else {}
    )
    plain, bounded = (
        client.succeed(table, target="y", candidates=[each], diagnose=False)
        for each in (candidate, candidate | {"non_negative": True})
    )
    assert "non_negative" not in plain["result"]["selected"]["spec"]
    assert "non_negative" not in client.artifact(plain, "transforms.json").json()
    assert client.artifact(bounded, "transforms.json").json()["non_negative"] is True

    rows = csv_artifact(client, plain, "predictions.csv")
    assert rows.predicted.min() < 0
    rows["predicted"] = rows.predicted.clip(lower=0)
    clipped = pytest.approx(rows.predicted.tolist(), abs=1e-9)
    assert csv_artifact(client, bounded, "predictions.csv").predicted.tolist() == clipped
    model = client.artifact(bounded, "model.onnx").content
    assert run_onnx(model, table.astype("str").fillna(""))[0].tolist() == clipped
    for part, own in rows.groupby("part"):
        assert bounded["result"]["selected"][f"{part}_error"] == pytest.approx(half_mse(own))


def test_bounded_and_plain_candidates_keep_their_own_errors_in_one_grid(client):
    line = {"family": "polynomial"}
    grid = [line | {"non_negative": [False, True]}]
    job = client.succeed(amounts(), target="y", candidates=grid, split={"folds": 3})
    plain, bounded = job["result"]["candidates"]
    alone = run_inline(amounts(), target="y", candidates=[line], split={"folds": 3})
    assert bounded["cv_error"] < plain["cv_error"] == pytest.approx(alone.result.selected.cv_error)
    assert "non_negative" not in client.artifact(job, "transforms.json", candidate="c1").json()


def test_auto_is_bounded_only_where_no_target_is_negative(client):
    job = client.succeed(amounts(), target="y", time_limit=2, diagnose=False)
    assert csv_artifact(client, job, "predictions.csv").predicted.min() >= 0
    loser = next(each for each in job["result"]["candidates"] if each["state"] == "fitted")
    assert client.artifact(job, "transforms.json", candidate=loser["id"]).json()["non_negative"]
    signed = run_inline(amounts().assign(y=lambda t: t.y - 0.5), target="y", time_limit=1)
    assert rows_of(signed).predicted.min() < 0
