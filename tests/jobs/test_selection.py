"""Who wins, and what becomes of candidates that fail or run out of time."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from tests.inline import rows_of, run_inline
from tests.tables import CLASSES, FAMILIES, SINGLES, mixed_table

LINE = {"family": "polynomial"}
DIVERGING = {"family": "network", "hidden": [8, 8], "learning_rate": 1e25, "epochs": 5}
X = np.random.default_rng(0).uniform(-2, 2, 300)
NOISE = np.random.default_rng(1).normal(size=300)


def run(columns, *candidates, **spec):
    return run_inline(columns, target="y", candidates=list(candidates), diagnose=False, **spec)


def test_equal_cv_errors_go_to_fewer_parameters():
    exact = run({"x": X, "y": 1 + X**2}, LINE | {"degree": [5, 3, 2, 4, 1]})
    assert exact.result.selected.spec.degree == 2
    apart = run({"x": X + np.sign(X), "y": (X > 0).astype(int)}, LINE | {"degree": [3, 1, 2]})
    assert [each.cv_error for each in apart.result.candidates] == [0, 0, 0]
    assert apart.result.selected.spec.degree == 1


def test_one_standard_error_takes_the_simplest_candidate_near_the_best():
    table, grid = {"x": X, "y": X**2 + 0.2 * X**3 + NOISE}, LINE | {"degree": [1, 2, 3]}
    lowest = run(table, grid, split={"folds": 5}).result
    simplest = run(table, grid, split={"folds": 5}, selection="one_standard_error").result
    assert (lowest.selected.spec.degree, simplest.selected.spec.degree) == (3, 2)


def test_the_baseline_is_the_training_mean():
    outcome = run({"x": X, "y": X + NOISE}, LINE, metric="mse")
    parts = rows_of(outcome).groupby("part").actual
    train, cv = parts.get_group("train"), parts.get_group("cv")
    assert outcome.result.baseline.train_error == pytest.approx(train.var(ddof=0))
    assert outcome.result.baseline.cv_error == pytest.approx(((cv - train.mean()) ** 2).mean())


def test_a_candidate_uses_only_its_own_features():
    table = {"x": X, "noise": NOISE, "y": 3 * X}
    result = run(table, LINE | {"features": [["noise"], ["x"]]}).result
    assert [each.parameters for each in result.candidates] == [2, 2]
    assert result.candidates[0].cv_error > 1
    assert result.selected.spec.features == ["x"]


def test_a_diverging_candidate_fails_alone(client):
    job = client.succeed(mixed_table(), target="y", candidates=[DIVERGING, LINE])
    failed, fitted = job["result"]["candidates"]
    assert (failed["state"], failed["cv_error"]) == ("failed", None)
    assert "diverged" in failed["reason"]
    assert job["result"]["selected"]["id"] == fitted["id"]


def test_when_every_candidate_fails_the_job_says_why(client):
    job = client.run(mixed_table(), target="y", candidates=[DIVERGING])
    assert (job["state"], job["error"]["code"]) == ("failed", "all_candidates_failed")
    assert "diverged" in job["error"]["detail"]


def test_at_the_time_limit_the_best_so_far_wins_and_the_rest_are_skipped(client):
    endless = {"family": "network", "epochs": 1_000_000}
    dataset = client.upload(mixed_table())
    job = client.succeed(dataset, target="y", candidates=[endless, LINE], time_limit=2)
    assert [each["state"] for each in job["result"]["candidates"]] == ["skipped", "fitted"]
    job = client.run(dataset, target="y", candidates=[endless], time_limit=0.5)
    assert (job["state"], job["error"]["code"]) == ("failed", "time_limit")


@pytest.mark.parametrize("split", [{"folds": 7}, {"method": "time", "folds": 4}])
def test_a_short_fit_does_not_wait_for_an_endless_one_that_shares_its_work(split):
    grid = {"family": "boosting", "iterations": [1_000_000, 5], "learning_rate": [0.1, 0.2]}
    result = run({"x": X, "y": X + NOISE}, grid, split=split, time_limit=0.6).result
    assert [each.state for each in result.candidates] == ["skipped", "fitted"] * 2


@pytest.mark.parametrize("split", [{}, {"folds": 4}, {"method": "time", "folds": 4}])
@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_and_absent_classes_do_not_misalign_probabilities(family, split):
    # Sorted labels put the rare classes between the common ones.
    y = np.where(X > 0, "d", "a").astype(object)
    y[[100, 101, 200]] = "b", "b", "c"
    outcome = run({"x": X + np.sign(X), "y": y}, FAMILIES[family], split=split)
    assert outcome.result.selected.cv_error < 0.1
    assert outcome.result.selected.test_error < 0.1
    assert "rare_class" in [finding.code for finding in outcome.result.findings]


def test_folds_without_an_auc_of_their_own_are_pooled():
    y = np.zeros(300, int)
    y[np.argsort(X)[[-1, -5, -40, -90]]] = 1
    outcome = run({"x": X, "y": y}, LINE | {"lambda": 1}, metric="auc_error", split={"folds": 8})
    rows = rows_of(outcome).part == "train"
    expected = 1 - roc_auc_score(y[rows], X[rows])
    assert outcome.result.selected.cv_error == pytest.approx(expected, abs=0.15)


def test_constant_and_empty_columns_and_rows_without_a_target_are_left_out():
    table = pd.DataFrame({"x": X, "same": 0.1, "none": np.nan, "y": X + NOISE})
    table.loc[:9, "y"] = np.nan
    outcome = run(table, LINE)
    assert {finding.code: finding.columns for finding in outcome.result.findings} == {
        "constant_column": ["same"],
        "empty_column": ["none"],
        "missing_target": ["y"],
    }
    assert (rows_of(outcome).part == "unused").tolist() == [True] * 10 + [False] * 290
    assert outcome.result.candidates[0].parameters == 2


def test_a_blend_of_different_strengths_wins_and_shows_its_weights():
    members = [LINE | {"features": ["x"]}, LINE | {"features": ["z"]}]
    blend = {"family": "blend", "members": members}
    table = {"x": X, "z": NOISE, "y": X / X.std() + NOISE}
    selected = run(table, *members, blend, split={"folds": 5}).result.selected
    assert selected.id == "c3"
    # Each member explains half of the variance.
    assert selected.weights == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize("task", CLASSES)
def test_a_blend_that_adds_nothing_does_not_win(task):
    members = [SINGLES["polynomial"], SINGLES["polynomial"] | {"lambda": 1e6}]
    blend = {"family": "blend", "members": members}
    assert run(mixed_table(classes=CLASSES[task]), blend, *members).result.selected.id == "c2"


def test_a_blends_cv_error_is_not_flattered_by_its_weights():
    """On noise, weights look better on the rows that set them than on any others."""
    noise = np.random.default_rng(2).normal(size=(60, 21))
    table = pd.DataFrame(noise[:, 1:]).add_prefix("x").assign(y=noise[:, 0])
    members = [LINE | {"features": [name], "degree": 3} for name in table.columns[:-1]]
    split = {"folds": 5, "test": 0}
    outcome = run(table, {"family": "blend", "members": members}, split=split, metric="mse")
    selected, folds = outcome.result.selected, PredefinedSplit(rows_of(outcome).fold)
    cubic = make_pipeline(PolynomialFeatures(3), LinearRegression())
    out_of_fold = [
        cross_val_predict(cubic, table[m["features"]], table.y, cv=folds) for m in members
    ]
    residuals = np.transpose(out_of_fold) - table.y.to_numpy()[:, None]
    honest = []
    for others, own in folds.split():
        # A heavy last row makes the weights sum to 1.
        system = np.vstack([residuals[others], np.full(20, 1e4)])
        weights, _ = nnls(system, np.append(np.zeros(len(others)), 1e4))
        honest.append(np.mean((residuals[own] @ weights) ** 2))
    assert selected.cv_error == pytest.approx(np.mean(honest), rel=0.02)
    assert np.mean((residuals @ selected.weights) ** 2) < 0.97 * np.mean(honest)
