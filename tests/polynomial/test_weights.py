import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from engine.context import never_cancelled
from engine.families.polynomial import fitting as polynomial
from tests.polynomial.reference import classes_of, classifier, grid, mixed_table, regression, scored
from tests.training_data import make_data


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("rows", "numbers", "levels", "options"),
    [
        (300, 3, 4, {"knots": 4}),
        (300, 3, 4, {"rank_tolerance": 1e-9}),
        (40, 10, 2, {}),
        (14_000, 2, 50, {}),
    ],
    ids=["knots", "QR", "more terms than rows", "sparse"],
)
def test_whole_weights_give_the_fit_of_repeated_rows(rows, numbers, levels, options, classes):
    columns, signal = mixed_table(rows, numbers, gaps=0.05)
    columns["kind"] = (np.arange(rows) % levels).astype(str)
    y = classes_of(signal, classes) if classes else signal
    weights = np.random.default_rng(1).integers(4, size=rows)
    copies = np.repeat(np.arange(rows), weights)
    weighted = make_data(columns, y, cv=0, weights=weights)
    repeated = make_data({name: cells[copies] for name, cells in columns.items()}, y[copies], cv=0)

    specs, errors, predictions = grid([2], [3], **options), [], []
    for data in (weighted, repeated):
        (fit,) = scored(specs, data)
        model = polynomial.fit(specs[0], data, fit.saved, never_cancelled)
        errors.append(fit.train_error)
        predictions.append(model.predict(weighted.table, np.arange(rows)))
    tolerance = 1e-4 if classes else 1e-8
    assert errors[0] == pytest.approx(errors[1], rel=tolerance)
    assert np.abs(predictions[0] - predictions[1]).max() < tolerance


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(("rows", "unit"), [(200, 1e-3), (9_000, 50)])
def test_weighted_folds_match_scikit_learn(rows, unit, classes):
    columns, signal = mixed_table(rows, numbers=7 if rows > 200 else 2)
    y = classes_of(signal, classes) if classes else signal
    weights = unit * np.random.default_rng(1).exponential(size=rows)
    weights[::10] = 0
    metric, tolerance = ("log_loss", 1e-3) if classes else ("mse", 1e-8)
    data = make_data(columns, y, folds=3, weights=weights, metric=metric)
    specs = grid([2], [0, 30 * unit])
    for fit in scored(specs, data):
        spec, train = specs[fit.index], fit.fold.train
        x, own = np.column_stack(list(columns.values())), weights[train]
        x = StandardScaler().fit(x[train], sample_weight=own).transform(x)
        x = PolynomialFeatures(2, include_bias=False).fit_transform(x)
        x = StandardScaler().fit(x[train], sample_weight=own).transform(x)
        model = (classifier if classes else regression)(spec).fit(x[train], y[train], own)
        expected = model.predict_proba(x) if classes else model.predict(x)
        assert np.abs(fit.cv_predictions - expected[fit.fold.cv]).max() < tolerance
        error = log_loss if classes else mean_squared_error
        on_train = error(y[train], expected[train], sample_weight=own)
        assert fit.train_error == pytest.approx(on_train, rel=tolerance)


def test_the_refit_that_the_last_fold_saves_is_the_fit_on_all_rows():
    columns, y = mixed_table(30_000, numbers=5, gaps=0.01, levels=[3])
    data = make_data(columns, y, folds=3, weights=np.random.default_rng(1).uniform(size=30_000))
    specs, rows = grid([1, 3], [1, 1e3]), np.arange(500)
    saving = [fit for fit in scored(specs, data) if fit.saved]
    assert [fit.fold for fit in saving] == [data.folds[-1]] * len(specs)
    for fit in saving:
        rebuilt, afresh = (
            polynomial.fit(specs[fit.index], data, saved, never_cancelled).predict(data.table, rows)
            for saved in (fit.saved, None)
        )
        assert rebuilt == pytest.approx(afresh, abs=1e-9)
