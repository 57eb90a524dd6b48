"""Code pages, archives, notes, quotes, and what spreadsheets and Spark write."""

import io
import zipfile
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.limits import Limits
from tests.datasets.reading import load, refusal
from tests.datasets.test_formats import parquet, saved, workbook
from tests.datasets.test_layout import CLEAN, TABLE
from tests.predictions.test_predict import LINEAR, predicted

GRID = [["x", "kind", "y"], [1.5, "a", 10], [2.5, "b", 20], [4, "a", 35]]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sheet(rows, merged=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, pattern in (formats or {}).items():
        book.active[cell].number_format = pattern
    return saved(book.save)


def rewritten(raw, old, new):
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize(
    ("encoding", "name", "words"),
    [
        ("cp1252", "Größe", ["München", "Köln", "Zürich"]),
        ("cp1252", "région", ["Orléans", "Besançon", "Nîmes"]),
        ("cp1252", "ciudad", ["Málaga", "Cádiz", "Logroño"]),
        ("cp1252", "cidade", ["São Paulo", "Brasília", "Belém"]),
        ("cp1252", "stad", ["Malmö", "Växjö", "Umeå"]),
        ("cp1252", "room (°C)", ["cold", "warm", "hot"]),
        ("cp1252", "dust µg/m³", ["low", "fair", "high"]),
        ("cp1250", "miasto", ["Łódź", "Gdańsk", "Białystok"]),
        ("cp1250", "město", ["Plzeň", "České Budějovice", "Třebíč"]),
        ("cp1254", "şehir", ["İstanbul", "Diyarbakır", "Şanlıurfa"]),  # noqa: RUF001
        ("cp1251", "город", ["Самара", "Пермь", "Новосибирск"]),
        ("koi8-r", "город", ["Самара", "Пермь", "Новосибирск"]),
        ("cp1253", "πόλη", ["Αθήνα", "Πάτρα", "Θεσσαλονίκη"]),
        ("cp1255", "עיר", ["ירושלים", "חיפה", "אילת"]),
        ("cp1256", "المدينة", ["القاهرة", "بيروت", "الرياض"]),
        ("gbk", "城市", ["北京", "上海", "广州"]),
        ("big5", "城市", ["台北", "高雄", "新竹"]),
        ("cp932", "都市", ["東京", "大阪", "さいたま"]),
        ("cp949", "도시", ["서울", "부산", "대구"]),
    ],
)
def test_text_in_a_common_code_page_needs_no_option(encoding, name, words, rows):
    cells = {name: words * (rows // 3), "x": [row * 1.25 for row in range(rows)]}
    assert load(pd.DataFrame(cells).to_csv(index=False).encode(encoding)).cells == cells


@pytest.mark.parametrize(
    "files",
    [
        {"t.csv": TABLE},
        {"d/": "", "d/t.txt": TABLE, "__MACOSX/d/._t.txt": "\0", "d/.DS_Store": "", "README": "a"},
        {"t.xlsx": sheet(GRID)},
        {"t.parquet": parquet(**CLEAN)},
    ],
)
def test_a_zip_file_gives_its_one_table(files):
    assert load(zipped(files)).cells == CLEAN


def test_a_zip_file_of_two_tables_or_too_many_bytes_is_refused():
    assert "'a.csv' and 'b.csv'" in refusal(zipped({"a.csv": TABLE, "b.csv": TABLE})).detail
    small = Limits(max_upload_bytes=20_000)
    assert refusal(zipped({"a.csv": TABLE * 1_000}), small).code == "max_upload_bytes"


@pytest.mark.parametrize("start", ["@relation r\n", "% about it\n" * 500 + "\n@RELATION 'r'\n"])
def test_arff_is_refused_by_name(start):
    assert "ARFF" in refusal(start + "@attribute x numeric\n@data\n1\n2\n").detail


@pytest.mark.parametrize(
    "below",
    [
        "\nSource: the annual report\n",
        "\nSource: sales, costs, 2024",
        "\nConfidential\n",
        "\nFrom the main lab, second floor, 2024\n",
        ",,\n,,\nPreliminary figures,,\n",
        "\nNotes:\n* estimated\n\nPrices are net, in euros\n\n",
        '\n"All figures, as ever, are rounded"\n',
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_note_set_apart_below_a_table_is_passed_over(below, newline):
    assert load((TABLE + below).replace("\n", newline)).cells == CLEAN


def test_a_note_below_a_long_table_or_a_sheet_is_passed_over():
    assert load("x,y\n" + "1,2\n" * 50_000 + "\nSource: us\n").dataset.rows == 50_000
    assert load(sheet([*GRID, [], ["Source: us"]], ["A6:C6"])).cells == CLEAN


@pytest.mark.parametrize("below", ["Source: us\n", "\n5,a\n", "\nSource: us\n5,a,7\n"])
def test_what_is_not_plainly_a_note_is_refused(below):
    assert refusal(TABLE + below).code == "ragged_row"


def test_rows_and_paragraphs_after_a_blank_line_are_no_note():
    assert load("town,x\nRome,1\nOslo,2\n\nNew York,\n").cells["town"][-1] == "New York"
    text = 'x,said\n1,a\n2,b\n3,"Well.\n\nNote: it was very good"\n'
    assert load(text).cells["said"][-1] == "Well.\n\nNote: it was very good"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("'w','x'\n'a b','1'\n'O''Hara','2'\n", ["a b", "O'Hara"]),
        ("x;w\n1; 'a'\n2; 'b'\n", ["a", "b"]),
        ("w,x\n'a, b',1\n" + "c,2\n" * 9, ["a, b", *"c" * 9]),
        ("w,x\n's-Hertogenbosch,1\n't Zand,2\n", ["'s-Hertogenbosch", "'t Zand"]),
        ("w,x\n'a',1\n\"b,c\",2\n", ["'a'", "b,c"]),
    ],
)
def test_single_quotes_are_quotes_where_the_file_uses_them_so(text, words):
    table = load(text)
    assert (table.cells["w"], table.column("x").type) == (words, "number")


def test_class_codes_lose_their_single_quotes_and_stay_a_category():
    table = load("x,class\n1,'-1'\n2,'1'\n3,'-1'\n")
    assert (table.cells["class"], table.column("class").type) == (["-1", "1", "-1"], "category")


def test_sparks_dates_keep_their_century():
    days = [datetime(year, 12, 31, tzinfo=UTC) for year in (1, 1500, 2024, 9999)]
    table = pa.table({"day": pa.array(days, pa.timestamp("us"))})
    raw = saved(lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True))
    assert load(raw).cells["day"] == [day.timestamp() for day in days]


def test_a_date_that_means_no_end_is_learnt_from_and_orders_no_split(client):
    days = pd.date_range("2023-01-01", periods=300).strftime("%Y-%m-%d")
    table = pd.DataFrame({"until": days, "x": [n % 11 for n in range(300)], "y": 20.5})
    table.loc[::3, ["until", "y"]] = "9999-12-31", 80.5
    job = client.succeed(
        table.assign(y=table.y + table.x, x=table.x + table.index / 1e6), target="y", **LINEAR
    )
    assert predicted(client, job, [{"until": "9999-12-31", "x": 0}]) == pytest.approx(
        [80.5], abs=0.1
    )


def test_bytes_that_are_no_text_are_told_apart_in_a_dictionary_too():
    cells = pa.array([b"\xff", b"\xfe", None, b"\xff"])
    plain = load(parquet(key=cells)).cells
    assert plain == {"key": [r"b'\xff'", r"b'\xfe'", None, r"b'\xff'"]}
    assert load(parquet(key=cells.dictionary_encode())).cells == plain


def test_merged_cells_fill_their_range_but_a_title_stays_one():
    rows = [["Plant report"], ["site", "a", "b"], ["N", 1, 2], [None, 3], ["S", 4, 5], [None, 6]]
    raw = sheet([[None, *row] for row in rows], ["B1:D1", "B3:B4", "C4:D4", "B5:B6", "D5:D6"])
    assert load(raw).cells == {"site": [*"NNSS"], "a": [1, 3, 4, 6], "b": [2, 3, 5, 5]}


@pytest.mark.parametrize("title", [[], [["Trial 7"], []]])
@pytest.mark.parametrize("is_merged", [True, False])
def test_a_header_of_two_rows_joins_its_names(is_merged, title):
    header = [["Run", "In", None, "Out", None, "Gain"], [None, "Heat", "Mass", "Heat", "Mass"]]
    body = [["a", 1, 2, 3, 4, 5], ["b", 6, 7, 8, 9, 0]]
    top, low = len(title) + 1, len(title) + 2
    merged = [f"A{top}:A{low}", f"B{top}:C{top}", f"D{top}:E{top}", f"F{top}:F{low}"]
    names = ["Run", "In Heat", "In Mass", "Out Heat", "Out Mass", "Gain"]
    table = load(sheet([*title, *header, *body], merged if is_merged else ()))
    assert table.cells == pd.DataFrame(body, columns=names).to_dict("list")


def test_a_narrow_header_of_two_rows_needs_no_merged_cells():
    table = load("In,,Out\nHeat,Mass,Gain\n1,2,3\n4,5,7\n")
    assert table.cells == {"In Heat": [1, 4], "In Mass": [2, 5], "Out Gain": [3, 7]}


def test_the_two_row_header_of_pandas_joins_its_names():
    columns = pd.MultiIndex.from_product([["a", "b"], ["min", "max"]])
    table = load(saved(pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 9]], columns=columns).to_excel))
    assert table.cells == {"a min": [1, 5], "a max": [2, 6], "b min": [3, 7], "b max": [4, 9]}


