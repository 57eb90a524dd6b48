from datetime import UTC, datetime

import numpy as np
import pytest

from schemas.limits import Limits
from service.datasets.service import prepare_rows
from tests.datasets.reading import column_file, load, refusal


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "+3", "-4e2"], [1, 2, 3, -400]),
        (["1.5", "", "NA", "?", "n/a", "NaN", "null", "-", "#N/A"], [1.5] + [None] * 8),
        (["1,5", "-0,25", "1.234,5"], [1.5, -0.25, 1234.5]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\u00a0234", "1'000"], [1234.5, 1234, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5.25)"], [1200.5, -3, -4, -5.25]),
        (["12 €", "3,50 €", "7 EUR"], [12, 3.5, 7]),
        ([" $1.50 ", " $-   ", " $(2.00)"], [1.5, 0, -2]),
        (["1,5", "#NV", "#N/D", "#NULL!"], [1.5, None, None, None]),
        (["1.234,50-", "2,5"], [-1234.5, 2.5]),
        (["12%", "0.5%"], [12, 0.5]),
        (["−1.5", "2e−3"], [-1.5, 0.002]),
        (["1.234", "12.500"], [1.234, 12.5]),
        (["100000000000000000000", "5"], [1e20, 5]),
        (["0.1", "0.30000000000000004", "5e-324"], [0.1, 0.1 + 0.2, 5e-324]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, expected):
    table = load(column_file(cells))
    assert table.column("v").type == "number"
    assert table.cells["v"] == expected
    assert table.column("v").missing == expected.count(None)


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "ZA", "NA", "?"],
        ["01234", "10001", "02139"],
        ["007", "7", "12"],
        ["9007199254740993", "9007199254740992"],
        ["Yes", "No", "TRUE"],
        ["1.2.10", "1.3.11", "2.0.12"],
        ["1", "2", "3+", "3+"],
    ],
)
def test_strings_and_codes_stay_as_written(cells):
    table = load(column_file(cells))
    assert table.column("v").type == "category"
    assert table.cells["v"] == cells


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-14", at(2024, 3, 14)),
        ("2024/3/14", at(2024, 3, 14)),
        ("14/03/2024", at(2024, 3, 14)),
        ("3/14/24", at(2024, 3, 14)),
        ("04.03.2024", at(2024, 3, 4)),
        ("4-Mar-24", at(2024, 3, 4)),
        ("March 4th, 2024", at(2024, 3, 4)),
        ("Mon, 04 Mar 2024 10:20:30 GMT", at(2024, 3, 4, 10, 20, 30)),
        ("3/14/2024 12:05 AM", at(2024, 3, 14, 0, 5)),
        ("3/14/2024 1:05:06 pm", at(2024, 3, 14, 13, 5, 6)),
        ("2024-03-14T10:00:00.25+05:30", at(2024, 3, 14, 4, 30, 0, 250_000)),
        ("14/03/2024 10:00 -0800", at(2024, 3, 14, 18)),
        ("2024-03-14T10:00:00Z", at(2024, 3, 14, 10)),
        ("2024/03/14 1:05:06 PM GMT+1", at(2024, 3, 14, 12, 5, 6)),
        ("2024/03/14 1:05:06 PM GMT+5:30", at(2024, 3, 14, 7, 35, 6)),
        ("2024. 03. 14.", at(2024, 3, 14)),
        ("04mar2024", at(2024, 3, 4)),
        ("1931-03", at(1931, 3, 1)),
        ("Sept 2024", at(2024, 9, 1)),
    ],
)
@pytest.mark.parametrize("blank", ["", "NA", "0000-00-00"])
def test_dates_become_seconds_since_the_epoch(cell, expected, blank):
    table = load(column_file([cell, blank]))
    assert table.column("v").type == "datetime"
    assert table.cells["v"] == [expected, None]


