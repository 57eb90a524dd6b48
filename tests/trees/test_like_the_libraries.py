"""Boosting gives LightGBM's own results, and forests scikit-learn's."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from sklearn import ensemble

from engine.families.boosting import booster
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data
from tests.trees.fits import fitted, scored


def numbers(classes, weighted=False, rows=1360):
    """Continuous, lumpy, few-valued and constant columns, and blanks that mean something."""
    random = np.random.default_rng(classes)
    matrix = random.normal(size=(rows, 6))
    y = matrix[:, 0] * matrix[:, 1] + matrix[:, 2] + random.normal(size=rows)
    matrix[:, 1], matrix[:, 2], matrix[:, 3] = matrix[:, 1].round(1), matrix[:, 2].round(2), 7
    matrix[y > 2, 4] = np.nan
    matrix[random.random(rows) < 0.1, 1] = np.nan
    data = make_data(matrix, y.argsort().argsort() * classes // rows if classes else y * 1e3)
    if weighted:
        # Their mean is 1, since at another scale rounding may break ties in another way.
        weights = np.ones(rows)
        weights[data.final.train] = np.resize([0.25, 0.5, 1.25, 2], len(data.final.train))
        data = replace(data, weights=weights)
    # Some missing values are first met in the cv rows, and those act as the training mean.
    data.table.columns["x0"][data.final.cv[:20]] = np.nan
    train = data.final.train
    matrix[data.final.cv[:20], 0] = np.average(matrix[train, 0], weights=data.weights[train])
    return matrix, data


def assert_same(fit, estimator, matrix, data):
    fold = fit.fold
    weights = data.weights[fold.train] if np.ptp(data.weights) else None
    estimator.fit(matrix[fold.train], data.y[fold.train], sample_weight=weights)
    predict = estimator.predict_proba if data.classes else estimator.predict
    np.testing.assert_allclose(fit.cv_predictions, predict(matrix[fold.cv]), 1e-11, 1e-12)
    train_error = data.error(fold.train, predict(matrix[fold.train]))
    assert fit.train_error == pytest.approx(train_error, 1e-11)


def public_booster(spec, data):
    return (lightgbm.LGBMClassifier if data.classes else lightgbm.LGBMRegressor)(
        learning_rate=spec.learning_rate,
        n_estimators=spec.iterations,
        num_leaves=spec.max_leaves,
        min_child_samples=spec.min_leaf_rows,
        reg_lambda=spec.lambda_,
        colsample_bytree=spec.tree_features,
        feature_fraction_bynode=spec.max_features,
        random_state=data.seed_for(spec.replace(iterations=1), data.final),
        # These change which columns a seed draws.
        enable_bundle=spec.tree_features == 1,
        feature_pre_filter=spec.tree_features == 1,
        n_jobs=1,
        verbosity=-1,
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "spec",
    [
        Boosting(iterations=15),
        Boosting(iterations=5, max_leaves=2, learning_rate=1),
        Boosting(iterations=4, max_leaves=150, min_leaf_rows=2).replace(lambda_=3.0),
        Boosting(iterations=5, tree_features=0.7, max_features=0.5),
    ],
)
def test_boosting_equals_lightgbm(spec, classes, weighted):
    matrix, data = numbers(classes, weighted)
    [fit] = scored([spec], data)
    estimator = public_booster(spec, data)
    assert_same(fit, estimator, matrix, data)
    trees = estimator.booster_.dump_model()["tree_info"]
    assert fit.parameters == sum(tree["num_leaves"] for tree in trees)


def test_boosting_gives_the_same_trees_with_no_room_to_keep_histograms(monkeypatch):
    monkeypatch.setattr(booster, "HISTOGRAM_BYTES", 5000)
    matrix, data = numbers(0)
    spec = Boosting(iterations=5)
    assert_same(*scored([spec], data), public_booster(spec, data), matrix, data)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_boosting_predicts_a_long_table_as_lightgbm_does(classes, monkeypatch):
    # So that the model is read in several pieces.
    monkeypatch.setattr(booster, "_LEAVES_READ_AT_ONCE", 100)
    matrix, data = numbers(classes)
    spec, train, rows = Boosting(iterations=10), data.final.train, np.arange(9000) % len(matrix)
    estimator = public_booster(spec, data).fit(matrix[train], data.y[train])
    expected = (estimator.predict_proba if classes else estimator.predict)(matrix[rows])
    np.testing.assert_allclose(fitted(spec, data).predict(data.table, rows), expected, 1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "spec",
    [
        Forest(trees=5),
        Forest(trees=5, extra_random=True),
        Forest(trees=5, max_features=0.5, min_leaf_rows=4, max_rows=500),
    ],
)
def test_forest_equals_random_forest_and_extra_trees(spec, classes, weighted):
    matrix, data = numbers(classes, weighted)
    [fit] = scored([spec], data)
    kind = "ExtraTrees" if spec.extra_random else "RandomForest"
    estimator = getattr(ensemble, kind + ("Classifier" if classes else "Regressor"))(
        spec.trees,
        min_samples_leaf=spec.min_leaf_rows,
        max_samples=spec.max_rows if spec.max_rows < len(matrix) else None,
        random_state=data.seed_for(spec.replace(trees=1), data.final),
        **{"max_features": spec.max_features} if spec.max_features else {},
    )
    assert_same(fit, estimator, matrix, data)
    assert fit.parameters == sum(tree.get_n_leaves() for tree in estimator.estimators_)
