from typing import get_args

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from engine.evaluation.figures import usual_figures
from engine.evaluation.metrics import METRICS
from schemas.spec import ClassificationMetric, RegressionMetric
from tests import errors
from tests.errors import error_interval


def sure_of(classes, count=2):
    return np.eye(count)[classes]


@pytest.mark.parametrize(("mistakes", "rows"), [(0, 40), (7, 40), (1, 1), (300, 2000)])
def test_an_error_rate_gets_wilsons_interval(mistakes, rows):
    y = (np.arange(rows) < mistakes).astype(int)
    expected = stats.binomtest(mistakes, rows).proportion_ci(method="wilson")
    found = error_interval("error_rate", y, sure_of(np.zeros(rows, int)), None, False)
    assert found == pytest.approx(tuple(expected), abs=1e-6)


def test_many_normal_residuals_get_the_chi_squared_interval():
    y = np.random.default_rng(0).normal(size=50_000)
    expected = y @ y / stats.chi2.ppf([0.975, 0.025], len(y))
    assert error_interval("mse", y, 0 * y, None, False) == pytest.approx(expected, rel=1e-3)
    assert error_interval("rmse", y, 0 * y, None, False) == pytest.approx(expected**0.5, rel=1e-3)


@pytest.mark.parametrize("metric", get_args(RegressionMetric) + get_args(ClassificationMetric))
def test_any_interval_is_finite_and_holds_its_estimate(metric):
    random = np.random.default_rng(0)
    for _ in range(150):
        rows, classes = random.choice([1, 2, 3, 10, 60]), random.integers(2, 5)
        if metric in get_args(RegressionMetric):
            y = random.standard_cauchy(rows) * random.choice([0, 1e-150, 1, 1e70])
            predicted = np.zeros(rows)
        else:
            y = random.integers(-1, classes, rows)
            predicted = random.dirichlet(np.full(classes, 0.3), rows)
            predicted = sure_of(y, classes) if random.random() < 0.3 else predicted
        groups = (
            random.integers(random.integers(1, 6), size=rows) if random.random() < 0.6 else None
        )
        interval = error_interval(metric, y, predicted, groups, random.random() < 0.5)
        if (error := errors.error(metric, y, predicted)) is None:
            assert interval is None
        else:
            assert 0 <= interval[0] <= error <= interval[1] < np.inf


@pytest.mark.parametrize("metric", get_args(ClassificationMetric))
def test_no_mistake_on_a_few_rows_does_not_prove_perfection(metric):
    y = np.array([0] * 18 + [1] * 2)
    assert error_interval(metric, y, sure_of(y), None, False)[1] > 0.1


def coverage(metric, truth, draw, groups, ordered):
    random = np.random.default_rng(0)
    intervals = [error_interval(metric, *draw(random), groups, ordered) for _ in range(400)]
    return np.mean([low <= truth <= high for low, high in intervals])


def test_groups_widen_the_interval_enough():
    groups = np.repeat(np.arange(15), 40)

    def residuals(random):
        return random.normal(size=15)[groups] + random.normal(size=600), np.zeros(600)

    def mistakes(random):
        wrong = random.random(600) < random.beta(1, 4, 15)[groups]
        return wrong.astype(int), sure_of(np.zeros(600, int))

    assert coverage("mse", 2, residuals, None, False) < 0.7
    assert 0.92 <= coverage("mse", 2, residuals, groups, False) <= 0.99
    assert 0.92 <= coverage("error_rate", 0.2, mistakes, groups, False) <= 0.99


def test_a_few_groups_with_skewed_errors_are_covered():
    groups = np.repeat(np.arange(7), 20)

    def residuals(random):
        scales = random.lognormal(sigma=0.75, size=7)
        return scales[groups] * random.normal(size=140), np.zeros(140)

    # The mean square of a log-normal scale is exp(2σ²).
    assert coverage("mse", np.exp(2 * 0.75**2), residuals, groups, False) >= 0.9


def test_stretches_of_time_widen_the_interval_enough():
    def smooth(random):
        return np.convolve(random.normal(size=2019), np.full(20, 20**-0.5), "valid"), np.zeros(2000)

    assert coverage("mse", 1, smooth, None, False) < 0.6
    assert 0.92 <= coverage("mse", 1, smooth, None, True) <= 0.99


def test_the_usual_figures_are_scikit_learns():
    random = np.random.default_rng(0)
    y, predicted = random.normal(size=(2, 50))
    figures = usual_figures(y, predicted, np.ones(len(y)), None)
    scores = sk.root_mean_squared_error, sk.mean_absolute_error, sk.r2_score
    assert [figures.rmse, figures.mae, figures.r2] == pytest.approx(
        [f(y, predicted) for f in scores]
    )

    y, predicted = random.integers(3, size=50), random.dirichlet([1, 1, 1], 50)
    figures = usual_figures(y, predicted, np.ones(len(y)), ["a", "b", "c"])
    assert figures.accuracy == sk.accuracy_score(y, predicted.argmax(axis=1))
    assert figures.auc == pytest.approx(sk.roc_auc_score(y, predicted, multi_class="ovr"))
    assert figures.confusion_matrix == sk.confusion_matrix(y, predicted.argmax(axis=1)).tolist()


def test_undefined_figures_are_null_and_an_unseen_class_is_a_mistake():
    assert usual_figures(np.full(3, 0.1), np.zeros(3), np.ones(3), None).r2 is None
    assert usual_figures(np.array([1, 1]), sure_of([1, 0]), np.ones(2), [0, 1]).auc is None
    figures = usual_figures(np.array([-1, 1]), sure_of([1, 1]), np.ones(2), [0, 1])
    assert (figures.accuracy, figures.confusion_matrix) == (0.5, [[0, 0], [0, 1]])


@pytest.mark.parametrize("metric", ["mse", "error_rate"])
def test_an_interval_on_unequal_weights_holds_the_true_error(metric):
    random, held = np.random.default_rng(4), []
    for _ in range(400):
        weights = random.lognormal(size=400)
        y, predicted, truth = random.normal(size=400), np.zeros(400), 1.0
        if metric == "error_rate":
            y, predicted, truth = (random.random(400) < 0.2) * 1, sure_of([0] * 400), 0.2
        low, high = METRICS[metric].interval(y, predicted, weights)
        held.append(low <= truth <= high)
    assert 0.92 <= np.mean(held) <= 0.985
