"""Install a built wheel, and the project from a git URL, each in a clean environment, and use them.

    python -m tests.installed

It takes minutes, so `.ci/run` calls it after the tests and pytest does not collect it.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.serving import environment, serving

ROOT = Path(__file__).parents[1]
HOUSES = ROOT / "examples" / "houses.csv"
SPEC = {"target": "price", "candidates": [{"family": "network", "hidden": [16], "epochs": 30}]}


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, env=environment(), **options)


def check(source, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt", source)
    program, own = folder / "venv/bin/modelpick", folder / "own"
    own.mkdir()
    for name in ("engine", "worker", "service", "schemas", "store"):
        (own / f"{name}.py").write_text(f"raise SystemExit('imported the wrong {name}.py')\n")

    (own / "spec.json").write_text(json.dumps(SPEC))
    run(program, "run", HOUSES, "--spec", "spec.json", "--out", "out", cwd=own)
    assert "<svg" in (own / "out/report.html").read_text()
    assert (own / "out/model.keras").stat().st_size

    with serving(folder / "data", workers=1, program=program, cwd=own) as client:
        job = client.succeed(HOUSES, **SPEC)
        answer = client.post(f"/v1/jobs/{job['id']}/predict", files={"file": HOUSES.read_bytes()})
        assert len(answer.json()["predictions"]) == len(HOUSES.read_text().splitlines()) - 1
        assert client.get("/docs").status_code == 200
    print(f"{source} installs and works")


def main():
    with tempfile.TemporaryDirectory() as wheels:
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", wheels, ROOT)
        for source in (*Path(wheels).glob("*.whl"), f"git+{ROOT.as_uri()}"):
            with tempfile.TemporaryDirectory() as folder:
                check(source, Path(folder))


if __name__ == "__main__":
    main()
