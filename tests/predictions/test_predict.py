import csv
import io
import json
from contextlib import closing

import numpy as np
import onnx
import pandas as pd
import pytest

from schemas.datasets import ReadOptions
from schemas.limits import Limits
from schemas.settings import Settings
from service.access import NOBODY
from service.datasets.formats.json_rows import open_rows
from service.datasets.formats.source import Reading
from service.datasets.spill import SpillBuffer
from service.predictions.answers import as_csv, as_json
from service.predictions.cache import Models
from service.predictions.model import Model
from service.predictions.scoring import score
from store import Store
from tests.serving import serving

LINEAR = {"candidates": [{"family": "polynomial"}], "diagnose": False}
BONUS = {"flat": 0, "house": 50, "020": 7}


def price(size, kind):
    return 3 * size + BONUS[kind]


def houses(rows=60):
    draw = np.random.default_rng(1)
    table = pd.DataFrame({"size": draw.uniform(20, 200, rows).round(2)})
    table["kind"] = np.resize(list(BONUS), rows)
    return table.assign(price=list(map(price, table["size"], table["kind"])))


@pytest.fixture(scope="module")
def job(client):
    return client.succeed(houses(), target="price", **LINEAR)


def ask(client, job, rows, accept="*/*", **form):
    sent = (
        {"files": {"file": rows}, "data": form}
        if isinstance(rows, bytes)
        else {"json": {"data": rows}}
    )
    return client.post(f"/v1/jobs/{job['id']}/predict", headers={"Accept": accept}, **sent)


def predicted(client, job, rows, **form):
    answer = ask(client, job, rows, **form)
    assert answer.status_code == 200, answer.text
    return answer.json()["predictions"]


@pytest.mark.parametrize(
    "rows",
    [
        [{"size": 10.5, "kind": "house"}],
        [{"kind": " House ", "junk": {"a": [1, "x"]}, "price": "?", "size": "10.5"}],
        b"kind,size\nhouse,10.5\n",
        b"junk;size;junk;kind\ninf;10,5;oops;HOUSE\n",
        "New houses\n\n\tsize\tkind\n0\t10.5\thouse\n".encode("utf-16"),
        pd.DataFrame({"kind": ["house"], "size": [10.5], "junk": [b"\xff"]}).to_parquet(),
    ],
)
def test_one_row_is_matched_by_name_whatever_else_it_holds(client, job, rows):
    assert predicted(client, job, rows) == pytest.approx([price(10.5, "house")])


def test_a_code_stays_a_category_and_survives_losing_its_zero(client, job):
    for rows in (b"size,kind\n1,020\n", b"size,kind\n1,20\n", [{"size": 1, "kind": 20.0}]):
        assert predicted(client, job, rows) == pytest.approx([price(1, "020")])


def test_blanks_and_unseen_categories_get_a_prediction(client, job):
    fill = client.artifact(job, "transforms.json").json()["columns"][0]["fill"]
    rows = [{"size": None, "kind": "flat"}, {"kind": "flat"}, {"size": 1, "kind": "castle"}, {}]
    found = predicted(client, job, rows)
    assert found[:2] == pytest.approx([price(fill, "flat")] * 2)
    assert price(1, "flat") < found[2] < price(1, "house")
    assert predicted(client, job, [{"size": None, "kind": None}]) == pytest.approx(found[3:])


def test_many_rows_keep_their_order(client, job):
    table = houses(20_000)
    for rows in (table.to_dict("records"), table.to_csv(index=False).encode()):
        np.testing.assert_allclose(predicted(client, job, rows), table["price"])
    written = pd.read_csv(io.BytesIO(ask(client, job, rows, "text/csv").content))
    np.testing.assert_allclose(written["prediction"], table["price"])


