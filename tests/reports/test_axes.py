import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.wording import figure
from service.reports import axes

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
UNITS = {"k": "e3", "M": "e6", "B": "e9", "T": "e12"}


def labels(axis):
    return [label for _, label in axis.ticks]


def check(axis, ends, tolerance):
    assert len(set(labels(axis))) == len(axis.ticks) > 0
    assert all(0 <= share <= 1 for share in axis.share([*ends, *dict(axis.ticks)]).round(3))
    for value, label in axis.ticks:
        read = float(label.translate(str.maketrans(UNITS)))
        assert axis.share(read) == pytest.approx(axis.share(value), abs=tolerance)


@seeded
@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2).map(sorted))
def test_a_linear_axis_holds_any_range_and_its_labels_tell_the_truth(ends):
    check(axes.linear("x", *ends), ends, 1e-3)


@seeded
@given(st.lists(st.floats(1e-320, 1e300), min_size=2, max_size=2).map(sorted), st.booleans())
def test_a_log_axis_holds_any_range_and_its_labels_tell_the_truth(ends, zero):
    check(axes.logarithmic("x", *ends, zero=zero), ends + [0] * zero, 1e-2)


def test_ticks_fall_on_round_numbers_and_on_the_calendar():
    assert labels(axes.linear("year", 1998, 2021)) == ["2000", "2005", "2010", "2015", "2020"]
    assert labels(axes.linear("degree", 1, 2, whole=True)) == ["1", "2"]
    assert labels(axes.logarithmic("lambda", 0.01, 10, zero=True)) == [
        "0",
        "0.01",
        "0.1",
        "1",
        "10",
    ]
    assert labels(axes.dates("day", 0, 70 * 86_400)) == ["1970-01", "1970-02", "1970-03"]
    assert labels(axes.dates("hour", 600, 2.5 * 3600)) == ["1970-01-01 01:00", "1970-01-01 02:00"]


def test_figures_keep_four_digits():
    values = [0, 0.15, 79.431349, 999.97, 12_689.4, 3e-7, 2.5e14, None]
    texts = ["0", "0.1500", "79.43", "1,000", "12,689", "3.000e-07", "2.500e+14", "–"]
    assert [figure(value) for value in values] == texts
