"""`modelpick run`'s side of the HTTP API. Whatever goes wrong ends the command with its cause."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import httpx
from pydantic import ValidationError

from schemas.datasets import ReadOptions
from schemas.errors import Problem
from schemas.jobs import Job
from service.cli.options import option_hints
from service.cli.private import PrivateService
from service.cli.run.text import stop

# A job outlives a restart of the service, so its client waits that long too.
_PATIENCE_SECONDS = 30
_LOG_LINES = 30
# Keys and form fields that a refusal may ask for, and that have an option of their own.
_OPTIONS = ("task", "time_limit", *ReadOptions.model_fields)
_RESTARTING = (502, 503, 504)
# Reading a large table takes the service a while after the last byte has been sent.
_TIMEOUT = httpx.Timeout(900, connect=10)


@dataclass(frozen=True)
class Answer:
    """A job, and the JSON that it came as."""

    job: Job
    text: str


@dataclass(frozen=True)
class Client:
    http: httpx.Client
    private: PrivateService | None

    def submit(self, table: Path, spec: Mapping[str, Any], form: Mapping[str, Any]) -> Answer:
        fields = {name: value for name, value in form.items() if value is not None}
        name = table.name.encode(errors="replace").decode()
        with table.open("rb") as file:
            fields["spec"] = json.dumps(spec)
            return self._job(self.http.post("/v1/jobs", data=fields, files={"file": (name, file)}))

    def wait(self, job_id: str, seconds: float) -> Answer:
        """The job when it ends, or as it is after these seconds."""
        path, headers = f"/v1/jobs/{job_id}", {"Prefer": f"wait={seconds}"}
        give_up = time.monotonic() + seconds + _PATIENCE_SECONDS
        while True:
            if self.private and self.private.worker.poll() is not None:
                stop("The private service's worker exited.", *self._last_logged())
            with suppress(httpx.TransportError):
                response = self.http.get(path, headers=headers, timeout=seconds + 30)
                if response.status_code not in _RESTARTING:
                    return self._job(response)
            if time.monotonic() > give_up:
                stop(f"The service stopped answering. Job {job_id} may still end there.")
            time.sleep(0.5)

    def cancel(self, job_id: str) -> bool:
        with suppress(httpx.TransportError):
            return self.http.post(f"/v1/jobs/{job_id}/cancel", timeout=15).is_success
        return False

    def download(self, job_id: str, name: str, folder: Path) -> None:
        with self.http.stream("GET", f"/v1/jobs/{job_id}/artifacts/{name}") as response:
            if not response.is_success:
                self._refused(response, f"The {name} of job {job_id} could not be downloaded")
            with (folder / name).open("wb") as file:
                file.writelines(response.iter_bytes())

    def dataset(self, job: Job) -> Any:
        """The profile of the job's table, as JSON."""
        response = self.http.get(f"/v1/datasets/{job.spec.dataset}")
        if not response.is_success:
            self._refused(response, f"The dataset of job {job.id} could not be read")
        return response.json()

    def stop_for(self, problem: Problem, outcome: str) -> NoReturn:
        faults = [each for each in problem.errors if each.detail not in problem.detail]
        lines = [f"  {fault.pointer}: {fault.detail}" for fault in faults]
        lines += option_hints(problem.detail, _OPTIONS)
        if problem.status == 401:
            lines.append("modelpick run sends the key that is in MODELPICK_API_KEY.")
        if problem.status == 500:
            lines += self._last_logged()
        stop(f"{outcome} ({problem.code}): {problem.detail}", *lines)

    def _last_logged(self) -> list[str]:
        """A private service's log goes with it, so this is the only chance to read it."""
        if not self.private:
            return []
        # A traceback is logged just after the answer that tells of it.
        time.sleep(0.2)
        text = self.private.log.read_text(errors="replace").replace("\\n", "\n")
        return ["The end of the log:", *text.splitlines()[-_LOG_LINES:]]

    def _job(self, response: httpx.Response) -> Answer:
        if response.is_success:
            with suppress(ValidationError):
                # A newer service may say more than this client knows.
                job = Job.model_validate_json(response.content, extra="ignore")
                return Answer(job, response.text)
        return self._refused(response, "The job was refused")

    def _refused(self, response: httpx.Response, outcome: str) -> NoReturn:
        with suppress(ValidationError):
            self.stop_for(Problem.model_validate_json(response.read(), extra="ignore"), outcome)
        stop(
            f"{response.url.netloc.decode()} answered {response.status_code} "
            f"{response.reason_phrase}, and not as modelpick does. Check --url."
        )


@contextmanager
def connect(service: str | PrivateService) -> Iterator[Client]:
    """To a URL, or to a private service, which no proxy may stand in front of."""
    if isinstance(service, str):
        url, key, private = service, os.environ.get("MODELPICK_API_KEY", "").strip(), None
    else:
        url, key, private = service.url, service.key, service
    try:
        base = httpx.URL(url)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        stop("--url must look like http://127.0.0.1:8000 or https://models.example.com.", status=2)
    if not (key.isascii() and key.isprintable()):
        stop("MODELPICK_API_KEY holds a character that a key cannot have.", status=2)
    try:
        with httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=_TIMEOUT,
            trust_env=not private,
            # Loading the certificates takes a while, and no redirect is followed.
            verify=base.scheme == "https",
        ) as http:
            yield Client(http, private)
    except httpx.RequestError as error:
        cause = str(error).rstrip(".") or type(error).__name__
        stop(
            f"The service at {base.netloc.decode()} could not be reached: {cause}. "
            "Check --url, or leave it out to use a private service."
        )
