import gzip
import io
import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.errors import ProblemError
from schemas.limits import Limits
from service.datasets.service import prepare_rows
from service.datasets.spill import SpillBuffer
from tests.datasets.reading import load, refusal

FRAME = pd.DataFrame(
    {
        "size": [1.25, None, 0.123456789012345],
        "rooms": [1, 2, 3],
        "city": ["Zürich", None, "NA"],
        "garden": [True, False, True],
        "sold": pd.to_datetime(["2024-03-04 10:00", "2024-03-05 00:00", None]),
    }
)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def parquet(**columns):
    return saved(lambda buffer: pq.write_table(pa.table(columns), buffer))


FILES = {
    "csv": FRAME.to_csv().encode(),
    "parquet": FRAME.set_axis([5, 3, 9]).to_parquet(),
    "xlsx": saved(FRAME.to_excel),
    "jsonl": FRAME.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15
    ).encode(),
    **{
        f"json {orient}": FRAME.to_json(
            orient=orient, date_format="iso", double_precision=15
        ).encode()
        for orient in ("records", "columns", "index", "split")
    },
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table_and_digest(name, pack):
    table = load(pack(FILES[name]))
    assert table.dataset.read.format == name.split()[0]
    assert table.cells["size"] == [1.25, None, 0.123456789012345]
    assert table.cells["city"] == ["Zürich", None, "NA"]
    assert table.cells["sold"] == [1709546400, 1709596800, None]
    assert table.column("rooms").written == "integer"
    assert table.dataset.digest == load(FRAME.to_csv(index=False)).dataset.digest


def test_the_digest_changes_with_any_cell_or_name():
    texts = ["a,b\n1,x\n2,y\n", "a,b\n1,x\n3,y\n", "a,b\n1,y\n2,x\n", "a,c\n1,x\n2,y\n"]
    assert len({load(text).dataset.digest for text in texts}) == len(texts)


@pytest.mark.parametrize("word", ["é", "€5 – “ok”", "Ø", "µm °C ½", "ß"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_usual_encodings_need_no_option(word, encoding):
    assert load(f"n,w\n1,{word}\n2,b\n".encode(encoding)).cells == {"n": [1, 2], "w": [word, "b"]}


def test_an_accent_late_in_a_file_decides_its_encoding():
    text = "n,w\n" + "1,plain\n" * 50_000 + "2,café\n"
    assert load(text.encode("cp1252")).cells["w"][-1] == "café"
    assert "Line 50002" in refusal(text.encode("cp1252"), encoding="utf-8").detail


def test_other_encodings_can_be_named():
    raw = "n,w\n1,Москва\n".encode("cp1251")
    assert load(raw, encoding="cp1251").cells["w"] == ["Москва"]
    assert "Line 2" in refusal(raw, encoding="utf-8").detail


def test_parquet_types_keep_their_meaning():
    moment = datetime(2024, 3, 4, 10, tzinfo=UTC)
    table = load(
        parquet(
            price=[Decimal("1.10"), None],
            grade=pa.array(["1", "2"]).dictionary_encode(),
            zoned=pa.array([moment, None], pa.timestamp("ns", "Asia/Tokyo")),
            day=[date(1970, 1, 2), None],
            ratio=pa.array([0.5, float("nan")], pa.float32()),
            key=[2**53 + 1, 1],
            place=[{"lat": 1.5}, None],
            tags=[["a"], None],
            nothing=[None, None],
        )
    )
    assert table.cells == {
        "price": [1.1, None],
        "grade": ["1", "2"],
        "zoned": [moment.timestamp(), None],
        "day": [86_400, None],
        "ratio": [0.5, None],
        "key": ["9007199254740993", "1"],
        "place.lat": [1.5, None],
        "tags": ['["a"]', None],
        "nothing": [None, None],
    }
    assert "row 2, column 'x'" in refusal(parquet(x=[1.0, float("inf")])).detail


def test_a_workbook_gives_its_first_table_or_the_named_sheet():
    rows = [[], [None, "Report"], [], [None, "x", "y"], [None, 1, 0.1234567890123], [None, 2, "NA"]]
    stray = [[], [], ["x", "y"], *[[1, 2]] * 5, [1, "oops"]]
    raw = workbook(Notes=[["Read me"]], Data=rows, Other=stray)
    table = load(raw)
    assert table.dataset.read.sheet == "Data"
    assert table.cells == {"x": [1, 2], "y": [0.1234567890123, None]}
    assert "row 9, column 'y'" in refusal(raw, sheet="Other").detail
    assert "'Other'" in refusal(raw, sheet="Missing").detail


def test_json_rows_may_nest_and_differ_in_their_keys():
    rows = [{"a": 1, "at": {"lat": 1.5}, "ok": True}, {"a": "2", "late": "x", "ok": None}]
    table = load(json.dumps({"count": 2, "results": rows}))
    assert table.cells == {
        "a": [1, 2],
        "at.lat": [1.5, None],
        "ok": ["true", None],
        "late": [None, "x"],
    }
    assert table.column("ok").written == "boolean"
    assert prepare_rows(rows, Limits()).dataset.digest == table.dataset.digest
    assert "Line 3" in refusal('{"a": 1}\r\r{"a": }\r').detail


@pytest.mark.parametrize("orient", ["split", "values"])
def test_a_json_row_of_nulls_is_a_row(orient):
    table = load(pd.DataFrame([[1, 0], [None, None], [0, 1]]).to_json(orient=orient))
    assert list(table.cells.values()) == [[1, None, 0], [0, None, 1]]


def test_json_rows_may_be_keyed_by_name():
    rows = {"ann": {"age": 3, "kind": "a"}, "bob": {"age": 4, "kind": "b"}}
    assert load(json.dumps(rows)).cells == {"age": [3, 4], "kind": ["a", "b"]}


def test_limits_hold_after_decompression():
    small = Limits(max_upload_bytes=20_000)
    assert refusal(gzip.compress(b"x,y\n" + b"1,2\n" * 10_000), small).code == "max_upload_bytes"
    assert refusal(parquet(x=np.zeros(100_000)), small).code == "max_upload_bytes"
    assert refusal(workbook(Data=[[1, 2]] * 500), small).code == "max_upload_bytes"
    assert refusal("a,b,c\n1,2,3\n", Limits(max_columns=2)).code == "max_columns"


def test_a_cell_in_a_far_corner_is_refused_before_the_sheet_is_loaded():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    assert refusal(saved(book.save)).code == "max_memory_bytes"


@pytest.mark.parametrize("name", [*FILES, "gzip"])
def test_a_damaged_file_is_read_or_refused(name):
    whole = FILES.get(name) or gzip.compress(FILES["csv"], mtime=0)
    draw, refused = random.Random(1), 0
    for _ in range(25):
        raw = bytearray(whole[: draw.choice([None, None, draw.randrange(len(whole))])])
        for _ in range(2 * bool(raw)):
            raw[draw.randrange(len(raw))] = draw.randrange(256)
        try:
            load(bytes(raw))
        except ProblemError:
            refused += 1
    assert refused


def test_arrays_past_the_spill_buffers_memory_come_back_from_disk():
    arrays = [pa.array([1.5, None]), pa.array(["a", "bc"]).slice(1), pa.array([7], pa.int32())]
    spill = SpillBuffer(memory_bytes=20)
    fetches = [spill.put(cells) for cells in arrays]
    assert [fetch() for fetch in fetches] == arrays
    spill.close()
