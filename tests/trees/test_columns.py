"""How trees read numbers, dates and categories."""

import numpy as np
import pytest

from engine.data.encoders.datetime import DAY
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data, make_table, run_exported
from tests.trees.fits import fitted, scored

BOTH = [Boosting(iterations=30, learning_rate=0.3), Forest(trees=10, min_leaf_rows=5)]
SMOOTH = Boosting(iterations=80, learning_rate=0.3, random_thresholds=30)


def share_unexplained(spec, data):
    [fit] = scored([spec], data)
    y = data.y[fit.fold.cv]
    return np.mean((fit.cv_predictions - y) ** 2) / y.var()


@pytest.mark.parametrize("spec", [*BOTH, SMOOTH])
@pytest.mark.parametrize(
    ("x_unit", "x_offset", "y_unit", "y_offset"),
    [
        (1e-30, 0, 1e-60, 0),
        (1e-300, 0, 1.0, 0),
        (1e200, 0, 1e100, 0),
        (1, 1e13, 1, 1e11),
        (1, -1e13, 1, -1e11),
    ],
)
def test_no_unit_or_offset_hides_a_pattern(spec, x_unit, x_offset, y_unit, y_offset):
    x = np.arange(800) % 10
    data = make_data({"x": x * x_unit + x_offset}, x % 3 * y_unit + y_offset)
    assert share_unexplained(spec, data) < 1e-4
    model, rows = fitted(spec, data), data.final.cv
    np.testing.assert_allclose(
        run_exported(model, data.table, rows),
        model.predict(data.table, rows),
        1e-12,
        y_unit / 1e12,
    )


@pytest.mark.parametrize("spec", [*BOTH, SMOOTH])
def test_a_missing_value_is_told_from_the_value_that_would_fill_it(spec):
    x = np.tile([-1, 0, 1, np.nan], 100)
    assert share_unexplained(spec, make_data({"x": x}, np.isnan(x) * 1.0)) < 1e-4


# With random thresholds a few trees do not see the weekday, and learn a little from the date.
@pytest.mark.parametrize(("spec", "tolerance"), [(BOTH[0], 1e-3), (BOTH[1], 1e-3), (SMOOTH, 0.05)])
def test_a_weekly_pattern_carries_on_into_later_dates(spec, tolerance):
    days = np.arange(-300, 400)
    data = make_data({"day": days * DAY}, (days % 7 == 2) * 1.0, dates=["day"])
    later = np.arange(1000, 1014)
    table = make_table({"day": later * DAY}, ["day"])
    predicted = fitted(spec, data).predict(table, np.arange(14))
    np.testing.assert_allclose(predicted, later % 7 == 2, atol=tolerance)


@pytest.mark.parametrize("spec", BOTH)
def test_a_thousand_categories_are_all_learnt(spec):
    random = np.random.default_rng(0)
    shop = random.integers(1000, size=16_000)
    data = make_data({"shop": shop.astype(str)}, random.normal(size=1000)[shop])
    assert share_unexplained(spec, data) < 0.1


def test_many_categories_of_noise_are_not_mistaken_for_signal():
    random = np.random.default_rng(0)
    columns = {name: random.integers(400, size=4000).astype(str) for name in "abcdef"}
    data = make_data(columns, random.normal(size=4000))
    # Scored on their own rows' targets, these columns give about 1.2.
    assert share_unexplained(Boosting(iterations=30, max_leaves=7), data) < 1.05


def test_the_transforms_hold_each_categorys_shrunk_mean_over_the_training_rows():
    data = make_data({"kind": ["a"] * 30 + ["b"] * 10}, [4.0] * 30 + [0.0] * 10, cv=0)
    transforms = fitted(Boosting(iterations=1), data).transforms()
    assert transforms.columns[0].categories == ["a", "b"]
    # The mean is 3, and ten rows at the mean join each category. Any other value is at the mean.
    assert transforms.steps[0].scores == {"kind": [[30 * 1 / 40], [10 * -3 / 20], [0]]}


def test_the_transforms_as_described_give_the_matrix_that_a_forest_splits():
    random = np.random.default_rng(0)
    when, kind = random.uniform(-9 * DAY, 9 * DAY, 90), random.choice(["a", "b", "c"], 90)
    size = np.where(kind == "a", np.nan, random.normal(100, 1, 90))
    data = make_data({"when": when, "kind": kind, "size": size}, np.arange(90) % 3, dates=["when"])
    model = fitted(Forest(trees=1), data)
    transforms = model.transforms()
    (date, category, _), (inputs, scale) = transforms.columns, transforms.steps
    scores = [inputs.scores["kind"][category.categories.index(value)] for value in kind]
    matrix = np.column_stack([when, *(when % period for period in date.periods), scores, size])
    nodes, leaves = model.ensemble.nodes, []
    for row in ((matrix - scale.mean) / scale.scale).astype(np.float32):
        node = nodes[0]
        while node["feature"] >= 0:
            cell = row[node["feature"]]
            left = node["missing_left"] if np.isnan(cell) else cell <= node["number"]
            node = nodes[node["left" if left else "right"]]
        leaves.append(int(node["number"]))
    predicted = model.predict(data.table, np.arange(90)).argmax(axis=1)
    np.testing.assert_array_equal(model.shares.classes[leaves], predicted)
