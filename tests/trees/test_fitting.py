"""Stopping, limits, batches and whole jobs."""

from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
import onnx
import pytest
from lightgbm import LGBMRegressor

from engine.families import family_of
from engine.families.boosting.bins import STOPPING_SHARE
from engine.families.fits import Failure, Fit
from schemas.candidates import Boosting, Forest
from tests.inline import run_inline
from tests.training_data import make_data, run_exported
from tests.trees.fits import fitted, scored


def noisy(rows=600, columns=3):
    random = np.random.default_rng(0)
    matrix = random.integers(8, size=(rows, columns)).astype(float)
    return matrix, matrix[:, 0] + 2 * random.normal(size=rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("ordered", [False, True])
def test_early_stopping_keeps_the_best_iteration_on_rows_set_aside_from_training(ordered, weighted):
    matrix, y = noisy()
    data = replace(make_data(matrix, y), ordered=ordered)
    rest, aside = data.set_aside(data.final.train, STOPPING_SHARE, data.seed)
    weights = np.ones(len(y))
    if weighted:
        # Nearly all of their weight is on the row that is nearest the mean. The sum stays.
        weights[aside] = 1 / 64
        weights[aside[np.abs(y[aside] - y.mean()).argmin()]] += len(aside) * 63 / 64
    data = replace(data, weights=weights)
    spec = Boosting(iterations=100_000, learning_rate=0.2, min_leaf_rows=5, early_stopping=True)
    [fit] = scored([spec], data)

    estimator = LGBMRegressor(learning_rate=0.2, n_estimators=40, min_child_samples=5, n_jobs=1)
    estimator.fit(matrix[rest], y[rest])
    stages = [estimator.predict(matrix, num_iteration=count) for count in range(1, 41)]
    best = min(stages, key=lambda stage: weights[aside] @ (stage - y)[aside] ** 2)
    assert best is not stages[-1]
    np.testing.assert_allclose(fit.cv_predictions, best[data.final.cv], 1e-11)
    train = data.final.train
    squares = (best - y)[train] ** 2
    assert fit.train_error == pytest.approx(np.average(squares, weights=weights[train]) / 2)


def test_random_thresholds_give_each_tree_a_few_and_a_smoother_model():
    random = np.random.default_rng(0)
    x = random.uniform(size=2000)
    data = make_data({"x": x}, x + random.normal(0, 0.3, len(x)))
    plain, rows = Boosting(min_leaf_rows=2), data.final.cv
    models = [fitted(plain.replace(random_thresholds=count), data) for count in (0, 3)]
    rough, smooth = (np.mean((each.predict(data.table, rows) - x[rows]) ** 2) for each in models)
    assert smooth < rough / 3
    nodes = models[1].ensemble.nodes
    # A tree draws two copies of the column, and so has at most 6 thresholds and 13 nodes.
    assert models[1].ensemble.sizes.max() <= 13
    assert len(np.unique(nodes["number"][nodes["feature"] == 0])) > 12


class Stop(BaseException):
    pass


@pytest.mark.parametrize(
    ("spec", "columns"),
    [(Boosting(iterations=10**6), 3), (Forest(trees=10**6), 3), (Forest(trees=10**6), 500)],
)
def test_cancelling_stops_a_fit_of_any_length(spec, columns):
    data, kind = make_data(*noisy(columns=columns)), family_of(spec).fitter()

    def stopping():
        checks = count()

        def check_cancelled():
            if next(checks) > 2 * columns + 5:
                raise Stop

        return check_cancelled

    with pytest.raises(Stop):
        list(kind.score([spec], data.folds, data, stopping()))
    with pytest.raises(Stop):
        kind.fit(spec, data, None, stopping())


@pytest.mark.parametrize(
    "specs",
    [[Boosting(iterations=n) for n in (1, 500, 900)], [Forest(trees=n) for n in (1, 500, 900)]],
)
def test_only_the_stages_past_the_leaf_limit_fail(specs, monkeypatch):
    monkeypatch.setattr(family_of(specs[0]).fitter(), "MAX_LEAVES", 500)
    fits = scored(specs, make_data(*noisy()))
    assert [type(fit) for fit in fits] == [Fit, Failure, Failure]
    assert "too large to store" in fits[1].reason


@pytest.mark.parametrize("y", [[2.5], [2.5, 2.5, 2.5], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize("spec", [Boosting(iterations=2, early_stopping=True), Forest(trees=2)])
def test_a_few_rows_give_a_finite_model_that_exports(spec, y):
    data = make_data({"x": np.arange(len(y)), "kind": ["a"] * len(y)}, y, cv=0)
    model, rows = fitted(spec, data), data.final.train
    predicted = model.predict(data.table, rows)
    np.testing.assert_allclose(predicted.sum(axis=1) if data.classes else predicted / 2.5, 1)
    exported = run_exported(model, data.table, rows, data.classes)
    np.testing.assert_allclose(exported, predicted, 1e-10, 1e-14)


@pytest.mark.parametrize(
    "spec",
    [
        Boosting(iterations=2, max_leaves=4).replace(lambda_=1.0),
        Forest(trees=20, extra_random=True),
        Forest(trees=5, min_leaf_rows=30),
    ],
)
def test_a_hundred_classes_one_with_a_single_row_export_exactly(spec):
    random = np.random.default_rng(0)
    y = np.append(random.integers(99, size=1500), 99)
    data = make_data(random.normal(size=(len(y), 2)) + y[:, None] / 20, y, cv=0)
    model = fitted(spec, data)
    for rows in np.arange(len(y)), np.array([7]):
        exported = run_exported(model, data.table, rows, 100)
        np.testing.assert_allclose(exported, model.predict(data.table, rows), 1e-10, 1e-14)


def test_batches_cover_each_spec_on_each_fold_once_and_keep_stages_together():
    data = make_data(*noisy(), folds=3)
    grids = {
        "boosting": [Boosting(iterations=n, max_leaves=k) for n in (5, 900) for k in (2, 9, 20)],
        "forest": [Forest(trees=n, min_leaf_rows=k) for n in (5, 900) for k in (2, 9, 20)],
    }
    for specs in grids.values():
        batches = family_of(specs[0]).batches(specs, data)
        pairs = Counter((i, fold) for each in batches for i in each.specs for fold in each.folds)
        assert pairs == Counter((i, fold) for i in range(6) for fold in range(3))
        assert all((i + 3) % 6 in each.specs for each in batches for i in each.specs)


@pytest.mark.parametrize(
    "candidate", [{"family": "boosting", "iterations": 5}, {"family": "forest", "trees": 5}]
)
def test_a_jobs_model_passes_the_onnx_checker(candidate):
    matrix, y = noisy()
    columns = {"x": matrix[:, 0], "kind": matrix[:, 1].astype(str), "y": np.digitize(y, [2, 5])}
    outcome = run_inline(columns, target="y", candidates=[candidate], diagnose=False)
    assert outcome.result.selected.test_error < outcome.result.baseline.cv_error
    onnx.checker.check_model(outcome.files["model.onnx"], full_check=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_learning_rate_that_diverges_loses_and_spoils_nothing_else():
    matrix, y = noisy()
    grid = {"family": "boosting", "learning_rate": [1e30, 0.1], "iterations": 20}
    outcome = run_inline({"x": matrix[:, 0], "y": y}, target="y", candidates=[grid], diagnose=False)
    assert outcome.result.selected.id == "c2"
    assert outcome.result.selected.cv_error < outcome.result.baseline.cv_error
