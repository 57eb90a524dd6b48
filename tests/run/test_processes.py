"""The command as a program of its own: its terminal, its signals and its private service."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from tests.serving import MODELPICK, environment, serving

ENDLESS = [{"family": "network", "hidden": [8], "epochs": 1_000_000}]


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def shown_until(screen, *words):
    """What a terminal shows, up to the first of these."""
    shown = b""
    while not any(each in shown for each in words):
        shown += os.read(screen, 4096)
    return shown


@pytest.fixture
def terminal():
    """Its screen, and the end that a command writes to. Close that once the command has it."""
    screen, end = pty.openpty()
    yield screen, end
    os.close(screen)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(folder, *arguments, stderr=subprocess.PIPE, variables=()):
    (folder / "tmp").mkdir()
    with subprocess.Popen(
        [MODELPICK, "run", *map(str, arguments)],
        cwd=folder,
        env=environment() | {"TMPDIR": str(folder / "tmp"), "TERM": "xterm"} | dict(variables),
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        # A shell starts its background commands with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_help_loads_no_heavy_library():
    code = "import sys, service.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"fastapi", "httpx", "numpy", "pydantic", "rich", "sqlalchemy"} & set(loaded)


def test_a_private_service_ignores_the_users_stores_and_leaves_nothing(tmp_path, houses, spec):
    theirs = tmp_path / "theirs"
    variables = {
        "MODELPICK_DATABASE_URL": f"sqlite:///{theirs}.db",
        "MODELPICK_STORAGE_URL": str(theirs),
        "MODELPICK_DATA_DIR": str(theirs),
        "MODELPICK_API_KEY": "for-another-service",
    }
    (tmp_path / "worker.py").write_text("raise SystemExit('the user has a worker.py too')")
    with started(tmp_path, houses, spec(), "--json", variables=variables) as process:
        printed, complaints = process.communicate(timeout=120)
    assert (process.returncode, complaints) == (0, "")
    assert json.loads(printed)["state"] == "succeeded"
    assert (tmp_path / "modelpick-houses" / "report.html").exists()
    assert not [*tmp_path.glob("theirs*"), *(tmp_path / "tmp").iterdir()]


def test_private_runs_count_their_looks_across_neighbouring_folders(tmp_path, houses, spec):
    def looks(out, **keys):
        command = [MODELPICK, "run", houses, spec(**keys), f"--out={tmp_path / out}", "--json"]
        result = json.loads(subprocess.check_output(command, env=environment()))["result"]
        reused = [each for each in result["findings"] if each["code"] == "test_reused"]
        return result["test_looks"], [each["message"] for each in reused]

    assert looks("first") == (1, [])
    with (tmp_path / "first" / ".modelpick-looks.jsonl").open("a") as file:
        file.write('{"subject": "cut sh')
    count, (message,) = looks("second", split={"seed": 2})
    assert count == 2
    assert "earlier jobs chose among candidates on" in message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_private_service_needs_its_key_and_stops_with_the_command(
    tmp_path, houses, spec, terminal, number
):
    screen, end = terminal
    with started(tmp_path, houses, spec(candidates=ENDLESS), stderr=end) as process:
        os.close(end)
        # By then the command has done its imports, in which Python may swallow an interrupt.
        shown_until(screen, b"Warming up", b"Fitting")
        command = psutil.Process(process.pid)
        (listener,) = [each for each in command.net_connections() if each.status == "LISTEN"]
        assert listener.laddr.ip == "127.0.0.1"
        url = f"http://127.0.0.1:{listener.laddr.port}/v1/jobs"
        assert httpx.get(url, timeout=120, trust_env=False).status_code == 401
        children = command.children(recursive=True)
        process.send_signal(number)
        shown_until(screen, b"Interrupted")
        assert process.wait(120) == 130
    assert children
    eventually(lambda: all(map(is_gone, children)))
    assert not list((tmp_path / "tmp").iterdir())


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_cancels_the_job(
    client, tmp_path, houses, spec, terminal
):
    screen, end = terminal
    arguments = houses, spec(candidates=ENDLESS), f"--url={client.base_url}"
    with started(tmp_path, *arguments, stderr=end) as process:
        os.close(end)
        shown_until(screen, b"Fitting 0/2")
        process.send_signal(signal.SIGINT)
        shown = shown_until(screen, b"was cancelled")
        assert process.wait(120) == 130
    job_id = shown.split(b"Job ")[1].split()[0].decode()
    assert client.get(f"/v1/jobs/{job_id}").json()["state"] == "cancelled"


def test_the_key_comes_from_the_environment(run, houses, spec, tmp_path, monkeypatch):
    secret = "a-secret-that-is-long-enough"
    with serving(tmp_path / "data", 1, api_keys=f"me:{secret}", warm_up="polynomial") as keyed:
        refused = run(houses, spec(), url=keyed.base_url)
        monkeypatch.setenv("MODELPICK_API_KEY", secret)
        assert run(houses, spec(), url=keyed.base_url).exit_code == 0
    assert refused.exit_code == 1
    assert "MODELPICK_API_KEY" in refused.stderr
