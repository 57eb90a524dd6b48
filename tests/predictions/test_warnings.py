"""Rows unlike the training rows are named, and a blank is a typical value."""

import json

import numpy as np
import pandas as pd
import pytest

from schemas.datasets import Column
from schemas.transforms import ModelInput
from service.datasets.spill import SpillBuffer
from service.datasets.typed import Typed, in_batches
from service.predictions.model import Model
from service.predictions.warnings import Watch
from tests.inline import run_inline
from tests.predictions.test_predict import LINEAR, ask
from tests.tables import FAMILIES, SINGLES

NAME = 'größe "m"\r\nX: 1'


def orders(rows, seed, start="2023-01-01"):
    draw = np.random.default_rng(seed)
    days = pd.Timestamp(start) + pd.to_timedelta(draw.integers(200, size=rows), "D")
    return pd.DataFrame(
        {
            "months": draw.integers(0, 73, rows),
            "amount": draw.pareto(1.5, rows).round(3),
            "gappy": np.where(draw.random(rows) < 0.1, np.nan, draw.normal(size=rows)),
            "plan": draw.choice(["basic", "plus", "pro"], rows),
            "shop": [f"shop{n}" for n in draw.zipf(1.6, rows)],
            "day": days.strftime("%Y-%m-%d"),
            "y": draw.normal(size=rows),
        }
    )


@pytest.fixture(scope="module")
def job(client):
    return client.succeed(orders(2_000, 1), target="y", **LINEAR)


def warnings(client, job, table):
    answer = ask(client, job, table.to_csv(index=False).encode()).json()
    return [
        (each["code"], each["column"], each["count"], each["rows"]) for each in answer["warnings"]
    ]


@pytest.mark.parametrize("rows", [1, 30, 1_000, 50_000])
def test_later_rows_like_the_training_rows_raise_no_warning(client, job, rows):
    assert warnings(client, job, orders(rows, 2, start="2024-01-01")) == []


@pytest.mark.parametrize(
    ("column", "value", "code"),
    [
        ("plan", "gold", "unseen_category"),
        ("plan", None, "unexpected_missing"),
        ("months", None, "unexpected_missing"),
        ("day", None, "unexpected_missing"),
        ("months", 2_000, "out_of_range"),
        ("amount", -9_999, "out_of_range"),
        ("day", "9999-12-31", "out_of_range"),
        ("day", "1970-01-01", "out_of_range"),
    ],
)
def test_one_odd_cell_is_named_with_its_row(client, job, column, value, code):
    table = orders(500, 3).astype(object)
    table.loc[7, column] = value
    assert warnings(client, job, table) == [(code, column, 1, [7])]
    assert warnings(client, job, table[7:8]) == [(code, column, 1, [0])]


def test_a_whole_column_that_changed_is_named_though_single_cells_might_pass(client, job):
    table = orders(500, 4)
    table = table.assign(shop="new " + table.shop, amount=table.amount * 1_000)
    found = {column: (code, count) for code, column, count, _ in warnings(client, job, table)}
    assert (found["shop"], found["amount"][0]) == (("unseen_category", 500), "out_of_range")


def test_a_csv_answer_has_its_warnings_in_headers_that_no_name_can_break(client):
    rows = [{NAME: n / 4, "y": n * 1.5} for n in range(60)]
    job = client.finish(
        client.post("/v1/jobs", json={"data": rows, "target": "y", **LINEAR}).json()
    )
    answer = ask(client, job, [{NAME: 1}, {NAME: 1e6}], "text/csv")
    assert answer.status_code == 200, answer.text
    headers = answer.headers
    assert headers["Modelpick-Warning-Count"] == "1"
    assert json.loads(headers["Modelpick-Warnings"]) == [
        {"code": "out_of_range", "column": NAME, "count": 1, "rows": [1]}
    ]


@pytest.mark.parametrize(
    ("distinct", "codes"),
    [(2, ["unexpected_missing", "unseen_category"]), (50, ["unexpected_missing"])],
)
def test_an_old_card_warns_of_unseen_values_only_where_it_lists_them_all(distinct, codes):
    watch = Watch(
        ModelInput(name="c", type="category", categories=["a", "b"]),
        Column(name="c", type="category", missing=0, distinct=distinct),
    )
    cells = Typed("c", "category", None, in_batches(np.array([0, 1, -1]), [3], SpillBuffer()))
    assert [each.code for each in watch.warnings(cells, np.array(["a", "z", ""]))] == codes


@pytest.mark.parametrize("family", [*SINGLES, "crosses"])
def test_a_blank_is_the_typical_value_in_the_graph(family):
    draw = np.random.default_rng(0)
    grade = draw.choice(["low", "mid", "top"], 300, p=[0.4, 0.35, 0.25])
    # Mondays from nine to ten, so that the mean date is at some quite other time.
    when = pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(draw.integers(20, size=300) * 7, "D")
    when += pd.to_timedelta(draw.integers(60, size=300), "min")
    level = draw.integers(5, size=300)
    y = pd.Series(grade).map({"low": 0, "mid": 10, "top": 30}) + draw.normal(size=300)
    crosses = SINGLES["boosting"] | {"crossed_columns": 2, "counts": True}
    candidate = {"polynomial": {"family": "polynomial"}, "crosses": crosses}.get(family)
    outcome = run_inline(
        {"grade": grade, "when": when, "level": level, "y": y},
        target="y",
        candidates=[candidate or FAMILIES[family]],
        diagnose=False,
    )
    blanks = {"when": np.full(4, np.nan), "level": np.full(4, np.nan)}
    grades = np.array(["", "low", "mid", "top"], object)
    blank, low, mid, top = Model(outcome.files["model.onnx"]).predict(blanks | {"grade": grades})
    assert low < blank < top
    assert blank == pytest.approx(mid) and blank == pytest.approx(10, abs=3)


@pytest.mark.parametrize("family", ["polynomial", "boosting"])
def test_values_near_the_largest_double_get_a_model_or_a_remedy(family):
    x = np.random.default_rng(0).uniform(0.1, 1.7, 100)
    spec = {"target": "y", "candidates": [{"family": family}], "diagnose": False}
    outcome = run_inline({"x": x * 1e308, "y": x}, **spec)
    if family == "polynomial":
        assert "Rescale" in outcome.error.detail
    else:
        assert outcome.result.selected.test_error < x.var() / 10


@pytest.mark.parametrize(
    "candidate",
    [
        {"family": "polynomial"},
        {"family": "forest", "trees": 50, "min_leaf_rows": 10},
        SINGLES["boosting"],
        SINGLES["network"],
    ],
)
def test_real_customers_are_warned_of_only_once_changed_and_a_blank_one_is_ordinary(
    client, shared_data, candidate
):
    table = pd.read_csv(shared_data / "real" / "telco_churn.csv")
    job = client.succeed(table[:5_000], target="Churn", candidates=[candidate], diagnose=False)
    new = table[5_000:]
    assert warnings(client, job, new) == []
    changed = new.assign(Contract=new.Contract.str[:3], tenure=new.tenure * 30)
    assert [found[:2] for found in warnings(client, job, changed)] == [
        ("out_of_range", "tenure"),
        ("unseen_category", "Contract"),
    ]
    [blank] = ask(client, job, [dict.fromkeys(table)]).json()["probabilities"]
    assert 0.05 < blank["Yes"] < 0.5
