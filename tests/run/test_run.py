import gzip
import json
import runpy
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from service.cli.run.spec import families_of

NETWORK = {"family": "network", "hidden": [2], "epochs": 1}


def saved_job(folder):
    return json.loads(Path(folder, "job.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_example_table_is_what_its_script_writes(houses, tmp_path):
    runpy.run_path(str(houses.with_name("make_houses.py")))["write"](tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == houses.read_bytes()


def test_it_prints_the_result_and_the_advice_and_saves_every_artifact(run, client, houses):
    done = run(houses, "--spec", houses.parent / "specs" / "houses.json")
    assert (done.exit_code, done.stderr) == (0, "")
    job = saved_job("modelpick-houses")
    result, selected = job["result"], job["result"]["selected"]

    low, high = selected["test_interval"]
    expected = f"{selected['test_error']:.1f} (half MSE), 95% interval {low:.1f} to {high:.1f}"
    assert expected in done.stdout
    assert f"Test rows   RMSE {selected['test_figures']['rmse']:.2f}" in done.stdout
    assert f"the mean gets {result['baseline']['test_rmse']:.4g} on the same rows" in done.stdout
    sentences = [selected["reason"], result["diagnosis"]["summary"]]
    sentences += [action["evidence"] for action in result["diagnosis"]["actions"]]
    sentences += [finding["message"] for finding in result["findings"]]
    assert all(sentence in done.stdout for sentence in sentences)
    assert done.stdout.count("  polynomial, degree") == 10 + 1
    assert f"{len(result['candidates'])} candidates" in done.stdout
    for name in result["artifacts"]:
        assert Path("modelpick-houses", name).read_bytes() == client.artifact(job, name).content


def test_json_prints_only_the_job_and_options_override_the_spec(run, client, houses, spec):
    options = ["--target=bedrooms", "--task=regression", "--time-limit=50", "--exclude=price"]
    done = run(houses, spec(dataset="another", exclude=["sold_on"]), *options, "--json")
    job = json.loads(done.stdout)
    assert job == client.get(f"/v1/jobs/{job['id']}").json() == saved_job("modelpick-houses")
    used = [job["spec"][key] for key in ("target", "task", "time_limit", "exclude")]
    assert used == ["bedrooms", "regression", 50, ["sold_on", "price"]]


def test_the_reading_options_reach_the_service(run, client, spec):
    lines = [f"{n % 7};{n % 5},5;{n % 28 + 1:02}/03/2024;{n * n},25" for n in range(40)]
    Path("t.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    options = ["--no-header", "--separator=;", "--decimal=,", "--encoding=cp1252"]
    options += ["--date-format=%d/%m/%Y", '--types={"column_1": "category"}']
    assert run("t.csv.gz", spec(target="column_4"), *options).exit_code == 0
    dataset = client.get(f"/v1/datasets/{saved_job('modelpick-t')['spec']['dataset']}").json()
    types = [column["type"] for column in dataset["columns"]]
    assert (dataset["rows"], types) == (40, ["category", "number", "datetime", "number"])


def test_the_suggested_spec_runs_as_it_is_saved_and_lowers_the_error(run, spec):
    x = np.random.default_rng(21).uniform(-3, 3, 200)
    pd.DataFrame({"x": x, "price": x**2 + np.sin(99 * x)}).to_csv("t.csv", index=False)
    assert "--spec modelpick-t/next-spec.json" in run("t.csv", spec(diagnose=True)).stdout
    before = saved_job("modelpick-t")["result"]["selected"]["test_error"]
    printed = run("t.csv", "--spec=modelpick-t/next-spec.json").stdout
    assert saved_job("modelpick-t")["result"]["selected"]["test_error"] < before / 2
    assert "\nCaution     Test reused." in printed.split("\nTest error")[1].split("\n\n")[0]


def test_the_next_spec_leaves_out_a_leak_and_alike_findings_share_a_line(run, spec):
    x, noise = np.random.default_rng(23).normal(size=(2, 100))
    table = {"x": x, "price": x + noise, "tax": (x + noise) / 5, "a": 1, "b": 2, "c": 3}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    printed = run("t.csv", spec(diagnose=True, features=["x", "tax", "a", "b", "c"])).stdout
    assert "Next        Leave out the suspected leak: --spec" in printed
    assert printed.count("Constant column.") == 1
    assert "The same goes for 'b', 'c'." in printed
    assert "Target leak" not in run("t.csv", "--spec=modelpick-t/next-spec.json").stdout
    assert "tax" not in saved_job("modelpick-t")["spec"]["features"]


def test_a_blend_is_described_by_the_members_that_have_weight(run, spec):
    x = np.random.default_rng(24).uniform(-3, 3, 100)
    pd.DataFrame({"x": x, "price": x**2}).to_csv("t.csv", index=False)
    members = [{"family": "forest", "trees": 2}, {"family": "polynomial", "degree": 2}]
    printed = run("t.csv", spec(candidates=[{"family": "blend", "members": members}])).stdout
    assert "blend, 100% polynomial" in printed
    assert "100% polynomial, degree 2" in printed


def test_a_column_name_cannot_drive_the_terminal(run, spec):
    name = "[bold red]y\x1b]0;owned\x07\x9b2J\u202e"
    x = np.random.default_rng(22).normal(size=40)
    pd.DataFrame({"x": x, name: x**3}).to_csv("t.csv", index=False)
    printed = run("t.csv", spec(target=name))
    as_json = run("t.csv", spec(target=name), "--json")
    refused = run("t.csv", spec(target=name + "?"))
    assert "[bold red]y\\u001b]0;owned" in printed.stdout
    assert json.loads(as_json.stdout)["spec"]["target"] == name
    assert refused.exit_code == 1
    for done in (printed, as_json, refused):
        assert done.output.replace("\n", "").isprintable()


def test_a_second_run_replaces_the_first_and_leaves_no_stale_keras_model(run, houses, spec):
    run(houses, spec(candidates=[NETWORK]))
    assert Path("modelpick-houses/model.keras").exists()
    Path("modelpick-houses/notes.txt").write_text("mine")
    run(houses, spec())
    assert saved_job("modelpick-houses")["result"]["selected"]["spec"]["family"] == "polynomial"
    assert not Path("modelpick-houses/model.keras").exists()
    assert Path("modelpick-houses/notes.txt").read_text() == "mine"


def test_a_file_that_was_edited_or_is_the_table_is_never_replaced(run, houses, spec):
    run(houses, spec())
    table = run("modelpick-houses/predictions.csv", spec(), "--out=modelpick-houses")
    assert table.exit_code == 1
    assert "would replace modelpick-houses/predictions.csv" in table.stderr

    Path("modelpick-houses/leaderboard.csv").write_text("edited")
    before = contents("modelpick-houses")
    assert "modelpick-houses-2/report.html" in run(houses, spec()).stdout
    named = run(houses, spec(), "--out=modelpick-houses")
    assert named.exit_code == 1
    assert "would replace modelpick-houses/leaderboard.csv" in named.stderr
    assert contents("modelpick-houses") == before


def test_a_default_folder_that_belongs_to_something_else_is_passed_over(run, houses, spec):
    Path("data.csv").write_bytes(houses.read_bytes())
    Path("modelpick-data").mkdir()
    Path("modelpick-data/state").write_text("a service's")
    assert "modelpick-data-2/report.html" in run("data.csv", spec()).stdout
    assert list(contents("modelpick-data")) == ["state"]


def test_a_failed_job_exits_with_its_cause_and_saves_nothing(run, houses, spec):
    done = run(houses, spec(candidates=[NETWORK | {"learning_rate": 1e30}]), "--json")
    job = json.loads(done.stdout)
    assert (done.exit_code, job["state"]) == (1, "failed")
    assert job["error"]["detail"] in done.stderr
    assert not Path("modelpick-houses").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"target": "prize"}', "'price'"),
        ('{"target": "price", "split": {"test": 0.9}, "epochs": 3}', "/split/test"),
        ('{"target": "price", "candidates": 3, "exclude": 4}', "/candidates"),
        ('{"target": "price",}', "not valid JSON"),
        ('{"target": "bedrooms"}', "`task` is --task"),
        ("[]", "one JSON object"),
        ("{}", "--target"),
    ],
)
def test_a_bad_spec_exits_with_the_cause(run, houses, text, cause):
    Path("bad.json").write_text(text)
    done = run(houses, "--spec=bad.json", "--exclude=id")
    assert (done.exit_code > 0, done.stdout) == (True, "")
    assert cause in done.stderr


def test_a_wrong_address_exits_with_the_cause(run, client, houses, spec):
    # While this socket holds the port without listening, nothing else can answer there.
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        causes = {
            f"http://127.0.0.1:{deaf.getsockname()[1]}": "could not be reached",
            f"127.0.0.1:{client.base_url.port}": "--url must look like",
            f"{client.base_url}/elsewhere": "/elsewhere",
        }
        for url, cause in causes.items():
            done = run(houses, spec(), url=url)
            assert done.exit_code > 0
            assert cause in done.stderr


def test_only_the_families_that_a_spec_names_are_warmed_up():
    blend = {"family": "blend", "members": [{"family": "forest"}, {"family": "polynomial"}]}
    assert families_of({"candidates": [blend]}) == ["polynomial", "forest"]
    assert set(families_of({})) == {"polynomial", "network", "boosting", "forest"}
