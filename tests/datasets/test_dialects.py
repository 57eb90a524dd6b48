import csv
import gzip
import io
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import ProblemError
from tests.datasets.reading import load

WORDS = ["red", "São Paulo", "a,b", "x;y", "p|q", 'say "hi"', "two\nlines", "NA", "€"]
MOMENTS = st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1))
CELLS = {
    "amount": st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    "count": st.integers(-(10**7), 10**7),
    "word": st.sampled_from(WORDS),
    "when": MOMENTS.map(lambda moment: moment.replace(microsecond=0, fold=0, tzinfo=UTC)),
}
# The first row shows the decimal mark and the order of dates, so no table is ambiguous.
FIRST = {"amount": 0.25, "count": 1, "word": "red", "when": datetime(2020, 1, 31, tzinfo=UTC)}
ROWS = st.lists(st.fixed_dictionaries({k: st.none() | v for k, v in CELLS.items()}), max_size=12)
DATES = ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
        "dates": st.sampled_from(DATES),
        "missing": st.sampled_from(["", "NA", "?"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "padding": st.sampled_from(["", " "]),
        "title": st.sampled_from([[], [["Export"]], [["Export, final", "", "", ""], []]]),
        "filler": st.sampled_from([[], [[]], [["", "", "", ""]]]),
        "index": st.booleans(),
        "gzip": st.booleans(),
    }
)


def spelt(name, value, dialect):
    if value is None:
        return "" if name == "word" else dialect["missing"]
    if name in ("amount", "count"):
        marks = dict(zip(b",.", dialect["marks"], strict=True))
        return format(value, ",.2f" if name == "amount" else ",").translate(marks)
    return value.strftime(dialect["dates"]) if name == "when" else value


def written(rows, names, dialect):
    grid = [names, *([spelt(name, row[name], dialect) for name in names] for row in rows)]
    if dialect["index"]:
        grid = [[str(number - 1) if number else "", *row] for number, row in enumerate(grid)]
    pad = dialect["padding"]
    grid = [[pad + cell + pad for cell in row] for row in grid]
    lines = []
    for row in [*dialect["title"], *grid[:2], *dialect["filler"], *grid[2:], *dialect["filler"]]:
        line = io.StringIO()
        csv.writer(line, delimiter=dialect["separator"], quoting=dialect["quoting"]).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + dialect["newline"])
    raw = "".join(lines).encode(dialect["encoding"])
    return gzip.compress(raw) if dialect["gzip"] else raw


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(ROWS, st.permutations(list(CELLS)), DIALECTS)
def test_a_table_in_any_dialect_reads_back_equal(rows, names, dialect):
    rows = [FIRST, *(row for row in rows if any(cell is not None for cell in row.values()))]
    expected = {name: [row[name] for row in rows] for name in names}
    expected["when"] = [moment and moment.timestamp() for moment in expected["when"]]
    assert load(written(rows, names, dialect)).cells == expected


PIECES = [
    *',,;\t|\n\n\n\r" #[{.-',
    "1",
    "2.5",
    "1,234",
    "a",
    "é",
    "NA",
    "inf",
    "1/2/24",
    "2024-01-31",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_gives_a_whole_table_or_a_problem(pieces):
    try:
        table = load("".join(pieces))
    except ProblemError as error:
        assert error.problem.status == 422
    else:
        assert {len(cells) for cells in table.cells.values()} == {table.dataset.rows}