@pytest.mark.parametrize(
    ("text", "field", "value", "expected"),
    [
        (column_file(["950", "1,234"]), "decimal", ".", 1234),
        (column_file(["950", "1,234"]), "decimal", ",", 1.234),
        (column_file(["950", "1.234"], ";"), "decimal", ",", 1234),
        (column_file(["01/01/2024", "03/04/2024"]), "date_format", "%d/%m/%Y", at(2024, 4, 3)),
        (column_file(["01/01/2024", "03/04/2024"]), "date_format", "%m/%d/%Y", at(2024, 3, 4)),
        (column_file(["01/01/01", "03/04/05"]), "date_format", "%y/%m/%d", at(2003, 4, 5)),
    ],
)
def test_an_ambiguous_cell_names_the_field_that_settles_it(text, field, value, expected):
    problem = refusal(text)
    assert f"`{field}`" in problem.detail
    assert "line 3, column 'v'" in problem.detail
    assert load(text, **{field: value}).cells["v"][1] == expected


def test_another_column_settles_an_ambiguous_one():
    table = load("a;b;c;d\n1.234;2,5;03/04/2024;25/12/2024\n2.000;3;05/06/2024;01/01/2024\n")
    assert table.cells["a"] == [1234, 2000]
    assert table.cells["c"] == [at(2024, 4, 3), at(2024, 6, 5)]
    assert (table.dataset.read.decimal, table.dataset.read.date_format) == (",", "%d/%m/%Y")


@pytest.mark.parametrize(
    ("usual", "odd", "code"),
    [
        ("1.5", "oops", "stray_value"),
        ("1.5", "#DIV/0!", "stray_value"),
        ("1.5", "2,5", "stray_value"),
        ("$1.5", "€2", "stray_value"),
        ("1.5 USD", "2 EUR", "stray_value"),
        ("12%", "0.5", "stray_value"),
        ("1.5", "inf", "infinite_value"),
        ("1.5", "-1e999", "infinite_value"),
        ("7", "9" * 400, "infinite_value"),
        ("2024-01-31", "2024-02-30", "stray_value"),
        ("31/01/2024", "01/31/2024", "stray_value"),
    ],
)
@pytest.mark.parametrize("rows", [8, 100])
def test_a_cell_that_does_not_fit_is_refused_with_its_line(usual, odd, code, rows):
    types = {"v": "number"} if len(odd) > 100 else {}
    problem = refusal(column_file([usual] * 5 + [odd] + [usual] * (rows - 6)), types=types)
    assert problem.code == code
    assert "line 7, column 'v'" in problem.detail


@pytest.mark.parametrize("error", ["#DIV/0!", "#WERT!", "#¡VALOR!", "#NAME?", "#####"])
def test_many_failed_formulas_do_not_make_numbers_a_category(error):
    assert "line 3, column 'v'" in refusal(column_file(["1.5", error] * 10)).detail


def test_a_file_with_both_marks_does_not_settle_an_ambiguous_column():
    text = "version;price;sold\n1.2;2,5;1.234\n1.3;3,5;950\n"
    assert refusal(text).code == "ambiguous_number"


def test_six_digits_are_not_taken_for_a_day():
    assert refusal(column_file(["202411"]), types={"v": "datetime"}).code == "stray_value"


def test_a_wrong_decimal_mark_does_not_make_numbers_text():
    assert refusal(column_file(["1.5", "2.5"]), decimal=",").code == "stray_value"


def test_types_overrule_what_the_cells_suggest():
    text = "zip,code,day,when\n10001,007,20240314,14h 2024\n1.0,8,20240315,15h 2024\n"
    types = {"zip": "category", "code": "number", "day": "datetime"}
    cells = load(text, types=types).cells
    assert cells["zip"] == ["10001", "1.0"]
    assert cells["code"] == [7, 8]
    assert cells["day"] == [at(2024, 3, 14), at(2024, 3, 15)]
    assert load(text, date_format="%Hh %Y").cells["when"][0] == at(2024, 1, 1, 14)
    assert "Did you mean 'zip'?" in refusal(text, types={"zipp": "text"}).detail


