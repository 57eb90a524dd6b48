"""Keep jobs that this version left unfinished: python -m tests.lifecycle.snapshot_unfinished

Run it for each release. Every later version must finish them.
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from engine.context import Context, never_cancelled
from engine.job import JobRunner
from schemas.settings import Settings
from schemas.spec import Spec
from service.access import NOBODY
from service.datasets.service import prepare_rows, save
from service.jobs.planning.plan import make_plan
from store import Store
from tests.lifecycle.snapshot import CANDIDATES, STORED
from tests.lifecycle.work import table

UNFINISHED = STORED / "unfinished"


def work_until(store, job_id, is_last):
    """As a worker that is stopped once it holds a claim for which `is_last` is true."""
    claims = store.claims
    plan = claims.plan(job_id)
    job, claim = JobRunner(plan, claims.table(plan)), claims.take(job_id)
    while not is_last(claim, done := claims.history(job_id)[1]):
        context = Context(lambda key: claims.blob(job_id, key), never_cancelled, claim.deadline)
        if claim.unit:
            claim = claims.finish(claim, job.run(claim.unit, context), more=True)
        else:
            step = job.advance(claims.history(job_id)[0], done, context)
            claim = claims.open_round(claim, step, more=True)
    store.leases.give_back(job_id, claim.token, "worker_stopped")


def before_export(claim, done):
    return claim.unit and claim.unit.kind == "export"


def before_closing(claim, done):
    return not claim.unit and any(each.unit.kind == "export" for each in done)


def after_one_fit(claim, done):
    return len(done) == 1


def write_snapshot():
    rows = table(80).assign(y=lambda rows: rows.y + 100)
    blend = {"family": "blend", "members": CANDIDATES[2:]}
    jobs = [
        ({"candidates": CANDIDATES[:1]}, None),
        *(({"candidates": [each]}, before_export) for each in CANDIDATES),
        ({"candidates": [blend]}, before_closing),
        ({"candidates": CANDIDATES, "split": {"folds": 3}}, after_one_fit),
        ({"time_limit": 2}, after_one_fit),
    ]
    with tempfile.TemporaryDirectory() as temporary:
        settings = Settings(data_dir=Path(temporary) / "data")
        store, prepared = Store(settings), prepare_rows(rows.to_dict("records"), settings)
        save(store, prepared, NOBODY)
        for options, is_last in jobs:
            spec = Spec(dataset=prepared.dataset.id, target="y", **options)
            job = store.jobs.create(make_plan(spec, prepared.dataset, settings), owner=NOBODY)
            if is_last:
                work_until(store, job.id, is_last)
        store.close()
        shutil.rmtree(settings.data_dir / "queue")
        return shutil.make_archive(UNFINISHED / version("modelpick"), "gztar", temporary)


if __name__ == "__main__":
    print(write_snapshot())
