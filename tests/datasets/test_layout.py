import pytest

from tests.datasets.reading import load, refusal

CLEAN = {"x": [1.5, 2.5, 4], "kind": ["a", "b", "a"], "y": [10, 20, 35]}
ROWS = "1.5,a,10\n2.5,b,20\n4,a,35\n"
TABLE = "x,kind,y\n" + ROWS


@pytest.mark.parametrize(
    "text",
    [
        "Sales report\n" + TABLE,
        "Sales report, 2024\n\n" + TABLE,
        "Sales, by region, 2024\n\n" + TABLE,
        "Sales report,,\nExported:,2024-01-31,\n,,\n" + TABLE,
        "# made by a script, version 2\n# units: m, kg, s\n" + TABLE,
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace("\n", ",\n"),
        "x,kind,y\n" + ROWS.replace("\n", ",\n"),
        "x,kind,y,\n" + ROWS,
        TABLE.replace("\n", "\n,,\n \n\n,\n"),
        TABLE.replace(",", " , ").replace(" a ", ' "a" '),
        ",x,kind,y\n0,1.5,a,10\n1,2.5,b,20\n2,4,a,35\n",
        "Unnamed: 0,x,kind,y\n7,1.5,a,10\n2,2.5,b,20\n5,4,a,35\n",
        '"x","kind","y"\n"1",1.5,"a",10\n"2",2.5,"b",20\n"3",4,"a",35\n',
        '"x" "kind" "y"\n"7" 1.5 "a" 10\n"2" 2.5 "b" 20\n"5" 4 "a" 35\n',
        "x\tkind\ty\n1\t1.5\ta\t10\n2\t2.5\tb\t20\n3\t4\ta\t35\n",
        TABLE.replace(",", " "),
        "x;kind;y\n0;1.5;a;10\n1;2.5;b;20\n2;4;a;35\n",
        TABLE + "\x1a",
    ],
)
def test_what_surrounds_a_table_leaves_it_unchanged(text):
    assert load(text).cells == CLEAN


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (ROWS, ["column_1", "column_2", "column_3"], 3),
        ("?,a,1\n2,b,3\n", ["column_1", "column_2", "column_3"], 2),
        ("0,1\n1,2.7\n2,7.4\n", ["column_1", "column_2"], 3),
        ("2001,2002\n2005,2004\n1999,2003\n", ["column_1", "column_2"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("1.5  2.5\n 3.5 4.5 \n", ["column_1", "column_2"], 2),
        ("red,yes\nblue,no\nred,no\nblue,yes\n", ["column_1", "column_2"], 4),
        ("colour,sold\nblue,no\nred,no\n", ["colour", "sold"], 2),
        (
            "country,2019,2020,2021\nPeru,5,6,7\nChad,1,2,3\n",
            ["country", "2019", "2020", "2021"],
            2,
        ),
        ("0,1\n" + "0.25,0.75\n0.5,1.5\n" * 6, ["0", "1"], 12),
        ("a,,\nb,1,2\nc,3,4\n", ["column_1", "column_2", "column_3"], 3),
        ("Survey, May\n\na,b\n" + "u,v\nw,x\n" * 2, ["a", "b"], 4),
        (",y\n0,5\n1,7\n", ["y"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("x\n1,5\n2,25\n", ["x"], 2),
        ('x\n1\n""\n2\n', ["x"], 3),
        ("x\n1\n \n2\n3,\n \n", ["x"], 3),
        ("city\nNew York\nSan Jose\n", ["city"], 2),
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        (",mpg\nMazda,21\nFiat,32\n", ["column_1", "mpg"], 2),
        ('"mpg" "am"\n"Fiat, 128" 32 1\n"Mazda, RX4" 21 1\n', ["column_1", "mpg", "am"], 2),
        (",0,1\n0,1,0\n1,2,2\n2,0,1\n", ["0", "1"], 3),
        ("0,1,2,3\n5,1,7,0\n2,2,4,8\n", ["0", "1", "2", "3"], 2),
        ("0,1,2,3\n4,5,6,7\n", [f"column_{n}" for n in "1234"], 2),
        ("x y\n0.5 7\n0.04 4888\n", ["x", "y"], 2),
        ("[m],{k}\n1,2\n", ["[m]", "{k}"], 1),
    ],
)
def test_a_header_is_told_from_a_row(text, names, rows):
    table = load(text)
    assert (list(table.cells), table.dataset.rows) == (names, rows)


def test_the_header_field_overrules_the_guess():
    assert list(load("1,2\n3,4\n", header=True).cells) == ["1", "2"]
    assert load("a,b\nc,d\n", header=False).dataset.rows == 2


@pytest.mark.parametrize(
    ("text", "code", "place"),
    [
        (TABLE + "5,a\n", "ragged_row", "line 5"),
        (TABLE + "5,a,1,extra\n" + ROWS, "ragged_row", "line 5"),
        (TABLE.replace("0\n", "0,\n") + "5,a,1,extra\n", "ragged_row", "line 5"),
        ("x,kind,y\n" + "1,a,2,\n" * 200 + "5,a,1,extra\n", "ragged_row", "line 202"),
        ("x,kind,y\n5,a\n" + ROWS, "ragged_row", "line 2"),
        ("x,y\n" + ROWS, "ragged_row", "line 2"),
        ("id,price\n1,2,50\n2,3,75\n", "ragged_row", "line 2"),
        ("Q1,Q2\nAge?,Rooms?\nQID1,QID2\n" + "35,4\n" * 10, "stray_value", "row of headings"),
        ("5,7\n" + ROWS, "ragged_row", "line 2"),
        ("a,b,c\nu,v\nu,v,w\nx,v,w\n", "ragged_row", "line 2"),
        ('Title\n\nx,kind,y\n1,"two\nlines",3\n\n4,a\n' + ROWS, "ragged_row", "line 7"),
        ('x,note\n1,fine\n2,"open\n3,lost\n4,lost\n', "unclosed_quote", "line 3"),
        ('x,note,y\n1,"a,1\n2,b,2\n3,"c,3\n', "unclosed_quote", "line 2"),
        ("x,y\n\noops,u\n" + "3,v\n5,u\n" * 2, "stray_value", "line 3"),
        ("x,y,x\n1,2,3\n", "duplicate_column", "line 1, columns 1 and 3"),
        (f"x,{'y' * 2000}\n1,2\n", "bad_column_name", "column 2"),
        (TABLE + "8,Total,65\n", "total_row", "line 5"),
        (TABLE + ",Summe,65\n", "total_row", "line 5"),
        (TABLE + ROWS + "16,,130\n", "total_row", "line 8"),
        ("x,y\n", "no_rows", ""),
        ("", "no_rows", ""),
    ],
)
def test_a_broken_table_is_refused_with_its_line(text, code, place):
    problem = refusal(text)
    assert problem.code == code
    assert place in problem.detail


def test_an_untidy_row_late_in_a_large_file_loses_and_repeats_no_row():
    lines = [f"{row},some words to fill the blocks" for row in range(80_000)]
    lines[70_000] += ","
    assert load("\n".join(["n,note", *lines])).cells["n"] == list(range(80_000))