def test_a_type_that_shows_late_applies_to_the_whole_column():
    rows = 300_000
    text = "code,amount,note\n" + "10,1,\n" * rows + "A7,2.5,late\n" * rows
    table = load(text)
    assert table.column("code").counts == {"10": rows, "A7": rows}
    assert table.column("amount").counts == {"1.0": rows, "2.5": rows}
    assert table.column("note").missing == rows
    assert f"line {2 * rows + 2}, column 'amount'" in refusal(text + "A7,x,\n").detail


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("NA;NA;x", [(None, "NA")]),
        ("1.234,5;b;x", [(1234.5, "b")]),
        (";;", []),
        ("?;;", [(None, None)]),
    ],
)
def test_a_late_change_in_a_large_file_of_decimals_loses_nothing(late, expected):
    rows = f"2,50;NA;{'x' * 1_980}\n-1;ZA;\n" * 4_500
    cells = load(f"amount;land;note\n{rows}{late}\n{rows}").cells
    usual = [(2.5, "NA"), (-1, "ZA")] * 4_500
    assert list(zip(cells["amount"], cells["land"], strict=True)) == usual + expected + usual


def test_decimals_that_turn_out_to_be_codes_keep_their_spelling():
    text = "code,note\n" + "".join(f"{code},{'x' * 990}\n" * 9_000 for code in ("25.10", "V45"))
    assert load(text).column("code").counts == {"25.10": 9_000, "V45": 9_000}


def test_identifiers_are_counters_unique_keys_and_distinct_codes():
    lines = [
        f"{i + 1},{7 * i + 3},{7 * i + 3},u{i},{1990 + i},{7 * i + 3},{i % 3}" for i in range(30)
    ]
    table = load("\n".join(["n,customerID,paid,user,year,weight,group_id", *lines]))
    assert [c.name for c in table.dataset.columns if c.identifier] == ["n", "customerID", "user"]


def test_distinct_prose_and_names_are_text_and_distinct_keys_are_identifiers():
    random = np.random.default_rng(0)

    def letters(count, alphabet="abcdefghijklmnopqrstuvwxyz"):
        return "".join(random.choice(list(alphabet), count))

    makers = {
        "name": lambda i: f"{letters(6)} {letters(4)}".title(),
        "surname": lambda i: letters(5 + i % 4),
        "address": lambda i: f"{i} {letters(6)} Street",
        "chinese": lambda i: letters(12, "这件衣服很好看质量差不推荐"),
        "order": lambda i: f"Order {i}",
        "订单": lambda i: f"订单{i}",
        "hash": lambda i: letters(16, "0123456789abcdef"),
        "locator": lambda i: letters(8).upper(),
        "resent": lambda i: f"A-{min(i, 190)}",
    }
    lines = [",".join(make(i) for make in makers.values()) for i in range(200)]
    columns = load("\n".join([",".join(makers), *lines]), header=True).dataset.columns
    assert {column.type for column in columns} == {"text"}
    assert [column.name for column in columns if not column.identifier] == list(makers)[:4]


def test_many_repeated_phrases_are_text_unless_declared_a_category():
    text = "title,few\n" + "".join(f"Clerk grade {i % 150},A b{i % 50}\n" for i in range(3000))
    assert [column.type for column in load(text).dataset.columns] == ["text", "category"]
    assert load(text, types={"title": "category"}).column("title").type == "category"


def test_mostly_unique_strings_are_text_and_a_large_category_is_not():
    lines = [f"street {i % 500},ticket {i % 15_000}" for i in range(20_000)]
    table = load("\n".join(["street,ticket", *lines]))
    assert [(c.type, c.distinct) for c in table.dataset.columns] == [
        ("category", 500),
        ("text", 15_000),
    ]
    assert load("city,y\nOslo,1\nRome,2\nOslo,3\nLima,4\n").column("city").type == "category"


def test_text_too_long_to_hold_at_once_is_counted_and_stored_whole():
    notes = [f"{'word ' * 200}{row % 19_000}" if row % 100 else None for row in range(20_000)]
    table = load("y,note\n" + "".join(f"1, {note or ''} \n" for note in notes))
    column = table.column("note")
    assert (column.type, column.missing, column.distinct) == ("text", 200, len(set(notes)) - 1)
    assert table.cells["note"] == notes
    rows = [{"y": 1, "note": note} for note in notes]
    assert prepare_rows(rows, Limits()).dataset.digest == table.dataset.digest


def test_counts_are_keyed_as_the_file_wrote_them():
    table = load("a,b,c\n1,1.0,x\n0,0.0,\n1,1.0,x\n")
    assert [column.counts for column in table.dataset.columns] == [
        {"0": 1, "1": 2},
        {"0.0": 1, "1.0": 2},
        {"x": 2},
    ]