@pytest.mark.parametrize(
    ("rows", "code", "text"),
    [
        (
            [{"Sizes": 1, "kind": "flat"}],
            "missing_columns",
            "'size', which the rows lack. Did you mean 'Sizes'?",
        ),
        (b"a,b\n1,2\n", "missing_columns", "'size' and 'kind'"),
        (b"size,kind\n1,flat\nbig,flat\n", "stray_value", "line 3, column 'size'"),
        ([{"size": 1, "kind": "flat"}, {"size": True}], "stray_value", "row 2, column 'size'"),
        ([{"size": 1.7e308, "kind": "flat"}], "prediction_overflow", "row 1"),
        ([{"size": 1, "kind": "flat"}, 5], "not_a_table", "Row 2"),
        (b"flat,big\n", "missing_columns", "'size' and 'kind'"),
    ],
)
def test_rows_that_cannot_be_scored_are_named(client, job, rows, code, text):
    answer = ask(client, job, rows)
    assert (answer.status_code, answer.json()["code"]) == (422, code)
    assert text in answer.json()["detail"]


def test_an_ambiguous_file_follows_the_training_file_even_after_it_is_deleted(client):
    days = pd.date_range("2024-01-01", periods=40, freq="3D")
    table = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "x": np.arange(40) % 7 + 0.5})
    table["y"] = days.day_of_year + table["x"]
    dataset = client.upload(table.to_csv(index=False, sep=";", decimal=",").encode())
    job = client.succeed(dataset, target="y", **LINEAR)
    client.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    rows = b"day;x\n01/02/2024;1,250\n"
    assert predicted(client, job, rows) == pytest.approx([32 + 1.25])
    assert predicted(client, job, rows, date_format="%m/%d/%Y", decimal=".") == pytest.approx(
        [1252]
    )
    by_another_program = b"day,x\n2024-02-01,1.125\n"
    assert ask(client, job, by_another_program).json()["code"] == "ambiguous_number"


def test_a_missing_value_in_a_lone_column_keeps_the_predictions_beside_their_rows(client):
    table = pd.DataFrame({"x": np.arange(40) / 2, "y": np.arange(40)})
    job = client.succeed(table, target="y", **LINEAR)
    blank = predicted(client, job, [{"x": None}])[0]
    sheet = io.BytesIO()
    pd.DataFrame({"x": [1, None, None, 4]}).to_excel(sheet, index=False)
    for rows in (b"x\n1\n\n\n4\n", b'x\r\n1\r\n""\r\n\r\n4\r\n\r\n', sheet.getvalue()):
        assert predicted(client, job, rows) == pytest.approx([2, blank, blank, 8])
    assert predicted(client, job, b"x\r\r\n1\r\r\n4\r\r\n") == pytest.approx([2, 8])


def test_a_headerless_model_takes_a_headerless_file_with_or_without_the_target(client):
    table = houses()[["size", "price", "kind"]].to_csv(index=False, header=False).encode()
    job = client.succeed(table, target="column_2", **LINEAR)
    for rows in (b"10,1,house", b"10,,house\n", b"10,house\n", b"column_3,column_1\nhouse,10\n"):
        assert predicted(client, job, rows) == pytest.approx([price(10, "house")])
    assert ask(client, job, b"10\n").json()["code"] == "missing_columns"


@pytest.mark.parametrize(
    ("low", "high", "keys"),
    [(-1, 1, ["-1", "1"]), (False, True, ["false", "true"]), ('=1+"%s"', "b", ['=1+"%s"', "b"])],
)
def test_labels_come_back_as_written_with_their_probabilities(client, low, high, keys):
    rows = [{'x "m"': x / 2, "y": high if x > 20 else low} for x in range(40)]
    job = client.post("/v1/jobs", json={"data": rows, "target": "y", **LINEAR}).json()
    job = client.finish(job)
    new = [{'x "m"': 0}, {'x "m"': 20}]
    answer = ask(client, job, new).json()
    assert [(label, type(label)) for label in answer["predictions"]] == [
        (low, type(low)),
        (high, type(high)),
    ]
    assert [list(row) for row in answer["probabilities"]] == [keys, keys]
    assert answer["probabilities"][1][keys[1]] > 0.9

    header, first, _ = csv.reader(io.StringIO(ask(client, job, new, "text/csv").text))
    assert header == ["prediction", *(f"probability_{key}" for key in keys)]
    assert first[0] == ("'" + low if isinstance(low, str) else keys[0])
    assert list(map(float, first[1:])) == list(answer["probabilities"][0].values())


