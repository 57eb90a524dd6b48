"""A threshold is chosen out of fold, and everything that a job hands out keeps to it."""

import io
import json

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from tests.inline import rows_of, run_inline
from tests.jobs.test_models_out import run_onnx
from tests.tables import csv_artifact

LINE = [{"family": "polynomial", "lambda": 1}]
COSTS = {"false_positive": 1, "false_negative": 8}


def rare_table(rows=2000, rare="bad", seed=0):
    """About one row in ten has the `rare` label, and the others are "good"."""
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    is_rare = random.random(rows) < expit(a + 0.5 * b - 2.7)
    return pd.DataFrame({"a": a, "b": b, "y": np.where(is_rare, rare, "good")})


def inline(table, **spec):
    return run_inline(table, **{"target": "y", "candidates": LINE, "diagnose": False} | spec)


@pytest.mark.parametrize(
    ("rare", "spec"),
    [
        ("bad", {}),
        ("poor", {"split": {"folds": 3}, "metric": "balanced_error_rate"}),
        ("bad", {"decision": {"costs": COSTS}, "metric": "error_rate"}),
        ("poor", {"decision": {"positive": "good", "threshold": 0.8}}),
        ("bad", {"split": {"cv": 0}}),
        ("bad", {"candidates": [{"family": "blend", "members": [*LINE, {"family": "forest"}]}]}),
    ],
)
def test_predict_the_files_and_the_figures_keep_to_one_threshold(client, rare, spec):
    table = rare_table(rare=rare)
    job = client.succeed(table, **{"target": "y", "candidates": LINE, "diagnose": False} | spec)
    selected = job["result"]["selected"]
    decision = selected["decision"]
    positive, threshold = decision["positive"], decision["threshold"]
    assert positive == spec.get("decision", {}).get("positive", rare)

    rows = {"file": ("new.csv", table[["a", "b"]].to_csv(index=False))}
    answer = client.post(f"/v1/jobs/{job['id']}/predict", files=rows).json()
    labels, chances = np.array(answer["predictions"]), pd.DataFrame(answer["probabilities"])
    assert ((labels == positive) == (chances[positive] >= threshold)).all()
    assert (labels == rare).sum() > 3 * (chances[rare] >= 0.5).sum()

    model, stored = (
        client.artifact(job, "model.onnx").content,
        csv_artifact(client, job, "predictions.csv"),
    )
    assert run_onnx(model, table.astype("str"))[0].tolist() == labels.tolist()
    assert stored.predicted.tolist() == labels.tolist()
    card = json.loads(onnx.load(io.BytesIO(model)).metadata_props[0].value)
    transforms = client.artifact(job, "transforms.json").json()
    assert (
        card["decision"] == transforms["decision"] == {"positive": positive, "threshold": threshold}
    )

    test = stored[stored.part == "test"]
    pair = test.actual, test.predicted
    figures = selected["test_figures"]
    assert figures["confusion_matrix"] == metrics.confusion_matrix(*pair).tolist()
    actual, flagged = test.actual == positive, test.predicted == positive
    expected = {
        "accuracy": metrics.accuracy_score(*pair),
        "precision": metrics.precision_score(actual, flagged),
        "recall": metrics.recall_score(actual, flagged),
        "cost": None,
        "test_error": {
            "error_rate": 1 - metrics.accuracy_score(*pair),
            "balanced_error_rate": 1 - metrics.balanced_accuracy_score(*pair),
            "log_loss": metrics.log_loss(actual, chances[positive][test.index]),
        }[job["result"]["metric"]],
    }
    if "costs" in job["spec"]["decision"]:
        expected["cost"] = (flagged & ~actual).mean() + 8 * (actual & ~flagged).mean()
        assert decision["cost_interval"][0] < decision["cost"] < decision["cost_interval"][1]
    reported = selected | figures | decision
    assert {name: reported[name] for name in expected} == pytest.approx(expected)
    assert selected["test_interval"][0] < selected["test_error"] < selected["test_interval"][1]
    assert "class_never_predicted" not in [each["code"] for each in job["result"]["findings"]]

    page = client.artifact(job, "report.html").text
    assert page.index("Precision for") < page.index("Recall for") < page.index("<dt>Accuracy")
    again = client.succeed(table, **job["spec"] | {"dataset": None})
    assert again["spec"] | {"dataset": None} == job["spec"] | {"dataset": None}
    assert again["result"]["selected"] == selected


