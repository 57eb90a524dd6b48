"""`modelpick predict` gives the HTTP route's answers, from a saved folder alone."""

import gzip
import io
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from service.cli.main import app
from tests.run.test_run import contents, saved_job
from tests.serving import MODELPICK, environment

# The tables `named.csv` and `bare.csv`, and the folder that 0.1.0 saved for each.
STORED = Path(__file__).with_name("stored") / "0.1.0.tar.gz"
TOWNS = ["Łódź", "Gdańsk", "Płock"]


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)], catch_exceptions=False)


def refusal(*arguments):
    done = predict(*arguments)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    return done.stderr


def answer(*arguments):
    done = predict(*arguments)
    assert done.exit_code == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(STORED, tmp_path, filter="data")


def test_new_rows_are_read_as_the_training_file_was_and_as_the_route_reads_them(run, client, spec):
    lines = []
    for n in range(90):
        size, weight, level = n * 7 % 31 + 0.25, n * 5 % 17, n * 3 % 11
        price = 2 * size + weight + 10 * (n % 3)
        cells = [size, price, f"{weight} kg", TOWNS[n % 3], f"{n % 28 + 1:02}/{n % 12 + 1:02}/2024"]
        lines.append(";".join(map(str, [*cells, level if n % 9 else -9999])).replace(".", ","))
    Path("t.csv").write_bytes("\n".join(lines).encode("cp1250"))
    features = [f"column_{number}" for number in (1, 3, 4, 5, 6)]
    wanted = spec(target="column_2", features=features, split={"method": "random"})
    assert run("t.csv", wanted, "--no-header", "--encoding=cp1250").exit_code == 0

    # No header and no target. Alone, neither 1,250 nor the dates nor the code page are clear.
    rows = (
        "1,250;3 kg;Łódź;02/03/2024;-9999\n2,500;;Płock;04/05/2024;1\n3,000;1 kg;=A1;01/01/2024;2"
    )
    Path("new").mkdir()
    Path("new/rows.gz").write_bytes(sent := gzip.compress(rows.encode("cp1250")))
    done = predict("modelpick-t", "new/rows.gz", "--keep=column_4")
    route = f"/v1/jobs/{saved_job('modelpick-t')['id']}/predict?keep=column_4"
    as_csv = client.post(route, files={"file": sent}, headers={"Accept": "text/csv"})
    assert done.stdout_bytes == as_csv.content
    first = pd.read_csv(io.StringIO(done.stdout)).iloc[0]
    assert list(first) == [pytest.approx(2 * 1.25 + 3, abs=0.01), "Łódź"]
    warnings = client.post(route, files={"file": sent}).json()["warnings"]
    assert [each["code"] for each in warnings] == ["unexpected_missing", "unseen_category"]
    assert done.stderr.splitlines() == [
        f"Warning ({each['code']}): {each['message']} Rows, from 0: {each['rows'][0]}."
        for each in warnings
    ]
    assert list(contents("new")) == ["rows.gz"]

    saved = predict("modelpick-t", "new/rows.gz", "--keep=column_4", "--out=modelpick-t/new.csv")
    assert (saved.stdout, saved.stderr) == ("", done.stderr)
    assert Path("modelpick-t/new.csv").read_bytes() == as_csv.content

    Path("pounds.csv").write_text("1,5;3 lb;Płock;02/03/2024;1")
    assert "trained on 'kg'" in refusal("modelpick-t", "pounds.csv").replace('"', "'")
    Path("modelpick-t/dataset-profile.json").unlink()
    assert "dataset-profile.json: No such file" in refusal("modelpick-t", "new/rows.gz")


def test_a_folder_of_the_first_release_gives_the_predictions_that_it_saved(old):
    saved = pd.read_csv("named/predictions.csv").predicted
    assert list(answer("named", "named.csv").prediction) == pytest.approx(list(saved))
    assert predict("named", "named.csv").stderr == ""
    labels = list(pd.read_csv("bare/predictions.csv").predicted)
    pd.read_csv("bare.csv", header=None)[[0, 2]].to_csv("short.csv", header=False, index=False)
    for file in ("bare.csv", "short.csv"):
        assert list(answer("bare", file).prediction) == labels


def test_options_settle_an_ambiguous_file(old):
    Path("clear.csv").write_text("size,age,kind,sold\n80.5,,flat,2024-03-02\n")
    Path("odd.csv").write_text("size|age|kind|sold\n80,500|99|flat|02/03/2024\n", "utf-16-le")
    options = ["--header", "--separator=|", "--decimal=,", "--encoding=utf-16-le", "--missing=[99]"]
    assert "is --date-format." in refusal("named", "odd.csv", *options)
    settled = answer("named", "odd.csv", *options, "--date-format=%d/%m/%Y")
    assert settled.equals(answer("named", "clear.csv"))


def test_no_rows_get_only_a_header(old):
    Path("empty.csv").touch()
    assert predict("named", "empty.csv").stdout == "prediction\n"


def test_out_never_replaces_the_input_or_the_runs_files(old):
    Path("soft.csv").symlink_to("named.csv")
    Path("hard.csv").hardlink_to("named/model.onnx")
    before = contents("named"), Path("named.csv").read_bytes()
    own = ["named/predictions.csv", "bare/../named/model.keras", "named/.modelpick-looks.jsonl"]
    for out in ["named.csv", "soft.csv", "hard.csv", *own]:
        assert "Choose another" in refusal("named", "named.csv", "--out", out)
    assert (contents("named"), Path("named.csv").read_bytes()) == before


def test_each_fault_is_one_line_and_leaves_the_last_answer(old):
    Path("last.csv").write_text("kept")
    Path("bare/model.onnx").write_text("cut short")
    faults = {
        "nowhere named.csv": "FOLDER must hold",
        "named.csv named": "not a regular file",
        "named no\x1b[2J.csv": "no\\u001b[2J.csv: No such file",
        "bare bare.csv": "damaged",
        "named bare.csv": "missing_columns",
        "named bare.csv --no-header": "missing_columns",
        "named named.csv --keep=id": "`keep` is --keep",
        "named named.csv --missing=[": "`missing` is --missing",
        "named named.csv --out=no/where.csv": "no/where.csv: No such file",
    }
    for arguments, cause in faults.items():
        assert cause in refusal("--out=last.csv", *arguments.split())
    assert Path("last.csv").read_text() == "kept"


def test_cells_cannot_act_on_a_terminal_and_reach_a_pipe_as_they_are(old):
    Path("new.csv").write_text("size,age,kind,sold\n80,3,a\x1b[2Jb,2024-03-02\n")
    arguments = ["named", "new.csv", "--keep=kind"]
    assert b"a\x1b[2Jb" in predict(*arguments).stdout_bytes
    screen, terminal = pty.openpty()
    command = [MODELPICK, "predict", *arguments]
    subprocess.run(command, stdout=terminal, stderr=terminal, env=environment(), check=True)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert b",a\\u001b[2Jb" in shown
    assert b"Warning (unseen_category)" in shown
    assert b"\x1b" not in shown
