"""A real `modelpick serve`, and a client for it. The benchmarks use these too."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx

MODELPICK = str(Path(sys.executable).with_name("modelpick"))
# Processes that run together have neighbouring ids, and so ranges of their own.
_PORTS = count(10_000 + os.getpid() % 101 * 200)


def free_port():
    """Never the same twice, and below those that the system may give out before it is used."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


def environment(**settings):
    """This process's, with only the given `MODELPICK_*` settings."""
    plain = {name: value for name, value in os.environ.items() if "MODELPICK_" not in name}
    return plain | {f"MODELPICK_{name.upper()}": str(value) for name, value in settings.items()}


class Client(httpx.Client):
    process = None

    def wait_until(self, path, seconds=180):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            assert self.process is None or self.process.poll() is None, "the service exited"
            try:
                answer = self.get(path)
                if answer.status_code == 200:
                    return
                assert answer.status_code == 503, answer.text
            except httpx.TransportError:
                pass
            time.sleep(0.05)
        raise TimeoutError(f"{path} did not answer 200")

    def upload(self, table, **form):
        """The dataset made from a path, a DataFrame or CSV bytes."""
        name = table.name if isinstance(table, Path) else "table.csv"
        if not isinstance(table, Path | bytes):
            table = table.to_csv(index=False).encode()
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in form.items()}
        # As a file, which httpx streams. It would copy one large block again for each send.
        with table.open("rb") if isinstance(table, Path) else io.BytesIO(table) as file:
            answer = self.post("/v1/datasets", files={"file": (name, file)}, data=form)
        assert answer.status_code == 201, answer.text
        return answer.json()

    def finish(self, job, seconds=600):
        deadline = time.monotonic() + seconds
        while job["state"] in ("queued", "running"):
            assert time.monotonic() < deadline, f"the job is stuck: {job}"
            job = self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=30"}).json()
        return job

    def run(self, table, **spec):
        """The ended job, on a table or on a dataset that `upload` returned."""
        dataset = table if isinstance(table, dict) else self.upload(table)
        answer = self.post(
            "/v1/jobs", json=spec | {"dataset": dataset["id"]}, headers={"Prefer": "wait=30"}
        )
        assert answer.status_code in (201, 202), answer.text
        return self.finish(answer.json())

    def succeed(self, table, **spec):
        job = self.run(table, **spec)
        assert job["state"] == "succeeded", job["error"]
        return job

    def artifact(self, job, name, **params):
        answer = self.get(f"/v1/jobs/{job['id']}/artifacts/{name}", params=params)
        assert answer.status_code == 200, answer.text
        return answer


@contextmanager
def serving(data_dir, workers=2, until="/readyz", program=MODELPICK, cwd=None, **settings):
    """A client of a service that stops, as by Ctrl-C, when the block ends."""
    port = free_port()
    command = [program, "serve", f"--port={port}", f"--data-dir={data_dir}"]
    with (
        Path(f"{data_dir}.log").open("ab") as log,
        Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        client.process = subprocess.Popen(
            [*command, f"--workers={workers}"],
            env=environment(**settings),
            cwd=cwd,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            client.wait_until(until)
            yield client
        finally:
            client.process.send_signal(signal.SIGINT)
            try:
                client.process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(client.process.pid, signal.SIGKILL)
                raise
