"""Submit a job, follow it to its end, save its artifacts and print its result."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

from engine.wording import figure
from schemas.artifacts import ARTIFACTS
from schemas.jobs import UNFINISHED, Job
from service.cli.run.client import Answer, Client
from service.cli.run.display import print_result
from service.cli.run.folder import JOB_FILE, NEXT_SPEC_FILE, PROFILE_FILE, OutputFolder
from service.cli.run.ledger import PrivateLedger
from service.cli.run.text import inert, stop, warn
from service.reports.summary import Summary


@contextmanager
def _progress_bar(queued: str) -> Iterator[Callable[[Job], None]]:
    columns = SpinnerColumn(), "{task.description}", BarColumn(24), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, "{task.fields[best]}", console=console, transient=True) as bar:
        task = bar.add_task("Reading the table", total=None, best="")

        def show(job: Job) -> None:
            done, total = job.progress.done, job.progress.total
            candidates = job.result.candidates if job.result else []
            errors = [each.cv_error for each in candidates if each.cv_error is not None]
            best = f"best cv error {figure(min(errors))}" if errors else ""
            if job.state == "queued":
                bar.update(task, description=queued)
            else:
                doing = f"Fitting {done}/{total}"
                bar.update(task, description=doing, completed=done, total=total, best=best)

        yield show


def _follow(client: Client, answer: Answer, show: Callable[[Job], None] | None) -> Answer:
    try:
        while answer.job.state in UNFINISHED:
            if show:
                show(answer.job)
            answer = client.wait(answer.job.id, seconds=0.5 if show else 5)
    except KeyboardInterrupt:
        fate = "was cancelled" if client.cancel(answer.job.id) else "could not be cancelled"
        stop(f"Interrupted. Job {answer.job.id} {fate}.", status=130)
    return answer


def _save(client: Client, answer: Answer, summary: Summary, folder: OutputFolder) -> list[str]:
    with folder.replacing() as scratch:
        saved = [name for name in ARTIFACTS if name in summary.result.artifacts]
        for name in saved:
            client.download(answer.job.id, name, scratch)
        documents = {JOB_FILE: json.loads(answer.text), PROFILE_FILE: client.dataset(answer.job)}
        if summary.next_job:
            documents[NEXT_SPEC_FILE] = summary.next_job.spec
        for name, document in documents.items():
            (scratch / name).write_text(json.dumps(document, indent=2) + "\n")
    return [*saved, *documents]


def run_job(
    client: Client,
    table: Path,
    spec: Mapping[str, Any],
    form: Mapping[str, Any],
    folder: OutputFolder,
    *,
    as_json: bool,
) -> None:
    ledger = PrivateLedger(folder.path) if client.private else None
    if ledger:
        ledger.recall_looks()
    if sys.stderr.isatty() and not as_json:
        with _progress_bar("Warming up" if client.private else "Waiting for a worker") as show:
            answer = _follow(client, client.submit(table, spec, form), show)
    else:
        answer = _follow(client, client.submit(table, spec, form), None)

    job = answer.job
    if job.state == "succeeded":
        summary = Summary.of(job)
        saved = _save(client, answer, summary, folder)
        if ledger:
            ledger.keep_looks(job.id)
        if not as_json:
            print_result(summary, folder.path, saved)
    if as_json:
        typer.echo(inert(answer.text).encode())
    if ledger and job.spec.webhook and not ledger.webhook_delivered():
        warn("The webhook was not delivered. Only a lasting service, at --url, tries it again.")
    if job.error:
        client.stop_for(job.error, "The job failed")
    if job.state != "succeeded":
        stop(f"Job {job.id} was {job.state}.")
