"""What a row's weight means to the tree families."""

from dataclasses import replace

import numpy as np
import pytest

from schemas.candidates import Boosting, Forest
from tests.training_data import make_data
from tests.trees.fits import fitted, scored


def table(rows=400):
    random = np.random.default_rng(0)
    matrix = random.integers(4, size=(rows, 2)).astype(float)
    return matrix, matrix[:, 0] * matrix[:, 1] + random.normal(size=rows)


@pytest.mark.parametrize(
    "spec",
    [
        Boosting(iterations=10, max_leaves=5, min_leaf_rows=1).replace(lambda_=30.0),
        Forest(trees=3, extra_random=True),
    ],
)
def test_whole_weights_act_as_repeated_rows(spec):
    matrix, y = table()
    counts, rows = np.arange(len(y)) % 5, np.arange(len(y))
    weighted = make_data(matrix, y, cv=0, weights=counts)
    repeated = make_data(matrix.repeat(counts, axis=0), y.repeat(counts), cv=0)
    first, second = (
        fitted(spec, each).predict(weighted.table, rows) for each in (weighted, repeated)
    )
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize(
    "spec",
    [
        Boosting(iterations=10),
        Boosting(iterations=10, early_stopping=True, random_thresholds=2),
        Forest(trees=3),
        Forest(trees=3, extra_random=True, max_rows=50),
    ],
)
def test_the_target_of_a_row_without_weight_shapes_nothing(spec):
    matrix, y = table()
    weights = np.arange(len(y)) % 3 * 1e-9
    data = make_data(matrix, y, weights=weights)
    [before], [after] = (
        scored([spec], each) for each in (data, replace(data, y=np.where(weights, y, -1e6)))
    )
    np.testing.assert_array_equal(before.cv_predictions, after.cv_predictions)
    assert data.error(data.final.cv, before.cv_predictions) < y.var() / 4
    on_train = fitted(spec, data).predict(data.table, data.final.train)
    assert before.train_error == pytest.approx(data.error(data.final.train, on_train), 1e-12)
