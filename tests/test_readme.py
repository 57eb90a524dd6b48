"""The README's examples, run as they are written."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.serving import MODELPICK, environment

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def example(language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", README, re.S)
    return next(block for block in blocks if holding in block)


def output_of(*command, cwd=ROOT):
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_command_saves_a_model_that_runs_without_the_service(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    arguments = example("sh", "modelpick run").split("modelpick run")[1].split()
    printed = output_of(MODELPICK, "run", *arguments, "--time-limit=4", cwd=tmp_path)
    assert "Test error" in printed
    assert (tmp_path / "modelpick-houses" / "report.html").exists()

    files = "examples/run_onnx.py", "modelpick-houses/model.onnx", "examples/houses.csv"
    predicted = output_of(sys.executable, *files, cwd=tmp_path).split()
    stored = (tmp_path / "modelpick-houses" / "predictions.csv").read_text().splitlines()[1:]
    for value, line in zip(predicted, stored, strict=True):
        assert abs(float(value) - float(line.split(",")[-1])) < 1e-6


def test_the_curl_example_returns_a_finished_job(client):
    command = example("sh", "curl").replace("localhost:8000", client.base_url.netloc.decode())
    job = json.loads(output_of("sh", "-c", command))
    assert job["state"] == "succeeded"
    assert len(job["result"]["candidates"]) == 3


def test_the_python_example_prints_a_winner_and_a_prediction(client):
    code = example("python", "httpx").replace("localhost:8000", client.base_url.netloc.decode())
    winner, prediction = output_of(sys.executable, "-c", code).splitlines()
    assert "'family'" in winner
    assert re.fullmatch(r"\{'predictions': \[\d+\.\d+\], 'warnings': \[\]\}", prediction)


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
