import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, mean_squared_error, root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit, train_test_split

from engine.context import never_cancelled
from engine.data.training_data import Fold
from engine.families.fits import Failure
from engine.families.polynomial import fitting as polynomial
from tests.jobs.test_lab import EXACT, TRUNCATED
from tests.polynomial.reference import grid, mixed_table, regression, scored, terms
from tests.training_data import make_data

ERRORS = {
    "half_mse": lambda y, predicted: mean_squared_error(y, predicted) / 2,
    "mse": mean_squared_error,
    "rmse": root_mean_squared_error,
    "mae": mean_absolute_error,
}


def assert_as_scikit_learn(columns, data, specs, folds=None, checked=None):
    """`checked` names the folds to compare, where the reference is slow."""
    matrices, y, error = {}, data.y, ERRORS[data.metric.name]
    for fit in scored(specs, data, folds):
        spec, train, cv = specs[fit.index], fit.fold.train, fit.fold.cv
        if checked and fit.fold.index not in checked:
            continue
        key = fit.fold, spec.replace(lambda_=0.0).key
        if key not in matrices:
            matrices[key] = terms(columns, train, spec)
        x = matrices[key]
        expected = regression(spec).fit(x[train], y[train]).predict(x)
        assert fit.cv_predictions == pytest.approx(expected[cv], rel=1e-8, abs=1e-8 * y.std())
        assert error(y[cv], fit.cv_predictions) == pytest.approx(error(y[cv], expected[cv]), 1e-8)
        on_train = error(y[train], expected[train])
        assert fit.train_error == pytest.approx(on_train, rel=1e-8, abs=1e-18)
        assert fit.parameters == x.shape[1] + 1


@pytest.mark.parametrize("metric", ERRORS)
def test_every_metric_matches_scikit_learn(metric):
    columns, y = mixed_table(150, gaps=0.05, levels=[3])
    data = make_data(columns, y + 1e4, folds=3, metric=metric)
    assert_as_scikit_learn(columns, data, grid([1, 3], [0, 10]))


@pytest.mark.parametrize("standardize_first", [True, False])
def test_folds_that_share_one_pass_keep_their_own_fills_scales_and_categories(standardize_first):
    columns, y = mixed_table(12_000, numbers=4, gaps=0.02, levels=[4, 3])
    # Two folds get an indicator, and one does not.
    columns["patchy"] = np.random.default_rng(1).normal(size=12_000)
    columns["patchy"][make_data(columns, y, folds=3).folds[0].cv[:20]] = np.nan
    if not standardize_first:
        columns = {name: columns[name] for name in ("patchy", "c0", "c1")}
    data = make_data(columns, y, folds=3)
    specs = grid([1, 3], [0, 100], standardize_first=standardize_first)
    assert_as_scikit_learn(columns, data, specs)


def test_many_powers_on_many_rows():
    columns, y = mixed_table(10_000, numbers=7, levels=[2])
    assert_as_scikit_learn(columns, make_data(columns, y, folds=3), grid([2, 3], [1]), checked=[1])


def test_the_refit_on_all_rows_is_the_same_after_scoring_as_without():
    columns, y = mixed_table(30_000, numbers=7, gaps=0.001, levels=[3])
    (spec,), rows = grid([3], [1]), np.arange(30_000)
    fresh, used = (make_data(columns, y, folds=3) for _ in range(2))
    scored(grid([1, 3], [1]), used)
    first, second = (
        polynomial.fit(spec, data, None, never_cancelled).predict(data.table, rows)
        for data in (fresh, used)
    )
    assert np.array_equal(first, second)
    x = terms(columns, rows, spec)
    assert np.abs(first - Ridge(1).fit(x, y).predict(x)).max() < 1e-8


def test_a_wide_category_on_many_rows():
    columns, y = mixed_table(40_000, numbers=2, gaps=0.01, levels=[50])
    assert_as_scikit_learn(columns, make_data(columns, y, folds=3), grid([2], [0, 1]), checked=[0])


@pytest.mark.parametrize("rows", [120, 9_000])
def test_collinear_and_constant_columns_get_the_minimum_norm_answer(rows):
    columns, y = mixed_table(rows, numbers=2, levels=[3])
    columns |= {
        "sum": 2 * columns["x0"] - columns["x1"],
        "constant": np.full(rows, 7.0),
        "flag": (y > np.quantile(y, 0.3)).astype(float),
        "twin": columns["c0"],
    }
    assert_as_scikit_learn(columns, make_data(columns, y, folds=3), grid([1, 2], [0, 1e-6, 1]))


def test_badly_conditioned_powers_keep_their_digits_across_folds():
    random = np.random.default_rng(3)
    columns = {"x": random.uniform(size=30_000), "z": random.uniform(size=30_000)}
    columns["z"] = columns["x"] + columns["z"] / 30
    y = np.sin(5 * columns["x"]) + random.normal(size=30_000) / 10
    data = make_data(columns, y, folds=3)
    assert_as_scikit_learn(columns, data, grid([1, 5], [1e-6]), checked=[2])
    # Without a penalty, x and z − x give the same polynomial. On x and z, the reference's own
    # rounding would use up most of the tolerance.
    apart = {"x": columns["x"], "z": columns["z"] - columns["x"]}
    assert_as_scikit_learn(apart, data, grid([1, 5], [0]), checked=[2])


@pytest.mark.parametrize(("rows", "numbers", "degrees"), [(40, 6, [1, 2, 3]), (400, 25, [1, 2])])
def test_more_terms_than_rows(rows, numbers, degrees):
    columns, y = mixed_table(rows, numbers)
    assert_as_scikit_learn(columns, make_data(columns, y), grid(degrees, [0, 0.1, 10]))


