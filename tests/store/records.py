"""Small records to store. The store never looks inside a table or a file, so any bytes will do."""

import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlalchemy import update

from schemas.candidates import Polynomial
from schemas.datasets import Dataset, Read
from schemas.errors import ProblemError
from schemas.results import Baseline, Candidate, Result, Rows
from schemas.spec import Spec
from schemas.work import FoldScore, Outcome, Output, Plan, Round, Unit
from store.ids import new_id
from store.tables import jobs


@contextmanager
def refused(status, code):
    with pytest.raises(ProblemError) as caught:
        yield
    assert (caught.value.problem.status, caught.value.problem.code) == (status, code)


def add_dataset(store, owner="ann", content=b"table", digest="digest"):
    dataset = Dataset(
        id=new_id(),
        name="table.csv",
        created_at=datetime.now(UTC),
        rows=1,
        columns=[],
        read=Read(format="csv"),
        digest=digest,
    )
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        store.datasets.add(dataset, Path(file.name), owner=owner)
    return dataset


def plan_on(dataset, target="y", **spec):
    spec = Spec(dataset=dataset.id, target=target, time_limit=60, **spec)
    return Plan(spec=spec, columns=[], candidates=[Polynomial()])


def add_job(store, owner="ann", **options):
    return store.jobs.create(plan_on(add_dataset(store, owner)), owner=owner, **options)


def result_with(candidates):
    return Result(
        task="regression",
        metric="mse",
        rows=Rows(train=3, cv=1, test=1),
        baseline=Baseline(train_error=9, cv_error=9),
        candidates=[Candidate(id=f"c{n}", spec=Polynomial()) for n in range(candidates)],
    )


def round_of(count):
    """A unit for each of so many candidates."""
    units = [
        Unit(key=f"u{n}", kind="fit", candidates={f"c{n}": Polynomial()}) for n in range(count)
    ]
    return Round(result_with(count), units, folds=1)


def start_round(store, job, count):
    """As a later round, so that all its units are left waiting."""
    with store.database.writing() as transaction:
        transaction.run(update(jobs).filter_by(id=job.id).values(round=1))
    store.claims.open_round(store.claims.take(job.id), round_of(count))


def scored(claim, error=1.0, **output):
    scores = [FoldScore(candidate=name, fold=0, cv_error=error) for name in claim.unit.candidates]
    return Output(scores, **output)


def succeed(store, job, files=None, look=None, owner="ann"):
    outcome = Outcome(result_with(0), files or {"model.onnx": b"model"}, look)
    store.claims.close(store.claims.take(job.id), outcome)
    return store.jobs.get(job.id, owner=owner)
