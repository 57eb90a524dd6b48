import numpy as np
import pytest
from sklearn import metrics as reference

from engine.evaluation.decision import predicted_classes
from engine.evaluation.metrics import METRICS
from tests.errors import error

REGRESSION = {
    "half_mse": lambda y, p: reference.mean_squared_error(y, p) / 2,
    "mse": reference.mean_squared_error,
    "rmse": reference.root_mean_squared_error,
    "mae": reference.mean_absolute_error,
}
CLASSIFICATION = {
    "error_rate": lambda y, p: 1 - reference.accuracy_score(y, p.argmax(1)),
    "balanced_error_rate": lambda y, p: 1 - reference.balanced_accuracy_score(y, p.argmax(1)),
    "log_loss": reference.log_loss,
    "brier": lambda y, p: reference.brier_score_loss(y, p[:, 1] if p.shape[1] == 2 else p),
    "auc_error": lambda y, p: (
        1 - reference.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr")
    ),
}


@pytest.mark.parametrize("metric", REGRESSION)
def test_regression_errors_equal_scikit_learns(metric):
    y, predicted = np.random.default_rng(0).normal(size=(2, 200))
    assert error(metric, y, predicted) == pytest.approx(REGRESSION[metric](y, predicted))


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("metric", CLASSIFICATION)
def test_classification_errors_equal_scikit_learns(metric, classes):
    random = np.random.default_rng(1)
    # Few distinct rows, so that scores tie.
    probabilities = random.dirichlet(np.ones(classes), 12)[random.integers(12, size=300)]
    y = np.array([random.choice(classes, p=row) for row in probabilities])
    expected = CLASSIFICATION[metric](y, probabilities)
    assert error(metric, y, probabilities) == pytest.approx(expected)


def test_an_even_chance_predicts_the_second_label():
    assert predicted_classes(np.array([[0.5, 0.5], [0.51, 0.49]])).tolist() == [1, 0]


def test_a_class_that_training_never_saw_is_always_a_mistake():
    probabilities = np.array([[0.0, 1.0], [0.0, 1.0]])
    assert error("error_rate", np.array([1, -1]), probabilities) == 0.5
    assert error("brier", np.array([-1, -1]), probabilities) == 1.0


def test_auc_is_undefined_on_one_class():
    assert error("auc_error", np.array([1, 1]), np.array([[0.2, 0.8], [0.6, 0.4]])) is None


@pytest.mark.parametrize("metric", ["auc_error", "balanced_error_rate"])
def test_row_losses_spread_as_the_metric_does_between_samples(metric):
    random = np.random.default_rng(2)
    errors, claimed = [], []
    for _ in range(400):
        y = (random.random(400) < 0.2).astype(int)
        second = 1 / (1 + np.exp(0.5 - y - random.normal(size=400)))
        each = METRICS[metric].losses(y, np.column_stack([1 - second, second]), np.ones(400))
        errors.append(each.mean())
        claimed.append(each.std() / 20)
    assert np.mean(claimed) == pytest.approx(np.std(errors), rel=0.1)


@pytest.mark.parametrize("metric", METRICS)
def test_whole_number_weights_give_the_error_of_repeated_rows(metric):
    random = np.random.default_rng(3)
    y, predicted = random.normal(size=(2, 200))
    if metric in CLASSIFICATION:
        y, predicted = random.integers(3, size=200), random.dirichlet(np.ones(3), 200)
    weights = random.integers(4, size=200)
    repeated = np.repeat(np.arange(200), weights)
    expected = (REGRESSION | CLASSIFICATION)[metric](y[repeated], predicted[repeated])
    assert METRICS[metric].error(y, predicted, weights * 1.0) == pytest.approx(expected)
