import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from examples import run_onnx
from tests.inline import rows_of, run_inline
from tests.tables import SINGLES, mixed_table, notes_on

DERIVED = {"counts": True, "crossed_columns": 3, "paired_columns": 3}


def table_with_codes(classes=0, rows=500):
    random = np.random.default_rng(1)
    table = mixed_table(rows, classes).drop(columns="day")
    shop = random.integers(70, size=rows).astype(str)
    return table.assign(shop=shop, rooms=random.integers(4, size=rows).astype(float))


def run_graph(graph, table):
    session = onnxruntime.InferenceSession(graph)
    feed = {
        each.name: table[each.name].fillna("").to_numpy(object)
        if "string" in each.type
        else table[each.name].to_numpy(float)
        for each in session.get_inputs()
    }
    return session.run(None, feed)[0]


def cv_error(table, candidate):
    spec = {"target": "y", "candidates": [candidate], "diagnose": False, "metric": "mse"}
    return run_inline(table, **spec).result.selected.cv_error


def test_crossed_columns_find_what_only_the_combination_says():
    random = np.random.default_rng(0)
    a, b = random.integers(20, size=(2, 8000))
    table = {"a": a.astype(str), "b": b * 1.0, "y": random.normal(size=(20, 20))[a, b]}
    table["y"] += random.normal(0, 0.1, 8000)
    assert cv_error(table, {"family": "polynomial"}) > 0.8
    assert cv_error(table, {"family": "polynomial", "crossed_columns": 2}) < 0.15


def test_paired_columns_find_a_ratio_among_useless_columns():
    x = np.random.default_rng(0).uniform(1, 5, (2000, 8))
    table = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 2] / x[:, 6])
    assert cv_error(table, {"family": "polynomial", "paired_columns": 2}) < 1e-20


def test_crosses_of_noise_do_not_show_a_row_its_own_target():
    random = np.random.default_rng(0)
    table = {name: random.integers(30, size=3000).astype(str) for name in "abc"}
    candidate = {"family": "boosting", "iterations": 30, "crossed_columns": 3, "max_leaves": 4}
    assert cv_error(table | {"y": random.normal(size=3000)}, candidate) < 1.1


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("family", [*SINGLES, "blend"])
def test_plain_onnxruntime_gives_the_jobs_predictions(family, classes):
    members = [
        SINGLES[name] | DERIVED | {"degree": 1} if name == "polynomial" else SINGLES[name] | DERIVED
        for name in SINGLES
    ]
    blend = {"family": "blend", "members": members}
    candidate = next((each for each in members if each["family"] == family), blend)
    table = table_with_codes(classes)
    split = {"folds": 2} if classes else {}
    outcome = run_inline(table, target="y", candidates=[candidate], split=split, diagnose=False)
    expected, found = rows_of(outcome).predicted, run_graph(outcome.files["model.onnx"], table)
    assert list(found) == (list(expected) if classes else pytest.approx(list(expected), rel=1e-7))


def test_transforms_json_says_how_to_make_each_derived_column():
    table = table_with_codes()
    outcome = run_inline(
        table, target="y", candidates=[{"family": "polynomial", "lambda": 1} | DERIVED]
    )
    train = table[rows_of(outcome).part == "train"]
    derived = json.loads(outcome.files["transforms.json"])["derived"]
    levels = {
        each["column"]: each.get("strings") or each["numbers"]
        for each in derived
        if each["kind"] == "levels"
    }
    cross = next(each for each in derived if each.get("columns") == ["town", "rooms"])
    key = levels["town"].index("north") * (len(levels["rooms"]) + 1) + levels["rooms"].index(2)
    count, mean = (values[cross["keys"].index(key)] for values in cross["values"])
    own = train.y[(train.town == "north") & (train.rooms == 2)]
    assert count == len(own)
    shrunk = (own - train.y.mean()).sum() / (len(own) + 10)
    assert mean == round(1e6 * shrunk / np.ptp(train.y))


def test_a_count_means_the_same_in_training_and_after_it():
    kind = np.repeat(["a", "b", "a", "b"], [300, 301, 50, 50])
    table = pd.DataFrame({"kind": kind, "side": ["train"] * 601 + ["test"] * 100})
    table["y"] = (kind == "a") + np.random.default_rng(0).normal(0, 0.1, len(kind))
    split = {"method": "column", "column": "side", "cv": 0}
    candidates = [{"family": "polynomial", "counts": True, "lambda": 0.1}]
    result = run_inline(table, target="y", split=split, candidates=candidates, metric="rmse").result
    assert result.selected.test_error == pytest.approx(0.1, rel=0.2)


def test_the_graph_takes_a_marker_in_text_for_a_blank(client):
    table = mixed_table()
    table = table.assign(note=notes_on(table.y))
    table.loc[::7, "note"] = "good, no comment"
    dataset = client.upload(table, missing={"note": ["good, no comment"]}, types={"note": "text"})
    job = client.succeed(dataset, target="y", features=["note"], candidates=[SINGLES["boosting"]])
    cells = pd.DataFrame({"note": ["good, no comment", ""]})
    [[marked, blank]] = run_onnx.predict(client.artifact(job, "model.onnx").content, cells)
    assert marked == blank