def test_a_formula_needs_a_saved_value():
    raw = sheet([["x", "twice", "y"], *([n, f"=A{n + 1}*2", 1] for n in (1, 2))])
    # XlsxWriter saves a zero in place of each value.
    for unsaved in (raw, rewritten(raw, b"<v />", b"<v>0</v>")):
        problem = refusal(unsaved)
        assert (problem.code, "'twice'" in problem.detail) == ("unsaved_formula", True)
    calculated = rewritten(
        rewritten(raw, b"A2*2</f><v />", b"A2*2</f><v>0</v>"), b"<v />", b"<v>4</v>"
    )
    assert load(calculated).cells["twice"] == [0, 4]


@pytest.mark.parametrize("days", [2e9, 1e300, -1e12])
def test_a_duration_too_long_for_its_format_is_refused_with_its_row(days):
    assert (
        "Row 3" in refusal(sheet([["t", "y"], [1, 1], [days, 2]], formats={"A3": "[h]:mm"})).detail
    )


def test_other_sheets_are_named_in_a_finding_and_where_they_have_the_target(client):
    rows = [[n % 7, n % 7 * 2.5] for n in range(40)]
    dataset = client.upload(workbook(May=[["x", "y"], *rows], June=[["x", "z"], *rows], Empty=[]))
    assert dataset["read"]["other_sheets"] == {"June": ["x", "z"]}
    job = client.succeed(dataset, target="y", **LINEAR)
    [finding] = [each for each in job["result"]["findings"] if each["code"] == "other_sheets"]
    assert "'June'" in finding["message"]
    problem = client.post("/v1/jobs", json={"dataset": dataset["id"], "target": "Z"}).json()
    assert "It is on 'June'" in problem["detail"]


@pytest.mark.parametrize(
    "rows",
    [
        [f"{2**n},{3 * 2**n}" for n in range(20)],
        [f"{n},{5 * n}" for n in (1, 1, 2, 4, 8, 16, 32)],
        [f"{kind},{n},{2 * n}" for kind, n in zip("ababab", (3, 9, 4, 1, 3, 20), strict=True)],
    ],
)
def test_a_last_row_may_happen_to_sum_the_others(rows):
    assert load("\n".join(rows)).dataset.rows == len(rows)


def test_a_total_below_doubling_values_is_still_refused():
    rows = [f"{2**n},{3 * 2**n}" for n in range(8)]
    assert refusal("\n".join([*rows, "255,765"])).code == "total_row"
