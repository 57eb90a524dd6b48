"""What both tree families promise, on a table with missing values, dates and categories."""

from dataclasses import replace

import numpy as np
import pytest

from engine.arrays import pack, unpack
from engine.families import family_of
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data, make_table, run_exported
from tests.trees.fits import fitted, scored

SPECS = [
    Boosting(iterations=6, max_leaves=7, min_leaf_rows=5, max_features=0.6).replace(lambda_=1),
    Boosting(iterations=6, max_leaves=7, learning_rate=0.9, early_stopping=True).replace(lambda_=1),
    Boosting(iterations=6, min_leaf_rows=30, tree_features=0.7, random_thresholds=3),
    Boosting(iterations=6, min_leaf_rows=30, tree_features=0.3),
    Boosting(iterations=2, min_leaf_rows=1000),
    Forest(trees=6),
    Forest(trees=6, extra_random=True, min_leaf_rows=4, max_rows=300),
    Forest(trees=2, min_leaf_rows=1000),
]


def messy_columns(rows, seed):
    random = np.random.default_rng(seed)
    return {
        "size": random.normal(size=rows),
        "patchy": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        "when": np.round(random.uniform(-1e8, 1e8, rows)),
        "colour": random.choice(["red", "green", "blue", ""], rows),
        "shop": random.integers(70, size=rows).astype(str),
        "unfilled": np.full(rows, np.nan),
    }


def messy_data(classes, rows=600, **options):
    columns = messy_columns(rows, 0)
    y = columns["size"] + np.isnan(columns["patchy"]) + (columns["colour"] == "red")
    y += np.random.default_rng(1).normal(size=rows) / 2
    if classes:
        y = y.argsort().argsort() * classes // rows
    return make_data(columns, y, dates=["when"], **options)


def strange_table():
    """Blanks where training had none, new categories and spellings, and values far out of range."""
    columns = messy_columns(200, 2)
    columns["size"][:20], columns["size"][20:24] = np.nan, [1e300, -1e300, 1e-300, 0]
    columns["when"][30:50] = np.nan
    columns["colour"][60:70], columns["colour"][70:80] = "pink", "RED"
    columns["unfilled"][::2] = 1
    return make_table(columns, ["when"])


@pytest.mark.parametrize("classes", [0, 2, 3, 26])
@pytest.mark.parametrize("spec", SPECS)
def test_the_scored_saved_refitted_and_exported_models_are_one_model(spec, classes):
    data = messy_data(classes)
    fold, strange = data.final, strange_table()
    [fit] = scored([spec], data)
    for model in fitted(spec, data), fitted(spec, data, unpack(pack(fit.saved))):
        np.testing.assert_allclose(model.predict(data.table, fold.cv), fit.cv_predictions, 1e-12)
        on_train = model.predict(data.table, fold.train)
        assert data.error(fold.train, on_train) == pytest.approx(fit.train_error, 1e-12)
    rows = np.arange(strange.rows)
    exported = run_exported(model, strange, rows, classes)
    np.testing.assert_allclose(exported, model.predict(strange, rows), 1e-10, 1e-14)
    assert model.transforms() == family_of(spec).fitter().transforms([spec], data)[0]


@pytest.mark.parametrize("spec", SPECS)
def test_a_stage_of_a_long_fit_equals_that_spec_alone(spec):
    data = messy_data(3, folds=2)
    length = "trees" if spec.family == "forest" else "iterations"
    specs = [spec.replace(**{length: each}) for each in (15, 2, 5, 2)]
    alone = [fit for each in specs for fit in scored([each], data)]
    for together, single in zip(scored(specs, data), alone, strict=True):
        np.testing.assert_array_equal(together.cv_predictions, single.cv_predictions)
        assert together.train_error == single.train_error
        assert together.parameters == single.parameters


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("spec", [SPECS[0], SPECS[1], SPECS[5]])
def test_classes_absent_from_training_get_zero_and_the_others_keep_their_places(spec, classes):
    x = np.arange(400) % classes
    data = make_data({"x": x}, 2 * x + 1)
    model = fitted(spec.replace(learning_rate=0.9) if spec.family == "boosting" else spec, data)
    rows = data.final.cv
    for shares in (
        model.predict(data.table, rows),
        run_exported(model, data.table, rows, 2 * classes),
    ):
        assert not shares[:, ::2].any()
        np.testing.assert_array_equal(shares.argmax(axis=1), data.y[rows])
        np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("spec", SPECS)
def test_cv_targets_shape_no_prediction(spec):
    data = messy_data(0)
    changed = data.y.copy()
    changed[data.final.cv] = 1e6
    [before], [after] = scored([spec], data), scored([spec], replace(data, y=changed))
    np.testing.assert_array_equal(before.cv_predictions, after.cv_predictions)
