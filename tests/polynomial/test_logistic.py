from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from engine.context import never_cancelled
from engine.data.training_data import Fold
from engine.families.polynomial import curvature, design
from engine.families.polynomial import fitting as polynomial
from tests.polynomial.reference import classes_of, classifier, grid, mixed_table, scored, terms
from tests.training_data import make_data


def log_loss(y, shares):
    return -np.log(shares[np.arange(len(y)), y].clip(min=np.finfo(float).eps)).mean()


ERRORS = {
    "log_loss": metrics.log_loss,
    "error_rate": lambda y, shares: metrics.zero_one_loss(y, shares.argmax(axis=1)),
    "balanced_error_rate": lambda y, shares: (
        1 - metrics.balanced_accuracy_score(y, shares.argmax(axis=1))
    ),
    "brier": metrics.brier_score_loss,
    "auc_error": lambda y, shares: 1 - metrics.roc_auc_score(y, shares, multi_class="ovr"),
}


def expected_shares(columns, data, spec, train):
    """At λ = 0 the reference is given independent directions, for the minimum-norm answer."""
    x = terms(columns, train, spec)
    if not spec.lambda_:
        _, values, directions = np.linalg.svd(x[train], full_matrices=False)
        kept = values > 1e-11 * values[0]
        x = x @ directions[kept].T / values[kept] * len(train) ** 0.5
    model = classifier(spec).fit(x[train], data.y[train])
    shares = np.zeros((len(x), data.classes))
    shares[:, model.classes_] = model.predict_proba(x)
    return shares


def assert_as_scikit_learn(columns, data, specs, folds=None):
    for fit in scored(specs, data, folds):
        train, cv, y = fit.fold.train, fit.fold.cv, data.y
        shares = expected_shares(columns, data, specs[fit.index], train)
        assert fit.train_error == pytest.approx(log_loss(y[train], shares[train]), rel=1e-4)
        on_cv = log_loss(y[cv], shares[cv])
        assert log_loss(y[cv], fit.cv_predictions) == pytest.approx(on_cv, rel=1e-4)
        assert np.abs(fit.cv_predictions - shares[cv]).max() < 1e-3


@pytest.mark.parametrize("classes", [2, 4])
def test_gaps_and_categories_that_differ_between_folds(classes):
    columns, signal = mixed_table(400, gaps=0.05, levels=[3])
    data = make_data(columns, classes_of(signal, classes), folds=3)
    assert_as_scikit_learn(columns, data, grid([1, 2], [1e-3, 1, 1e4]))


@pytest.mark.parametrize("classes", [2, 3])
def test_many_rows(classes):
    columns, signal = mixed_table(6_000, numbers=5)
    data = make_data(columns, classes_of(signal, classes))
    assert_as_scikit_learn(columns, data, grid([3], [0, 0.1, 1e3]))


def test_very_many_rows():
    columns, signal = mixed_table(125_000, numbers=2)
    data = make_data(columns, classes_of(signal, 2))
    assert_as_scikit_learn(columns, data, grid([2], [0, 1e6]))


@pytest.mark.parametrize("room", [curvature.MOST_CELLS, 0], ids=["hessians", "no room for any"])
def test_many_classes(room, monkeypatch):
    monkeypatch.setattr(curvature, "MOST_CELLS", room)
    random = np.random.default_rng(0)
    y = random.integers(15, size=1_500)
    x = random.normal(size=(15, 10))[y] + random.normal(size=(1_500, 10))
    columns = {f"x{index}": values for index, values in enumerate(x.T)}
    assert_as_scikit_learn(columns, make_data(columns, y), grid([1], [0.1, 10]))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_wide_category_on_many_rows(classes):
    columns, signal = mixed_table(60_000, numbers=2, levels=[35])
    data = make_data(columns, classes_of(signal, classes))
    assert_as_scikit_learn(columns, data, grid([1], [1]), [data.sampled(data.final, 5_000)])


@pytest.mark.parametrize("rows", [300, 12_000])
def test_a_rare_category_of_one_class_gets_its_true_weight(rows):
    columns, signal = mixed_table(rows, numbers=4)
    y = classes_of(signal, 2)
    data = make_data(columns, y)
    columns["kind"] = np.full(rows, "usual")
    train, cv = data.final.train, data.final.cv
    columns["kind"][[*train[y[train] == 0][:8], *cv[y[cv] == 1][:3]]] = "rare"
    assert_as_scikit_learn(columns, make_data(columns, y), grid([2], [1e-4, 0.01, 1]))


@pytest.mark.parametrize("classes", [2, 3])
def test_collinear_and_constant_columns_get_the_minimum_norm_answer(classes):
    columns, signal = mixed_table(500, numbers=2)
    data = make_data(columns, classes_of(signal, classes))
    columns |= {
        # Only the cv rows tell the minimum-norm weights from others that fit as well.
        "sum": 2 * columns["x0"] - columns["x1"] + np.isin(np.arange(500), data.final.cv) / 100,
        "constant": np.full(500, 7.0),
        "word": np.array(["a", "b", "c"])[np.arange(500) % 3],
    }
    assert_as_scikit_learn(columns, make_data(columns, data.y), grid([1, 2], [0, 0.1]))


def test_a_rank_tolerance_of_zero_still_cuts_what_is_only_rounding():
    columns, signal = mixed_table(200, gaps=0.05, levels=[3])
    data = make_data(columns | {"constant": np.zeros(200)}, classes_of(signal, 3))
    usual, finest = (scored(grid([2], [1], rank_tolerance=each), data) for each in (None, 0))
    assert finest[0].cv_predictions == pytest.approx(usual[0].cv_predictions, abs=1e-4)


