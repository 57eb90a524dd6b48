import json
import os
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

from service.cli.main import app


@pytest.fixture
def houses():
    return Path(__file__).parents[2] / "examples" / "houses.csv"


@pytest.fixture
def spec(tmp_path):
    """Writes a spec, by default for one quick line through the house prices."""

    def written(**keys):
        usual = {"target": "price", "candidates": [{"family": "polynomial"}], "diagnose": False}
        (path := tmp_path / "spec.json").write_text(json.dumps(usual | keys))
        return f"--spec={path}"

    return written


@pytest.fixture
def run(client, tmp_path, monkeypatch):
    """`modelpick run` in this process and a folder of its own, against the shared service."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MODELPICK_")]:
        monkeypatch.delenv(name)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def invoke(*arguments, url=client.base_url):
        words = ["run", *map(str, arguments), f"--url={url}"]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    yield invoke
    for number, handler in handlers.items():
        signal.signal(number, handler)
