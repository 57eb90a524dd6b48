"""Units, clocks, markers and codes, at upload."""

import io
from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.datasets.reading import column_file, load, refusal


def named_file(name, cells):
    return column_file(cells).replace("\tv\n", f"\t{name}\n", 1)


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["127 hp", "63hp", "NA", "90", "7.5 HP"], [127, 63, None, 90, 7.5], "hp"),
        (["135,174.5 km", "1,200 kms"], [135_174.5, 1_200], "km"),
        (["85,5 m²", "1.200,5 m2"], [85.5, 1_200.5], "m²"),
        (["-3.5 °C", "−1 °C", "20°C"], [-3.5, -1, 20], "°C"),
        (["1 year", "2 years"], [1, 2], "year"),
        (["900 sq ft", "750 sq. ft."], [900, 750], "sq ft"),
        (["5.5 l/100km", "7 l/100km"], [5.5, 7], "l/100km"),
        (["120 mm Hg", "95 mmHg"], [120, 95], "mm Hg"),
        (["12 zł", "7 zł"], [12, 7], "zł"),
        (["120元", "75元"], [120, 75], "元"),
        (["5m", "12m", "7m"], [5, 12, 7], "m"),
        (["90 min", "45 min"], [90, 45], "min"),
        (["$70/mo", "$5/mo"], [70, 5], "/mo"),
        (["$5", "7 USD", "2"], [5, 7, 2], "$"),
        (["0 days 01:00:12", "2 days, 0:00:01.5", "1 day"], [3_612, 172_801.5, 86_400], "s"),
        (["-1 days +23:00:00", "-0:00:05"], [-3_600, -5], "s"),
        (["1h 30m", "2 hours 5 minutes", "45s", "1.5 h"], [5_400, 7_500, 45, 5_400], "s"),
        (["PT1H30M", "P1DT2S"], [5_400, 86_402], "s"),
        (["12:30", "26:15"], [45_000, 94_500], "s"),
        (["59:30", "1:02:03", "9:58.5"], [3_570, 3_723, 598.5], "s"),
    ],
)
def test_quantities_and_durations_are_numbers(cells, expected, unit):
    table = load(column_file(cells))
    assert (table.column("v").type, table.column("v").unit) == ("number", unit)
    assert table.cells["v"] == expected


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["5 kg", "11 lb", "7 kg", "3 lb"], "'kg' and 'lb'"),
        ([f"{n} km" for n in range(99)] + ["4 mi"], "'km' and 'mi'"),
        ([f"{n}{'m' if n % 2 else 'km'}" for n in range(60)], "'km' and 'm'"),
        (["5 mW", "7 MW", "8 MW"], "'mW' and 'MW'"),
        (["12k", "500", "13k"], "'k' and 'no unit'"),
    ],
)
def test_mixed_units_are_refused_by_name(cells, names):
    assert names in refusal(column_file(cells)).detail
    assert load(column_file(cells), types={"v": "category"}).cells["v"] == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"] * 5,
        ["2D", "3D"] * 3,
        ["1", "2", "3", "4", "1OT"] * 5,
        ["500 ml", "1 l", "2 l"] * 5,
        [f"{row}{seat}" for row in range(1, 20) for seat in "ABCD"],
        [f"{day} {month}" for day in range(1, 20) for month in ("Jan", "Feb")],
        ["12 Elm Street", "5 Oak Road"],
        ["16:9", "4:3"],
        ["P1M", "P2M"],
        ["1", "2", "3", "5"] * 30 + ["U"] * 3,
        ["0", "1"] * 30 + ["yes"],
    ],
)
def test_codes_and_choices_are_not_quantities(cells):
    assert load(column_file(cells)).cells["v"] == cells


def test_a_time_of_day_is_seconds_since_midnight_unless_it_is_named_as_a_duration():
    cells = ["00:00", "7:05", "12:30:15.5", "12:05 AM", "1:05 pm", "3 p.m.", "18.00.00"]
    table = load(column_file(cells))
    assert table.cells["v"] == [0, 25_500, 45_015.5, 300, 47_100, 54_000, 64_800]
    assert table.column("v").clock == "time_of_day"
    for name, clock, seconds in (("call_duration", "h:mm", 45_000), ("lap", "m:ss", 750)):
        table = load(named_file(name, ["12:30"]))
        assert (table.column(name).clock, table.cells[name]) == (clock, [seconds])
    assert "'12:61'" in refusal(column_file(["12:30"] * 9 + ["12:61"])).detail


