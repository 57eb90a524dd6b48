"""The families drive scikit-learn's private code. These hold them to its public estimators."""

import numpy as np
import pytest
from sklearn import ensemble

from engine.families.trees import growth
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data
from tests.trees.fits import fitted, scored


def numbers(classes, rows=1360):
    """Continuous, lumpy, few-valued and constant columns, and gaps that mean something."""
    random = np.random.default_rng(classes)
    matrix = random.normal(size=(rows, 6))
    y = matrix[:, 0] * matrix[:, 1] + matrix[:, 2] + random.normal(size=rows)
    matrix[:, 1], matrix[:, 2], matrix[:, 3] = matrix[:, 1].round(1), matrix[:, 2].round(2), 7
    matrix[y > 2, 4] = np.nan
    matrix[random.random(rows) < 0.1, 1] = np.nan
    data = make_data(matrix, y.argsort().argsort() * classes // rows if classes else y * 1e3)
    # Some missing values are first met in the cv rows, and those act as the training mean.
    data.table.columns["x0"][data.final.cv[:20]] = np.nan
    matrix[data.final.cv[:20], 0] = matrix[data.final.train, 0].mean()
    return matrix, data


def assert_same(fit, estimator, matrix, data):
    fold = fit.fold
    estimator.fit(matrix[fold.train], data.y[fold.train])
    predict = estimator.predict_proba if data.classes else estimator.predict
    np.testing.assert_allclose(fit.cv_predictions, predict(matrix[fold.cv]), 1e-11, 1e-12)
    train_error = data.error(fold.train, predict(matrix[fold.train]))
    assert fit.train_error == pytest.approx(train_error, 1e-11)


def public_booster(spec, classes):
    kind = "Classifier" if classes else "Regressor"
    return getattr(ensemble, f"HistGradientBoosting{kind}")(
        learning_rate=spec.learning_rate,
        max_iter=spec.iterations,
        max_leaf_nodes=spec.max_leaves,
        min_samples_leaf=spec.min_leaf_rows,
        l2_regularization=spec.lambda_,
        early_stopping=False,
    )


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "spec",
    [
        Boosting(iterations=15),
        Boosting(iterations=5, max_leaves=2, learning_rate=1),
        Boosting(iterations=4, max_leaves=150, min_leaf_rows=2).replace(lambda_=3.0),
        Boosting(iterations=5, random_thresholds=254),
    ],
)
def test_boosting_equals_hist_gradient_boosting(spec, classes):
    matrix, data = numbers(classes)
    [fit] = scored([spec], data)
    estimator = public_booster(spec, classes)
    assert_same(fit, estimator, matrix, data)
    trees = [tree for iteration in estimator._predictors for tree in iteration]
    assert fit.parameters == sum(tree.get_n_leaf_nodes() for tree in trees)


def test_boosting_gives_the_same_trees_with_no_room_to_keep_histograms(monkeypatch):
    monkeypatch.setattr(growth, "_HISTOGRAM_BINS", 5000)
    matrix, data = numbers(0)
    spec = Boosting(iterations=5)
    assert_same(*scored([spec], data), public_booster(spec, 0), matrix, data)


@pytest.mark.parametrize("classes", [0, 2])
def test_boosting_predicts_a_long_table_as_hist_gradient_boosting_does(classes):
    matrix, data = numbers(classes)
    spec, train, rows = Boosting(iterations=10), data.final.train, np.arange(9000) % len(matrix)
    estimator = public_booster(spec, classes).fit(matrix[train], data.y[train])
    expected = (estimator.predict_proba if classes else estimator.predict)(matrix[rows])
    np.testing.assert_allclose(fitted(spec, data).predict(data.table, rows), expected, 1e-11)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "spec",
    [
        Forest(trees=5),
        Forest(trees=5, extra_random=True),
        Forest(trees=5, max_features=0.5, min_leaf_rows=4, max_rows=500),
    ],
)
def test_forest_equals_random_forest_and_extra_trees(spec, classes):
    matrix, data = numbers(classes)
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
