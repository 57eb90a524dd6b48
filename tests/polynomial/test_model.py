from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from engine.context import never_cancelled
from engine.data.dense_inputs import DenseInputs
from engine.families import FAMILIES
from engine.families.polynomial import fitting as polynomial
from tests.polynomial.reference import classes_of, grid, mixed_table, scored
from tests.training_data import make_data, make_table, run_exported

SPECS = [
    *grid([1, 2, 4], [1]),
    *grid([2], [0.1], knots=3),
    *grid([1], [0.1], knots=2, standardize_first=False),
]


def everything(classes, seed=0, rows=300, **split):
    """Every kind of column, with categories between the numbers."""
    columns, y = mixed_table(rows, seed=seed, gaps=0.05, levels=[4 + seed, 2])
    columns = {name: columns[name] for name in ("c0", "x0", "c1", "x1", "x2")}
    columns |= {"when": 1.7e9 + np.arange(rows) * 7e3, "constant": np.full(rows, 0.3)}
    return make_data(columns, classes_of(y, classes) if classes else y, dates=["when"], **split)


def replayed(transforms, table, rows):
    """The scaled terms, from the published steps alone."""
    x = DenseInputs.load(transforms.columns).matrix(table, rows)
    for step in transforms.steps:
        if step.step == "scale":
            x = (x - step.mean) / step.scale
        elif step.step == "hinges":
            x = np.hstack([x, np.maximum(x[:, step.columns] - step.knots, 0)])
        else:
            x = np.column_stack([x[:, term].prod(axis=1) for term in step.powers])
    return x


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: f"{spec.degree}-{spec.knots}")
def test_onnx_and_the_published_transforms_give_the_models_predictions(spec, classes):
    data, rows = everything(classes), np.arange(300)
    table = everything(classes, seed=2).table
    table = replace(table, columns={**data.table.columns, "c0": table.columns["c0"]})
    model = polynomial.fit(spec, data, None, never_cancelled)
    predicted = model.predict(table, rows)
    for some in (rows, rows[:1]):
        exported = run_exported(model, table, some, classes)
        assert exported == pytest.approx(predicted[some], rel=1e-9, abs=1e-9)

    published = model.transforms()
    scores = replayed(published, table, rows) @ np.transpose(published.coefficients)
    scores += published.intercept
    if classes:
        scores = np.exp(np.column_stack([0 * scores, scores]) if classes == 2 else scores)
        scores /= scores.sum(axis=1, keepdims=True)
    assert scores == pytest.approx(predicted, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_model_of_categories_alone_exports(classes):
    data = everything(classes).using(grid([2], [1], features=["c0", "c1"])[0])
    model, rows = polynomial.fit(SPECS[1], data, None, never_cancelled), np.arange(50)
    expected = model.predict(data.table, rows)
    assert run_exported(model, data.table, rows, classes) == pytest.approx(expected)


def test_published_terms_are_standard_and_constant_ones_exactly_zero():
    data = everything(0)
    for published in polynomial.transforms(SPECS, data):
        x = replayed(published, data.table, data.final.train)
        varies = x.any(axis=0)
        assert not varies.all()
        assert x.mean(axis=0) == pytest.approx(0, abs=1e-9)
        assert x[:, varies].std(axis=0) == pytest.approx(1)


def test_powers_are_in_scikit_learns_order():
    x = np.random.default_rng(0).normal(size=(50, 3))
    (published,) = polynomial.transforms(grid([3], [0]), make_data(x, x[:, 0]))
    exponents = [np.bincount(term, minlength=3) for term in published.steps[1].powers]
    assert np.array_equal(exponents, PolynomialFeatures(3, include_bias=False).fit(x).powers_)


def test_transforms_are_shared_between_lambdas_and_equal_the_fitted_models():
    specs = grid([1, 3], [0, 1])
    published = polynomial.transforms(specs, everything(0))
    assert published[0] is published[1]
    assert published[1] is not published[2]
    own = polynomial.fit(specs[0], everything(0), None, never_cancelled).transforms()
    assert own.steps == published[0].steps


@pytest.mark.parametrize("classes", [0, 3])
def test_saved_weights_rebuild_the_model_that_was_scored(classes):
    data = replace(everything(classes), blending=True)
    for fit in scored(SPECS, data):
        model = polynomial.fit(SPECS[fit.index], data, fit.saved, never_cancelled)
        assert model.predict(data.table, fit.fold.cv) == pytest.approx(fit.cv_predictions)
        sample = model.predict(data.table, fit.fold.train_sample)
        assert sample == pytest.approx(fit.train_predictions)


@pytest.mark.parametrize(("classes", "tolerance"), [(0, 1e-8), (2, 1e-4)])
def test_a_candidate_scores_the_same_in_any_grid_and_on_every_run(classes, tolerance):
    specs = grid([1, 2], [0, 0.01, 0.01, 100])
    first, again = (scored(specs, everything(classes, folds=2)) for _ in range(2))
    data = everything(classes, folds=2)
    for fit, repeat in zip(first, again, strict=True):
        assert np.array_equal(fit.cv_predictions, repeat.cv_predictions)
        (alone,) = scored([specs[fit.index]], data, [data.folds[fit.fold.index]])
        assert alone.cv_predictions == pytest.approx(fit.cv_predictions, abs=tolerance)


def test_a_fold_used_again_on_another_table_is_fitted_afresh():
    x = np.random.default_rng(0).normal(size=(50, 2))
    data = make_data(x, x[:, 0])
    (before,) = polynomial.transforms(SPECS[:1], data)
    (after,) = polynomial.transforms(SPECS[:1], replace(data, table=make_table(x + 5)))
    assert after.steps[0].mean == pytest.approx(np.add(before.steps[0].mean, 5))


@pytest.mark.parametrize(("classes", "rows"), list(product([0, 2], [100, 50_000])))
def test_batches_cover_each_spec_and_fold_once(classes, rows):
    data = everything(classes, rows=rows, folds=5)
    batches = FAMILIES["polynomial"].batches(SPECS, data)
    covered = [pair for batch in batches for pair in product(batch.specs, batch.folds)]
    assert sorted(covered) == list(product(range(len(SPECS)), range(5)))