def test_a_cached_model_is_its_owners_alone_and_goes_with_its_job(tmp_path):
    keys = {name: name * 12 for name in ("ann", "bob")}
    api_keys = ",".join(f"{name}:{secret}" for name, secret in keys.items())
    settings = {"api_keys": api_keys, "warm_up": "polynomial", "max_upload_bytes": 5_000}
    rows = [{"size": 1, "kind": "flat"}]
    with serving(tmp_path / "data", workers=1, **settings) as client:
        client.headers["Authorization"] = f"Bearer {keys['ann']}"
        job = client.succeed(houses(), target="price", **LINEAR)
        assert predicted(client, job, rows) == pytest.approx([3])
        assert ask(client, job, b"size,kind\n" + b"1,flat\n" * 1_000).status_code == 413
        client.headers["Authorization"] = f"Bearer {keys['bob']}"
        assert ask(client, job, rows).status_code == 404
        client.headers["Authorization"] = f"Bearer {keys['ann']}"
        client.delete(f"/v1/jobs/{job['id']}").raise_for_status()
        assert ask(client, job, rows).status_code == 404


def test_the_model_that_was_used_longest_ago_makes_room(client):
    folder = next(word for word in client.process.args if "--data-dir=" in word).partition("=")[2]
    first, second, third = (client.succeed(houses(), target="price", **LINEAR)["id"] for _ in "123")
    with closing(Store(Settings(data_dir=folder))) as store:
        # An eighth of this holds two small models.
        models = Models(store, Limits(max_memory_bytes=20 * 2**20))
        loaded = {job: models.get(job, NOBODY) for job in (first, second, first, third)}
        assert models.get(first, NOBODY) is loaded[first]
        assert models.get(second, NOBODY) is not loaded[second]

        too_small = Models(store, Limits(max_memory_bytes=1))
        assert too_small.get(first, NOBODY) is too_small.get(first, NOBODY)


def test_a_category_in_another_unicode_form_is_the_known_one(client, job):
    rows = [{"size": 1, "kind": "\uff48ouse"}]
    assert predicted(client, job, rows) == pytest.approx([price(1, "house")])


def test_the_label_follows_the_graphs_own_threshold(client):
    table = pd.DataFrame(
        {"x": np.arange(60.0), "y": ["no"] * 20 + ["yes", "no"] * 10 + ["yes"] * 20}
    )
    job = client.succeed(table, target="y", **LINEAR)
    graph = onnx.load_from_string(client.artifact(job, "model.onnx").content)
    comparison = next(node for node in graph.graph.node if node.op_type == "GreaterOrEqual")
    threshold = next(each for each in graph.graph.initializer if each.name == comparison.input[1])
    threshold.CopyFrom(onnx.numpy_helper.from_array(np.array(0.2), threshold.name))

    reading = Reading(ReadOptions(types={"x": "number"}), Limits())
    source = open_rows(table[["x"]].to_dict("records"), reading)
    scores = score(Model(graph.SerializeToString()), source, reading, SpillBuffer())
    answer = json.loads(b"".join(as_json(scores)))
    chances = [row["yes"] for row in answer["probabilities"]]
    assert any(0.2 < chance < 0.5 for chance in chances)
    assert answer["predictions"] == ["yes" if chance >= 0.2 else "no" for chance in chances]
    written = pd.read_csv(io.BytesIO(b"".join(as_csv(scores))))
    assert written["prediction"].tolist() == answer["predictions"]