@pytest.mark.parametrize("rare", ["bad", "poor"])
def test_at_even_odds_a_tie_goes_to_the_second_label_whichever_is_rarer(client, rare):
    table, pair = rare_table(400, rare), [{"family": "forest", "trees": 2}]
    job = client.succeed(table, target="y", candidates=pair, decision={"threshold": 0.5})
    labels, chances = run_onnx(client.artifact(job, "model.onnx").content, table.astype("str"))
    assert (chances[:, 1] == 0.5).any()
    expected = np.array(sorted([rare, "good"]))[(chances[:, 1] >= 0.5).astype(int)].tolist()
    assert labels.tolist() == expected
    assert csv_artifact(client, job, "predictions.csv").predicted.tolist() == expected


@pytest.mark.parametrize("split", [{}, {"folds": 3}, {"cv": 0}])
def test_the_test_rows_have_no_say_in_the_threshold(split):
    table = rare_table().assign(part=np.resize(["train"] * 3 + ["test"], 2000))
    spec = {
        "split": split | {"method": "column", "column": "part"},
        "decision": {"positive": "bad", "maximize": "f1"},
    }
    changed = table.copy()
    changed.loc[table.part == "test", ["a", "y"]] = [5.0, "bad"]
    first, second = (inline(each, **spec).result.selected.decision for each in (table, changed))
    assert first.threshold == second.threshold
    assert first.recall != second.recall


def test_a_forest_that_knows_its_rows_by_heart_still_finds_its_share_of_new_ones():
    forest = [{"family": "forest", "trees": 30, "min_leaf_rows": 3}]
    spec = {"split": {"folds": 3, "test": 0.45}, "candidates": forest}
    outcome = inline(rare_table(6000), decision={"positive": "bad", "min_recall": 0.8}, **spec)
    # About 270 test rows are positive, and 330 chose the threshold.
    assert outcome.result.selected.decision.recall == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("split", [{}, {"folds": 4}])
def test_a_threshold_does_not_flatter_the_cv_error_of_noise(split):
    spec = {"metric": "balanced_error_rate", "split": split}
    spec["decision"] = {"positive": "bad", "maximize": "balanced_accuracy"}
    spec["candidates"] = [LINE[0] | {"features": [[f"x{index}"] for index in range(10)]}]
    errors = []
    for seed in range(6):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(500, 10))).add_prefix("x")
        result = inline(noise.assign(y=np.resize(["bad"] + ["good"] * 4, 500)), **spec).result
        errors += [each.cv_error for each in result.candidates]
        assert result.baseline.cv_error == 0.5
    assert np.mean(errors) > 0.485


def test_a_precision_out_of_reach_is_said_to_be():
    table = rare_table().assign(a=lambda table: table.a.round().clip(-1, 1), b=0.0)
    decision = {"positive": "bad", "min_precision": 0.9}
    outcome = inline(table, decision=decision)
    assert "decision_unmet" in [each.code for each in outcome.result.findings]
    assert ((rows_of(outcome).predicted == "bad") == (table.a == 1)).all()


def test_loans_are_flagged_by_default_and_balanced_by_a_threshold(client, shared_data):
    table = client.upload(shared_data / "pitfalls" / "loans.csv")
    job = client.succeed(table, target="Class", time_limit=5, diagnose=False)
    result, decision = job["result"], job["result"]["selected"]["decision"]
    assert (result["metric"], job["spec"]["decision"]) == (
        "log_loss",
        {"positive": "bad", "maximize": "f1"},
    )
    # One loan in 19 is bad.
    assert decision["recall"] > 0.2 and decision["precision"] > 2 / 19

    spec = {"metric": "balanced_error_rate", "time_limit": 5, "diagnose": False}
    result = client.succeed(table, target="Class", **spec)["result"]
    assert result["selected"]["cv_error"] == pytest.approx(0.33, abs=0.03)
    assert result["selected"]["test_error"] == pytest.approx(0.33, abs=0.05)
    codes = {each["code"] for each in result["findings"]}
    assert not codes & {"no_better_than_baseline", "class_never_predicted"}
