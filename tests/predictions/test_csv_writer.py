import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from service.predictions.csv_writer import write_csv


def read_back(names, *blocks):
    return list(csv.reader(io.StringIO(b"".join(write_csv(names, blocks)).decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "\uff1d1"])
def test_text_cannot_run_as_a_formula(text):
    columns = [
        [text],
        pa.array([text]),
        pa.array([text]).dictionary_encode(),
    ]
    header, row = read_back([text, "b", "c"], columns)
    assert all(cell.startswith("'") and cell.endswith(text[-1]) for cell in [header[0], *row])


def test_a_formula_after_a_semicolon_is_disarmed_too():
    assert read_back(["a"], [["x;=1+1"]])[1] == ["x;'=1+1"]


def test_numbers_and_plain_text_are_unchanged():
    strings = ["-1", "-2.5e-3", 'a,"b"\nc']
    numbers = np.array([-0.1, np.nan, 1 / 3])
    coded = pa.array(["é", None, "é"]).dictionary_encode()
    rows = read_back(["w", "n", "c"], [strings, numbers, coded])[1:]
    assert rows == [["-1", "-0.1", "é"], ["-2.5e-3", "", ""], ['a,"b"\nc', repr(1 / 3), "é"]]
