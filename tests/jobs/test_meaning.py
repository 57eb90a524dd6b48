"""What the cells mean, from the upload to `predict` and `model.onnx`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from schemas.labels import match_spellings, merge_labels
from tests.jobs.test_models_out import run_onnx

LINE = {"family": "polynomial"}
QUICK = {"candidates": [LINE], "diagnose": False}


def ask(client, job, rows):
    return client.post(f"/v1/jobs/{job['id']}/predict", json={"data": rows})


def predicted(client, job, rows):
    return ask(client, job, rows).raise_for_status().json()["predictions"]


def by_graph(client, job, rows):
    return run_onnx(client.artifact(job, "model.onnx").content, pd.DataFrame(rows).astype(str))[0]


def findings(job):
    return {finding["code"]: finding for finding in job["result"]["findings"]}


def refused(client, dataset, **spec):
    answer = client.post("/v1/jobs", json={"dataset": dataset["id"]} | QUICK | spec)
    assert answer.status_code == 422
    return answer.json()


def uniform(rows=200):
    return np.random.default_rng(0).uniform(0, 30, rows).round(2)


@pytest.mark.parametrize(
    "spellings", [["False", "True"], [0, 1], ["no", "Y", "N", "1", "0", "YES"]]
)
def test_yes_and_no_are_one_pair_whichever_was_trained_on(client, spellings):
    table = pd.DataFrame({"member": np.resize(spellings, 120), "y": np.resize([50.5, 150], 120)})
    job = client.succeed(table, target="y", task="regression", **QUICK)
    pairs = [(0, 1), (False, True), ("No", "YES"), ("n", "y"), ("F", "T"), ("0.0", "WAHR")]
    rows = [{"member": cell} for pair in pairs for cell in pair]
    assert predicted(client, job, rows) == pytest.approx([50.5, 150] * 6)
    assert by_graph(client, job, rows[:-2]) == pytest.approx([50.5, 150] * 5)


def test_a_last_dot_leaves_yes_and_no_as_they_are():
    assert match_spellings(["No.", "y."], ["Yes", "No"]) == [1, 0]


@pytest.mark.parametrize("known", [["M", "F"], [*"ACGTN"], [*"TFN"], [*"0123"], ["N", "NO", "S"]])
def test_letters_and_digits_with_another_meaning_are_no_answers(known):
    assert match_spellings(["false", "yes"], known) == [-1, -1]


@pytest.mark.parametrize(
    "groups",
    [
        [["Yes", "y", "TRUE", "1"], ["no", "N", "No."], ["unknown"]],
        [[">50K", ">50K.", "> 50k"], ["<=50K"]],
        [["not spam", "Not  Spam", "NotSpam"], ["OK", "ok"]],
        [["A"], ["a"], ["T"], ["Y"], ["F"], ["N"]],
        [["AABB"], ["AaBb"], ["aabb"]],
        [["1 2"], ["12"], ["1.2"]],
    ],
)
def test_labels_are_merged_only_if_they_are_plainly_one_word(groups):
    counts = {value: 9 - at for group in groups for at, value in enumerate(group)}
    assert merge_labels(counts) == {group[0]: sum(map(counts.get, group)) for group in groups}


def test_merged_labels_keep_their_commonest_spelling(client):
    x = uniform()
    high, low = (
        np.resize([word, word, word, word.upper(), f"{word}."], 200) for word in ("hot", "cold")
    )
    job = client.succeed(
        pd.DataFrame({"x": x, "y": np.where(x > 15, high, low)}), target="y", **QUICK
    )
    assert predicted(client, job, [{"x": 0}, {"x": 30}]) == ["cold", "hot"]
    assert job["result"]["selected"]["test_error"] < 0.1
    assert "'HOT' as 'hot'" in findings(job)["labels_merged"]["message"]


def test_a_marker_is_a_blank_in_predict_in_the_graph_and_in_the_recipe(client):
    x = uniform()
    table = pd.DataFrame({"x": np.where(np.arange(200) % 10, x, -9999), "y": 6 * x})
    job = client.succeed(table, target="y", **QUICK)
    assert findings(job)["missing_marker"]["columns"] == ["x"]
    blank = predicted(client, job, [{"x": None}])[0]
    assert 50 < blank < 130
    rows, expected = [{"x": -9999}, {"x": 10}], pytest.approx([blank, 60])
    assert predicted(client, job, rows) == expected
    assert by_graph(client, job, rows) == expected
    recipe, page = {}, (Path(__file__).parents[2] / "docs/models.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], recipe)
    transforms = client.artifact(job, "transforms.json").json()
    assert recipe["predict"](transforms, {"x": [-9999.0, 10]}) == expected


def test_a_marker_in_the_target_needs_the_field_missing(client):
    x, kind = uniform(), np.resize(["a", "?", "", "b"], 200)
    y = np.where(np.arange(200) % 9, 6 * x + 10 * (kind == "a") - 10 * (kind == "b"), -9999)
    table = pd.DataFrame({"x": x, "kind": kind, "y": y})
    problem = refused(client, client.upload(table), target="y")
    assert problem["code"] == "missing_marker"
    assert "`missing` set to [-9999]" in problem["detail"]
    job = client.succeed(client.upload(table, missing='[-9999, "?"]'), target="y", **QUICK)
    rows = [{"x": 10, "kind": "?"}, {"x": 10, "kind": "a"}]
    assert predicted(client, job, rows) == pytest.approx([60, 70])
    assert by_graph(client, job, rows) == pytest.approx([60, 70])
    client.succeed(client.upload(table, missing="[]"), target="y", **QUICK)


def test_new_rows_must_be_in_the_training_units(client):
    power, minutes = uniform(), np.arange(200) % 7 * 300
    table = pd.DataFrame({"power": [f"{each} hp" for each in power], "y": power + minutes})
    table = table.assign(cost=np.resize(["$1", "$2"], 200), took=pd.to_timedelta(minutes, "min"))
    job = client.succeed(table, target="y", **QUICK)
    row = {"power": "2 HP", "cost": 1, "took": "1h 30m"}
    rows = [row, row | {"power": 2, "took": "1:30"}, row | {"took": 5_400}]
    assert predicted(client, job, rows) == pytest.approx([92] * 3)
    for cell, unit in (({"power": "2 kW"}, "'hp'"), ({"cost": "€1"}, "'$'")):
        assert f"trained on {unit}" in ask(client, job, [row | cell]).json()["detail"]


@pytest.mark.parametrize("family", ["polynomial", "boosting", "forest"])
def test_a_time_of_day_comes_round(client, family):
    # No training row lies in the half hour after midnight.
    minutes = np.random.default_rng(0).integers(30, 1_440, 600)
    times = [f"{each // 60}:{each % 60:02}" for each in minutes]
    table = pd.DataFrame({"at": times, "y": np.cos(2 * np.pi * minutes / 1_440)})
    job = client.succeed(table, target="y", candidates=[{"family": family}], diagnose=False)
    rows = [{"at": at} for at in ("00:05", "06:00", "12:00", "23:55")]
    found = predicted(client, job, rows)
    assert found == pytest.approx([1, 0, -1, 1], abs=0.1)
    assert by_graph(client, job, rows) == pytest.approx(found)
    assert job["result"]["selected"]["test_error"] < 0.002
    assert ask(client, job, [{"at": 8}]).json()["code"] == "stray_value"


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([110, 220, 305, 410], "4 whole numbers"),
        (list(range(1, 27)), "26 whole numbers"),
        (["<1.0", "<1.0", *np.arange(1, 15, 0.5)], "'<1.0'"),
    ],
)
def test_a_target_that_could_be_either_needs_a_task(client, cells, words):
    dataset = client.upload(pd.DataFrame({"x": uniform(), "y": np.resize(cells, 200)}))
    problem = refused(client, dataset, target="y")
    assert problem["code"] == "ambiguous_task"
    assert words in problem["detail"]


def test_a_code_that_pandas_wrote_with_a_fraction_is_known(client):
    table = pd.DataFrame({"zip": [60615, 10001, 94110, None] * 30, "y": [5.5, 1, 9, 3] * 30})
    job = client.succeed(table, target="y", **QUICK)
    rows = [{"zip": "10001.0"}, {"zip": 94110}]
    assert predicted(client, job, rows) == pytest.approx([1, 9])
    assert by_graph(client, job, rows) == pytest.approx([1, 9])


def test_a_target_named_as_a_code_keeps_its_numbers_as_labels(client):
    x = uniform()
    table = pd.DataFrame({"x": x, "store_id": np.array([9, 10, 200])[(x // 10).astype(int)]})
    job = client.succeed(table, target="store_id", **QUICK)
    assert predicted(client, job, [{"x": 2}, {"x": 15}, {"x": 28}]) == [9, 10, 200]


def test_a_spec_names_a_column_in_any_case_where_only_one_fits(client):
    x = uniform()
    dataset = client.upload(
        pd.DataFrame({"Size": x, "ab": x**2, "AB": x**3, "Shop": x // 1, "Y": x})
    )
    spec = {"target": "y", "exclude": ["ab"], "split": {"method": "group", "column": "SHOP"}}
    job = client.succeed(dataset, candidates=[LINE | {"features": ["size"]}], **spec)
    resolved = job["spec"]
    assert (resolved["target"], resolved["split"]["column"]) == ("Y", "Shop")
    assert (resolved["exclude"], resolved["candidates"][0]["features"]) == (["ab"], ["Size"])
    assert refused(client, dataset, target="Ab")["code"] == "unknown_column"
