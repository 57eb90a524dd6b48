import numpy as np
import pytest

from engine.data.dense_inputs import DenseInputs
from engine.data.steps import apply_scale, fit_scale
from tests.training_data import make_data

DAY = 86_400.0


def fitted(cells, train=None, **options):
    data, rows = make_data({"c": cells}, np.zeros(len(cells)), **options), np.arange(len(cells))
    inputs = DenseInputs.fit(data, rows[:train])
    return inputs.columns[0], inputs.matrix(data.table, rows)


def test_a_blank_takes_the_training_mean_and_raises_an_indicator():
    _, values = fitted([1.0, np.nan, 5.0, 100.0, np.nan], train=3)
    assert values.tolist() == [[1, 0], [3, 1], [5, 0], [100, 0], [3, 1]]


@pytest.mark.parametrize(
    ("rows", "blanks", "indicator"),
    [(1_000, 4, False), (1_000, 5, True), (9_000, 19, False), (9_000, 20, True)],
)
def test_a_few_blanks_among_many_rows_get_no_indicator(rows, blanks, indicator):
    column, _ = fitted([np.nan] * blanks + list(range(rows - blanks)))
    assert column.indicator is indicator


@pytest.mark.parametrize("constant", [0.1, 1e12, 1e12 + 0.1, -1 / 3])
def test_a_constant_column_scales_to_exact_zeros(constant):
    _, values = fitted([constant] * 37 + [np.nan])
    assert not apply_scale(fit_scale(values, np.ones(len(values))), values)[:, 0].any()


def test_a_rare_or_unseen_spelling_joins_the_usual_one():
    column, values = fitted(["male"] * 60 + ["female"] * 50 + ["Male", "MALE ", "other"], train=111)
    assert (column.categories, column.other) == (["male", "female"], False)
    assert values[-3:].tolist() == [[1, 0], [1, 0], [0, 0]]


def test_common_values_that_differ_only_by_case_stay_apart():
    column, _ = fitted(["AA"] * 30 + ["Aa"] * 50 + ["aa"] * 20)
    assert column.categories == ["Aa", "AA", "aa"]


def test_rare_values_are_pooled_so_the_width_is_bounded():
    column, values = fitted([f"v{n % 500}" for n in range(5000)])
    assert (len(column.categories), column.other) == (100, True)
    assert (values.sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("step", "count", "days"),
    [(DAY / 24, 100, [1]), (DAY, 100, [7]), (DAY, 800, [7, 365.2425]), (7 * DAY, 20, [])],
)
def test_a_date_gets_the_cycles_that_its_rows_can_show(step, count, days):
    seconds = 1.7e9 + step * np.arange(count)
    column, values = fitted(seconds, dates=["c"])
    assert column.periods == [DAY * each for each in days]
    waves = [wave(2 * np.pi * seconds / (DAY * each)) for each in days for wave in (np.sin, np.cos)]
    np.testing.assert_allclose(values, np.column_stack([seconds, *waves]), atol=1e-9)


def test_a_blank_takes_the_weighted_training_mean():
    column, _ = fitted([1.0, np.nan, 5.0], weights=[3, 9, 1])
    assert column.fill == 2