def test_typed_times_and_durations_are_read_as_their_text_is():
    rows = [[time(7, 5), timedelta(hours=26)], [time(23, 0, 1), timedelta(seconds=90)]]
    frame = pd.DataFrame(rows, columns=["at", "span"])
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [list(frame), *rows]:
        book.active.append(row)
    book.save(saved)
    for content in (frame.to_csv(index=False), frame.to_parquet(), saved.getvalue()):
        table = load(content)
        assert table.cells == {"at": [25_500, 82_801], "span": [93_600, 90]}
        assert [column.clock for column in table.dataset.columns] == ["time_of_day", "h:mm"]


def test_a_typed_duration_of_any_length_keeps_its_value():
    frame = pd.DataFrame({"span": np.array([10**14, "NaT"], "timedelta64[s]")})
    assert load(frame.to_parquet()).cells["span"] == [1e14, None]


MEASURED = np.linspace(-5, 35, 81).tolist()


@pytest.mark.parametrize(
    ("usual", "markers"),
    [
        (MEASURED, [-9999]),
        (MEASURED, [-200]),
        (MEASURED, [999.9]),
        (MEASURED, [-9999, -8888, 99999]),
        (MEASURED, [9.96921e36]),
        ([1, 2, 3, 4, 5], [98, 99]),
        ([1, 2, 3, 4, 5], [-9]),
        (list(range(0, 10**6, 10**4)), [-999]),
    ],
)
def test_a_repeated_marker_far_from_the_rest_is_missing(usual, markers):
    text = column_file(usual + markers * 2)
    table = load(text)
    assert table.cells["v"] == usual + [None] * 2 * len(markers)
    assert (table.column("v").markers, table.column("v").missing) == (markers, 2 * len(markers))
    assert load(text, missing=[]).cells["v"] == usual + markers * 2


@pytest.mark.parametrize(
    "values",
    [
        [*MEASURED, -9999],
        [*MEASURED, 5000, 5000],
        [*range(1000, 1030), 0, 0, 0],
        [*range(0, 990, 10), 999, 999],
        [*range(-190, 200, 10), -200, -200],
        [-1, 0, 1] * 9,
        [-100, 0, 100] * 9,
        [9, 19, 29, 99] * 9,
        [92, 95, 99] * 9,
    ],
)
def test_other_extremes_are_values(values):
    assert load(column_file(values)).cells["v"] == values


def test_a_marker_that_one_column_shows_is_found_in_the_others(shared_data):
    path = shared_data / "pitfalls" / "air_sensors.csv"
    marked = (pd.read_csv(path) == -200).sum()
    assert {c.name: c.missing for c in load(path.read_bytes()).dataset.columns} == dict(marked)


def test_missing_lists_cells_for_all_columns_or_for_one():
    text = "a,b,c,d\n0,0.0,n.d.,1900-01-01\nn.d.,2,x,2024-01-01\n3,NA,0,2024-01-01\n"
    cells = load(text, missing=[0, "n.d.", "1900-01-01"]).cells
    assert (cells["a"], cells["b"]) == ([None, None, 3], [None, 2, None])
    assert (cells["c"], cells["d"][0]) == ([None, "x", None], None)
    cells = load(text, missing={"a": ["n.d."], "b": ["0"]}).cells
    assert (cells["a"], cells["b"]) == ([0, None, 3], [None, 2, None])
    assert cells["c"] == ["n.d.", "x", "0"]
    assert refusal(text, missing={"e": []}).code == "unknown_column"


@pytest.mark.parametrize("name", ["zip", "ZipCode", "postal code", "store_id", "userid", "Shop No"])
def test_repeated_whole_numbers_that_are_named_as_codes_are_a_category(name):
    text = named_file(name, ["60615.0", "99999", "", "10001", "99999"])
    assert load(text).cells[name] == ["60615", "99999", None, "10001", "99999"]
    assert load(text, types={name: "number"}).cells[name][0] == 60_615
    unique = load(named_file(name, [7, 3, 12, 9, 20])).column(name)
    assert (unique.type, unique.identifier) == ("number", True)


@pytest.mark.parametrize("name", ["Humidity", "valid", "rapid", "lines_of_code", "NO", "n_zip"])
def test_other_names_leave_whole_numbers_as_numbers(name):
    assert load(named_file(name, [1, 2, 3, 3])).column(name).type == "number"


@pytest.mark.parametrize(
    ("name", "code"), [("subject", "207a"), ("zip", "K1A 0B1"), ("InvoiceNo", "C536379")]
)
def test_a_lettered_code_among_numbered_ones_is_no_typo(name, code):
    cells = [*map(str, range(100, 150)), code] * 3
    assert load(named_file(name, cells)).cells[name] == cells
    assert refusal(named_file("weight", cells)).code == "stray_value"


def test_a_parquet_categorical_of_integers_is_a_category():
    frame = pd.DataFrame({"kind": pd.Categorical([30, 10, None]), "size": [30, 10, 10]})
    assert load(frame.to_parquet()).cells == {"kind": ["30", "10", None], "size": [30, 10, 10]}
