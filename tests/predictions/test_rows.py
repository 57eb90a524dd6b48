"""One answer for each row that is sent, and the columns that join it back."""

import io
import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from schemas.datasets import ReadOptions
from schemas.limits import Limits
from service.datasets.formats.json_rows import open_rows
from service.datasets.formats.source import Reading
from service.datasets.spill import SpillBuffer
from service.predictions.model import Model
from service.predictions.scoring import score
from tests.datasets.test_files import sheet, zipped
from tests.predictions.test_predict import LINEAR, ask, houses, predicted, price


@pytest.fixture(scope="module")
def job(client):
    return client.succeed(houses(), target="price", **LINEAR)


def keep(client, job, columns, accept="*/*", **sent):
    path = f"/v1/jobs/{job['id']}/predict"
    return client.post(path, params={"keep": columns}, headers={"Accept": accept}, **sent)


GAPPED = [["size", "kind"], [None, None], [1, "flat"], [None, None], [2, "house"]]


@pytest.mark.parametrize(
    "rows",
    [
        b"size,kind\n,\n1,flat\n,\n2,house\n",
        b"size\tkind\r\n\t\r\n1\tflat\r\n\r\n \t \r\n2\thouse",
        b'id;size;kind\n;\n7;1; "flat"\n;;\n8;2;house\n;;\nSource: our agent\n',
        sheet(GAPPED),
        json.dumps([GAPPED[0], [], *GAPPED[2:]]).encode(),
        [{}, {"size": 1, "kind": "flat"}, {"size": None}, {"size": 2, "kind": "house"}],
    ],
)
def test_a_row_without_values_gets_its_answer(client, job, rows):
    [blank] = predicted(client, job, [{"size": None, "kind": None}])
    expected = [blank, price(1, "flat"), blank, price(2, "house")]
    assert predicted(client, job, rows) == pytest.approx(expected)


def test_first_and_last_rows_of_separators_and_a_total_are_rows(client, job):
    assert len(predicted(client, job, b"size,kind\n1,flat\n2,flat\n3,Total\n,\n,\n")) == 5
    assert len(predicted(client, job, b",\n1,flat\n", header="false")) == 2
    assert len(predicted(client, job, b",\n", header="false")) == 1


@pytest.mark.parametrize(
    "rows", [[], b"", b"[]", b"size,kind\n", sheet([GAPPED[0]]), houses()[:0].to_parquet()]
)
def test_no_rows_is_an_empty_answer(client, job, rows):
    assert ask(client, job, rows).json() == {"predictions": [], "warnings": []}
    assert ask(client, job, rows, "text/csv").text == "prediction\n"


@pytest.mark.parametrize(
    "rows",
    [
        b"SIZE,Kind\n1,flat\n2,house\n",
        b"'size','kind'\n1,'flat'\n2,'house'\n",
        b"Size,size,kind\n9,1,flat\n9,2,house\n",
        zipped({"new.csv": "New houses\nSIZE;KIND\n1;flat\n2;house\n"}),
        sheet([["SIZE", "KIND"], [1, "flat"], [2, "house"]]),
        pd.DataFrame({"SIZE": [1, 2], "KIND": ["flat", "house"]}).to_parquet(),
        [{"SIZE": 1, "KIND": "flat"}, {"SIZE": 2, "KIND": "house"}],
        [{"size": 1, "kind": "flat"}, {"Size": 2, "kind": "house"}],
    ],
)
def test_a_name_matches_in_any_case(client, job, rows):
    assert predicted(client, job, rows) == pytest.approx([price(1, "flat"), price(2, "house")])


def test_a_name_that_two_columns_could_have_matches_neither(client, job):
    assert ask(client, job, b"SIZE,Size,kind\n1,2,flat\n").json()["code"] == "missing_columns"
    table = houses().assign(SIZE=lambda table: table["size"] % 7)
    both = client.succeed(table, target="price", exclude=["SIZE"], **LINEAR)
    assert ask(client, both, b"SIZE,kind\n1,flat\n").json()["code"] == "missing_columns"


def test_a_short_file_is_read_in_the_training_files_code_page(client):
    table = pd.DataFrame({"town": ["Уфа", "Новосибирск", "Самара"] * 20, "y": [1.5, 2.5, 4] * 20})
    job = client.succeed(table.to_csv(index=False).encode("cp1251"), target="y", **LINEAR)
    for encoding in ("cp1251", "utf-8"):
        assert predicted(
            client, job, table[["town"]][:1].to_csv().encode(encoding)
        ) == pytest.approx([1.5])


def test_a_model_that_learnt_its_values_in_quotes_still_knows_them(client):
    table = houses().assign(kind=lambda table: "'" + table.kind + "'")
    job = client.succeed(table.to_parquet(), target="price", **LINEAR)
    assert predicted(client, job, b"size,kind\n1,'house'\n") == pytest.approx([price(1, "house")])


def test_kept_columns_come_back_as_they_were_sent(client, job):
    file = b"Ref,size,kind,prediction\n007,1.50,flat,=1+1\n,2,house,x\n"
    columns = ["ref", "size", "prediction"]
    assert keep(client, job, columns, files={"file": file}).json()["kept"] == {
        "ref": ["007", None],
        "size": ["1.50", "2"],
        "prediction": ["=1+1", "x"],
    }
    header, first, _ = keep(client, job, columns, "text/csv", files={"file": file}).text.split()
    assert header == "prediction,ref,size,kept_prediction"
    assert first.endswith(",007,1.50,'=1+1")

    rows = [{"id": 2**60 + 1, "size": 1, "kind": "flat"}, {"size": 2, "kind": "flat"}]
    assert keep(client, job, "id", json={"data": rows}).json()["kept"] == {"id": [2**60 + 1, None]}
    assert keep(client, job, "id", json={"data": []}).json()["kept"] == {"id": []}
    problem = keep(client, job, "idd", json={"data": rows}).json()
    assert (problem["code"], "Did you mean 'id'" in problem["detail"]) == ("unknown_column", True)


def test_a_large_batch_joins_back_on_a_kept_column(client, job):
    table = houses(70_000).assign(key=np.arange(70_000)[::-1], day=pd.Timestamp("2024-05-06"))
    answer = keep(client, job, ["key", "day"], "text/csv", files={"file": table.to_parquet()})
    joined = table.merge(pd.read_csv(io.BytesIO(answer.content)), on="key")
    assert len(joined) == len(table)
    np.testing.assert_allclose(joined.prediction, joined.price)
    assert (pd.to_datetime(joined.day_y) == joined.day_x).all()


def test_a_card_of_the_first_release_matches_no_other_word_for_yes(client):
    table = pd.DataFrame({"member": ["No", "Yes"] * 60, "y": [50.5, 150] * 60})
    job = client.succeed(table, target="y", task="regression", **LINEAR)
    model = Model(client.artifact(job, "model.onnx").content)
    inputs = [each.model_copy(update={"seen": None}) for each in model.card.inputs]
    model.card = model.card.model_copy(update={"inputs": inputs})
    reading = Reading(ReadOptions(types={"member": "category"}), Limits())
    # No graph spells out such mixed cases, so they show what `predict` itself matches.
    assert predicted(client, job, [{"member": "tRUE"}]) == pytest.approx([150])
    rows = open_rows([{"member": cell} for cell in ("yES", "tRUE", "unseen")], reading)
    with closing(SpillBuffer()) as spill:
        [[yes, true, unseen]] = score(model, rows, reading, spill).blocks()
    assert yes == pytest.approx(150)
    assert true == unseen != yes
