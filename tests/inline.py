"""Whole jobs run in this process, with no service, for tests of the engine."""

import io

import numpy as np
import pandas as pd

from engine.evaluation.metrics import metrics_for
from engine.job import JobRunner
from engine.rehearsal import run_here
from engine.search.auto.rounds import fold_count
from schemas.artifacts import ROWS_FILE
from schemas.datasets import Column
from schemas.spec import Spec
from schemas.work import Plan


def plan_for(frame, text=(), **spec):
    """Strings are categories or `text`. A target of strings or integers means classification."""
    columns, typed = [], {}
    for name, cells in frame.items():
        if cells.dtype.kind == "M":
            kind, typed[name] = "datetime", (cells - pd.Timestamp(0)).dt.total_seconds()
        elif cells.dtype.kind in "if":
            kind, typed[name] = "number", cells.astype(float)
        else:
            kind, typed[name] = "text" if name in text else "category", cells.astype("str")
        missing = int(cells.isna().sum())
        columns.append(Column(name=name, type=kind, missing=missing, distinct=cells.nunique()))
    regression = frame[spec["target"]].dtype.kind == "f"
    task = spec.get("task", "regression" if regression else "classification")
    split = {"method": "random", "stratify": task == "classification"} | spec.get("split", {})
    unused = [spec["target"], split.get("column"), *spec.get("exclude", [])]
    defaults = {
        "task": task,
        "metric": metrics_for(task)[0],
        "features": [name for name in frame if name not in unused],
        "time_limit": 3600 if "candidates" in spec else 30,
    }
    resolved = defaults | spec
    if "candidates" not in spec and not {"folds", "cv"} & set(split):
        split["folds"] = fold_count(len(frame), resolved["time_limit"])
    resolved = Spec.model_validate(resolved | {"split": split})
    candidates = [each for grid in resolved.candidates for each in grid.expand()]
    plan = Plan(spec=resolved, columns=columns, candidates=candidates)
    return plan, pd.DataFrame(typed).to_parquet(index=False)


def job_for(columns, **spec):
    """With the split and the leaks left open, as the service leaves them."""
    split = {"method": "auto"} | spec.get("split", {})
    plan, parquet = plan_for(pd.DataFrame(columns), **spec | {"split": split})
    return JobRunner(plan.model_copy(update={"drops_leaks": "features" not in spec}), parquet)


def run_inline(columns, **spec):
    """The job's Outcome, from a DataFrame or a dict of columns."""
    return run_here(job_for(columns, **spec))


def rows_of(outcome):
    """row, part, fold, actual and predicted, for each row of the table."""
    rows = pd.read_parquet(io.BytesIO(outcome.files[ROWS_FILE]))
    return rows.assign(part=np.asarray(rows["part"], str))