def test_more_terms_than_rows_with_repeated_rows():
    columns, y = mixed_table(40, numbers=8)
    columns = {name: values[np.arange(40) % 30] for name, values in columns.items()}
    assert_as_scikit_learn(columns, make_data(columns, y, folds=3), grid([2], [0, 1]))


def test_hundreds_of_terms():
    columns, y = mixed_table(900, numbers=21, levels=[3])
    assert_as_scikit_learn(columns, make_data(columns, y), grid([2], [0, 1]))


@pytest.mark.parametrize("trend", [0, 50])
def test_forward_chained_and_subsampled_folds(trend):
    columns, y = mixed_table(12_000, numbers=4, gaps=0.01, levels=[3])
    columns["x0"] = columns["x0"] + np.linspace(0, trend, 12_000) * np.nanstd(columns["x0"])
    data, specs = make_data(columns, y, folds=3), grid([3], [0.1])
    chained = [Fold(k, *parts) for k, parts in enumerate(TimeSeriesSplit(3).split(y))]
    assert_as_scikit_learn(columns, data, specs, chained)
    assert_as_scikit_learn(columns, data, specs, [data.sampled(f, 7_000) for f in data.folds])


def test_an_outlier_in_one_fold_costs_the_fold_without_it_no_digits():
    columns, y = mixed_table(12_000, numbers=4)
    data = make_data(columns, y, folds=3)
    columns["x0"][data.folds[2].cv[0]] = 1e7
    data = make_data(columns, y, folds=3)
    assert_as_scikit_learn(columns, data, grid([3], [1]), checked=[2])


def test_knots_are_the_training_quantiles_without_useless_ones():
    columns, y = mixed_table(300, numbers=2, gaps=0.05, levels=[3])
    columns |= {"mostly_zero": (y - 1).clip(min=0), "two_values": np.arange(300.0) % 2}
    specs = grid([1], [0, 1], knots=5) + grid([2], [1], knots=3) + grid([1], [1])
    assert_as_scikit_learn(columns, make_data(columns, y, folds=3), specs)


def test_categories_alone():
    columns, y = mixed_table(200, levels=[4, 3])
    columns = {name: columns[name] for name in ("c0", "c1")}
    assert_as_scikit_learn(columns, make_data(columns, y, folds=2), grid([1, 2], [0, 1]))


def test_folds_with_dates_score_the_same_together_as_alone():
    columns, y = mixed_table(12_000, gaps=0.02)
    columns["when"] = 1.7e9 + np.random.default_rng(0).uniform(0, 4e6, 12_000)
    data = make_data(columns, y + np.sin(columns["when"] / 13_751), folds=3, dates=["when"])
    specs = grid([3], [1])
    for fit in scored(specs, data):
        (alone,) = scored(specs, data, [fit.fold])
        assert fit.cv_predictions == pytest.approx(alone.cv_predictions, abs=1e-9)


@pytest.mark.parametrize("rows", [4, 40])
def test_terms_that_are_all_constant_give_the_mean(rows):
    y = np.arange(float(rows))
    data = make_data(np.ones((rows, 3)), y)
    (fit,) = scored(grid([2], [0]), data)
    assert fit.cv_predictions == pytest.approx(y[data.final.train].mean())


def test_powers_that_overflow_fail_alone():
    columns, y = mixed_table(50, numbers=1)
    data = make_data({"x": columns["x0"] + 1e9}, y)
    low, high = sorted(
        scored(grid([1, 40], [0], standardize_first=False), data), key=lambda fit: fit.index
    )
    assert low.train_error < y.var() / 2
    assert isinstance(high, Failure)
    assert "Lower `degree`" in high.reason


def test_a_quartic_in_calendar_years_is_fitted_whole():
    years = np.arange(1990.0, 2030)
    y = ((years - 2010) / 10) ** 4
    for fit in scored(grid([4], [0]), make_data({"year": years}, y)):
        assert fit.cv_predictions == pytest.approx(y[fit.fold.cv], abs=1e-10)


NIST = {"Norris": 1, "Pontius": 2, "Filip": 10, "Longley": 1} | {
    f"Wampler{number}": 5 for number in range(1, 6)
}


@pytest.mark.parametrize("name", NIST)
def test_nist_residuals_match_the_certified_ones(name, shared_data):
    path = shared_data / "real" / "nist" / f"{name}.dat"
    certified = float(re.search(r"Residual +\d+ +(\S+)", path.read_text())[1])
    y, *x = np.loadtxt(path, skiprows=60).T
    data = make_data(np.transpose(x), y, cv=0, metric="mse")
    expected = pytest.approx(certified, rel=1e-9, abs=0 if certified else 1e-28 * (y @ y))
    specs = grid(range(1, NIST[name] + 1), [0])
    assert scored(specs, data)[-1].train_error * len(y) == expected
    model = polynomial.fit(specs[-1], data, None, never_cancelled)
    assert np.square(model.predict(data.table, data.final.train) - y).sum() == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, EXACT), ({"standardize_first": False, "rank_tolerance": 1e-6}, TRUNCATED)],
)
def test_the_labs_errors_at_each_degree(options, expected, shared_data):
    x, y = np.loadtxt(shared_data / "lab" / "data_w3_ex1.csv", delimiter=",").T
    train, held = train_test_split(np.arange(50), test_size=0.4, random_state=1)
    cv, _ = train_test_split(held, test_size=0.5, random_state=1)
    fold = Fold(0, np.sort(train), np.sort(cv))
    data = replace(make_data({"x": x}, y), folds=[fold], final=fold)
    fits = scored(grid(range(1, 11), [0], **options), data)
    errors = [(fit.train_error, data.error(fold.cv, fit.cv_predictions)) for fit in fits]
    assert np.array(errors) == pytest.approx(np.array(expected), rel=1e-6)
