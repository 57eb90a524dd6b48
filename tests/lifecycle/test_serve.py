import signal
import subprocess

import psutil
import pytest

from tests.lifecycle.work import ENDLESS, QUICK, ended, numbers, submit, table
from tests.servers import eventually
from tests.serving import MODELPICK, environment, serving


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != "zombie"]


def test_serve_outlives_its_worker_leaves_nothing_behind_and_keeps_its_jobs(tmp_path, monkeypatch):
    # Users have modules of their own with these names.
    for name in ("engine", "worker", "service", "schemas", "store", "celery", "queue"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the current folder')")
    monkeypatch.chdir(tmp_path)

    with serving(tmp_path / "data", warm_up="polynomial") as client:
        dataset = client.upload(table())
        [worker] = psutil.Process(client.process.pid).children()
        first_pool = worker.children()
        worker.kill()
        first = ended(client, submit(client, dataset, QUICK))
        assert alive(first_pool) == []
        unfinished = submit(client, dataset, ENDLESS)
        tree = psutil.Process(client.process.pid).children(recursive=True)
    assert (client.process.returncode, len(tree), alive(tree)) == (0, 3, [])

    with serving(tmp_path / "data", warm_up="polynomial") as client:
        assert ended(client, first) == first
        assert numbers(ended(client, submit(client, dataset, QUICK))) == numbers(first)
        eventually(lambda: client.get(f"/v1/jobs/{unfinished['id']}").json()["state"] == "running")
        tree = psutil.Process(client.process.pid).children(recursive=True)
        client.process.send_signal(signal.SIGKILL)
        eventually(lambda: not alive(tree), ignoring=(psutil.Error,))


def test_a_second_serve_needs_another_port_and_then_shares_the_folders_jobs(tmp_path):
    with serving(tmp_path / "data", workers=1, warm_up="polynomial") as first:
        again = [MODELPICK, "serve", f"--port={first.base_url.port}"]
        done = subprocess.run(
            again, env=environment(), cwd=tmp_path, capture_output=True, timeout=60
        )
        [line] = done.stderr.splitlines()
        assert (done.returncode, b"Address already in use" in line) == (2, True)
        with serving(tmp_path / "data", workers=1, warm_up="polynomial") as second:
            job = ended(first, submit(second, first.upload(table()), QUICK))
            assert job["state"] == "succeeded"
    assert (tmp_path / "data.log").read_text().count("is already serving") == 1


@pytest.mark.parametrize(
    ("arguments", "settings", "reason"),
    [
        (["serve"], {"max_columns": "many"}, "MODELPICK_MAX_COLUMNS: Input should be"),
        (["serve"], {"data_dir": f"{__file__}/data"}, "Cannot write to"),
        (["api"], {"storage_url": f"{__file__}/blobs"}, "another MODELPICK_STORAGE_URL"),
        (["worker"], {"api_keys": "hunter2"}, "MODELPICK_API_KEYS: write the keys as"),
        # Not written as a loopback address, though it is one: a failed test exposes nothing.
        (["api", "--host=127.1"], {}, "without keys"),
    ],
)
def test_a_bad_set_up_is_refused_in_one_line(tmp_path, arguments, settings, reason):
    done = subprocess.run(
        [MODELPICK, *arguments],
        env=environment(**settings),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, reason in line, "hunter2" in line) == (2, True, False)
    assert list(tmp_path.iterdir()) == []
