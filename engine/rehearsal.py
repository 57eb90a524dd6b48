"""A whole job in this process, with no ledger and no other worker."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.context import Context, never_cancelled
from engine.job import JobRunner
from schemas.candidates import Polynomial
from schemas.datasets import Column
from schemas.spec import Spec
from schemas.work import Done, Outcome, Plan


def run_here(job: JobRunner, clock: Callable[[], float] = time.time) -> Outcome:
    result, deadline = None, clock() + (job.plan.spec.time_limit or 0)
    blobs: dict[str, bytes] = {}
    done: list[Done] = []
    rounds = count()
    context = Context(blobs.__getitem__, never_cancelled, deadline, clock=clock)
    while not isinstance(step := job.advance(result, done, context), Outcome):
        result, number = step.result, next(rounds)
        for unit in step.units:
            output = job.run(unit, context)
            blobs[unit.key] = output.blob or b""
            context = replace(context, reserve=max(context.reserve, output.reserve))
            done.append(Done(unit, number, output.scores, output.blob is not None))
    return step


def rehearse() -> None:
    """Run a tiny job, so that no real one waits for validators and lazy imports."""
    x = np.linspace(0, 1, 50)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"x": x, "y": np.sin(9 * x)}), sink)
    plan = Plan(
        spec=Spec(target="y", task="regression", metric="mse", features=["x"], time_limit=60),
        columns=[Column(name=name, type="number", missing=0, distinct=len(x)) for name in "xy"],
        candidates=[Polynomial(), Polynomial(degree=3)],
    )
    run_here(JobRunner(plan, bytes(sink.getvalue())))