def test_badly_conditioned_powers():
    random = np.random.default_rng(0)
    columns = {"year": random.uniform(1990, 2030, 2_000)}
    y = classes_of(2 * np.sin(columns["year"] / 4), 2, seed=1)
    specs = grid([4], [0], standardize_first=False)
    assert_as_scikit_learn(columns, make_data(columns, y), specs)


@pytest.mark.parametrize("classes", [2, 3])
def test_more_terms_than_rows(classes):
    columns, signal = mixed_table(80, numbers=12)
    data = make_data(columns, classes_of(signal, classes))
    assert_as_scikit_learn(columns, data, grid([2], [0.01, 1, 100]))


def test_knots_on_forward_chained_and_subsampled_folds():
    columns, signal = mixed_table(600, gaps=0.03)
    data, rows = make_data(columns, classes_of(signal, 2)), np.arange(600)
    folds = [
        Fold(0, rows[:200], rows[200:400]),
        data.sampled(Fold(1, rows[:400], rows[400:]), 150),
    ]
    assert_as_scikit_learn(columns, data, grid([1], [0.1, 10], knots=4), folds)


@pytest.mark.parametrize("metric", ERRORS)
def test_every_metrics_train_error(metric):
    columns, signal = mixed_table(200)
    data, specs = make_data(columns, classes_of(signal, 3), metric=metric), grid([2], [1])
    (fit,), train = scored(specs, data), data.final.train
    shares = expected_shares(columns, data, specs[0], train)[train]
    assert fit.train_error == pytest.approx(ERRORS[metric](data.y[train], shares), rel=1e-4)


@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_that_the_fold_lacks_gets_no_probability(classes):
    columns, signal = mixed_table(200)
    data = make_data(columns, classes_of(signal, classes))
    train = data.final.train
    fold = replace(data.final, train=train[data.y[train] != 1])
    data.y[fold.cv[0]] = -1
    specs = grid([1], [1])
    (fit,) = scored(specs, data, [fold])
    expected = expected_shares(columns, data, specs[0], fold.train)[fold.cv]
    assert fit.cv_predictions == pytest.approx(expected, abs=1e-5)
    assert not fit.cv_predictions[:, 1].any()


@pytest.mark.parametrize(
    ("rows", "numbers", "degree", "classes"),
    [(40, 1, 1, 2), (5_000, 8, 2, 2), (300, 3, 2, 4), (60, 12, 2, 3)],
)
def test_separable_classes_end_promptly_with_no_mistakes(rows, numbers, degree, classes):
    x = np.random.default_rng(0).normal(size=(rows, numbers))
    y = np.searchsorted(np.quantile(x[:, 0], np.arange(1, classes) / classes), x[:, 0])
    data, checks = make_data(x, y, metric="error_rate"), []
    specs = grid([degree], [0, 1])
    (alone,) = polynomial.score(specs[:1], data.folds, data, lambda: checks.append(1))
    assert alone.train_error == 0
    assert len(checks) < 500
    model = polynomial.fit(specs[0], data, alone.saved, never_cancelled)
    assert np.isfinite(model.transforms().coefficients).all()
    in_grid = next(fit for fit in scored(specs, data) if fit.index == 0)
    assert in_grid.cv_predictions == pytest.approx(alone.cv_predictions, abs=1e-9)


@pytest.mark.parametrize(("name", "degree"), [("ecoli", 2), ("mammography", 2)])
def test_heavy_tails_and_nearly_separable_classes_of_real_tables(name, degree, shared_data):
    table = pd.read_csv(shared_data / "real" / f"{name}.csv", header=None)
    _, y = np.unique(table.iloc[:, -1], return_inverse=True)
    columns = {
        str(at): table[at].to_numpy() for at in table.columns[:-1] if table[at].nunique() > 2
    }
    data = make_data(columns, y)
    assert_as_scikit_learn(columns, data, grid([degree], [0.01]))
    light, none = scored(grid([degree], [0.01, 0]), data)
    assert none.train_error < light.train_error


def test_a_light_penalty_settles_the_rare_categories_of_a_real_table(shared_data):
    table = pd.read_csv(shared_data / "real" / "adult.csv")
    _, y = np.unique(table.pop(table.columns[-1]), return_inverse=True)
    columns = {name: np.array(cells.tolist()) for name, cells in table.items()}
    assert_as_scikit_learn(columns, make_data(columns, y), grid([2], [1e-3]))


def test_a_huge_lambda_gives_the_class_shares():
    columns, signal = mixed_table(300)
    data = make_data(columns, (signal > 1).astype(int))
    (fit,) = scored(grid([2], [1e30]), data)
    assert fit.cv_predictions[:, 1] == pytest.approx(data.y[data.final.train].mean())


def test_rows_beyond_the_memory_allowance_are_streamed_to_the_same_answer(monkeypatch):
    columns, signal = mixed_table(20_000, numbers=9)
    data, specs = make_data(columns, classes_of(signal, 2)), grid([2], [1])
    (kept,) = scored(specs, data)
    monkeypatch.setattr(design, "MOST_KEPT_BYTES", 2**21)
    (streamed,) = scored(specs, data)
    assert streamed.cv_predictions == pytest.approx(kept.cv_predictions, abs=1e-5)
