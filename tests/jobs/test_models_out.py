"""Every way to use a winner gives the errors that the job reported."""

import re
import runpy
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_squared_error

from tests.tables import CLASSES, FAMILIES, SINGLES, csv_artifact, mixed_table

ROOT = Path(__file__).parents[2]
run_onnx = runpy.run_path(str(ROOT / "examples" / "run_onnx.py"))["predict"]


def fit(client, table, candidate, **spec):
    """The job, and its test rows."""
    metric = "mse" if table.y.dtype.kind == "f" else "log_loss"
    job = client.succeed(
        table, target="y", metric=metric, candidates=[candidate], diagnose=False, **spec
    )
    return job, table[csv_artifact(client, job, "split.csv").part == "test"]


def error_of(test, predicted):
    return (mean_squared_error if np.ndim(predicted) == 1 else log_loss)(test.y, predicted)


@pytest.mark.parametrize("split", [{}, {"folds": 3}], ids=["cv", "folds"])
@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("family", FAMILIES)
def test_predict_and_plain_onnxruntime_give_the_reported_test_error(client, family, task, split):
    table = mixed_table(classes=CLASSES[task])
    job, test = fit(client, table, FAMILIES[family], split=split)
    reported = pytest.approx(job["result"]["selected"]["test_error"], rel=1e-9)

    rows = test[["day", "town", "depth", "floor size"]].to_csv(index=False)
    answer = client.post(f"/v1/jobs/{job['id']}/predict", files={"file": ("new.csv", rows)}).json()
    served = answer["predictions"]
    if CLASSES[task]:
        served = pd.DataFrame(answer["probabilities"]).sort_index(axis=1).to_numpy()
    assert error_of(test, served) == reported

    model = client.artifact(job, "model.onnx").content
    onnx.checker.check_model(model)
    outputs = run_onnx(model, test.astype("str").fillna(""))
    assert error_of(test, outputs[-1]) == reported

    stored = csv_artifact(client, job, "predictions.csv")
    everywhere = run_onnx(model, table.astype("str").fillna(""))[0]
    assert stored.predicted.tolist() == pytest.approx(everywhere.tolist(), abs=1e-9)
    stored = stored.loc[test.index]
    assert stored.actual.tolist() == test.y.tolist()
    assert stored.predicted.tolist() == pytest.approx(answer["predictions"], abs=1e-9)
    assert outputs[0].tolist() == pytest.approx(answer["predictions"], abs=1e-9)


@pytest.mark.parametrize("task", CLASSES)
def test_the_manuals_numpy_recipe_gives_a_polynomials_predictions(client, task):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)[1], recipe)
    table = mixed_table(classes=CLASSES[task])
    table.loc[::97, "town"] = "North"
    candidate, decision = FAMILIES["polynomial"], None
    if task == "regression":
        table["y"] = (table.y - 1).clip(lower=0)
        candidate = candidate | {"non_negative": True}
    elif task == "binary":
        decision = {"positive": "low", "min_recall": 0.98}
    job, test = fit(client, table, candidate, decision=decision)
    seconds = (test.day - pd.Timestamp(0)).dt.total_seconds()
    typed = test.assign(town=test.town.fillna(""), day=seconds)
    transforms = client.artifact(job, "transforms.json").json()
    predicted = recipe["predict"](transforms, typed)
    assert error_of(test, predicted) == pytest.approx(job["result"]["selected"]["test_error"])
    if CLASSES[task]:
        stored = csv_artifact(client, job, "predictions.csv").predicted[test.index]
        assert recipe["decide"](transforms, predicted).tolist() == stored.tolist()


@pytest.mark.parametrize("hour", [0, 3, 6])
def test_readings_twice_a_day_export_as_they_were_scored(client, hour):
    """Where both times have one sine or one cosine, the rest of it is rounding."""
    later = pd.to_timedelta(np.resize([hour, 12 - hour if hour < 6 else 18], 400), "h")
    table = mixed_table().assign(day=lambda table: table.day + later)
    job, test = fit(client, table, {"family": "polynomial"})
    outputs = run_onnx(client.artifact(job, "model.onnx").content, test.astype("str").fillna(""))
    reported = job["result"]["selected"]["test_error"]
    assert error_of(test, outputs[-1]) == pytest.approx(reported, rel=1e-9)


def test_a_column_may_have_an_outputs_name(client):
    table = mixed_table(classes=2).rename(columns={"town": "label", "depth": "probabilities"})
    job, test = fit(client, table, FAMILIES["polynomial"])
    outputs = run_onnx(client.artifact(job, "model.onnx").content, test.astype("str").fillna(""))
    assert error_of(test, outputs[-1]) == pytest.approx(job["result"]["selected"]["test_error"])


@pytest.mark.parametrize(
    "labels", [[0, 1], [-1.0, 1.0], ["007", "010"], [False, True], ["NA", "b"]]
)
def test_labels_come_back_as_they_were_written(client, labels):
    rows = [{"x": n % 2 + (n % 7) / 20, "y": labels[n % 2]} for n in range(60)]
    spec = {"data": rows, "target": "y", "candidates": [{"family": "polynomial"}]}
    job = client.finish(client.post("/v1/jobs", json=spec).json())
    answer = client.post(f"/v1/jobs/{job['id']}/predict", json={"data": rows[:2]}).json()
    assert list(map(repr, answer["predictions"])) == list(map(repr, labels))


@pytest.mark.parametrize("split", [{}, {"folds": 3}], ids=["cv", "folds"])
def test_a_losers_transforms_are_those_that_it_has_as_a_winner(client, split):
    table = client.upload(mixed_table())
    spec = {"target": "y", "split": split, "diagnose": False}
    losers = [each | {"features": ["depth", "town"]} for each in SINGLES.values()]
    job = client.succeed(table, **spec, candidates=[*losers, SINGLES["polynomial"]])
    assert job["result"]["selected"]["id"] == "c5"
    for number, loser in enumerate(losers, 1):
        alone = client.succeed(table, **spec, candidates=[loser])
        theirs = client.artifact(job, "transforms.json", candidate=f"c{number}").json()
        own = client.artifact(alone, "transforms.json").json()
        assert (theirs["columns"], theirs["steps"]) == (own["columns"], own["steps"])
