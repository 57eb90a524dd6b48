"""Run FLAML or AutoGluon on every table. Start it with that tool's own Python.

python benchmarks/automl/peer.py flaml TABLES_FOLDER flaml.json
"""

import json
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from sklearn.metrics import log_loss, root_mean_squared_error
from tables import HELD_OUT, TUNING, load

SECONDS = 20
CORES = 2


def flaml(problem):
    from flaml import AutoML

    regression = problem.task == "regression"
    tool = AutoML()
    started = time.perf_counter()
    tool.fit(
        problem.train.drop(columns=problem.target),
        problem.train[problem.target],
        task=problem.task,
        metric="rmse" if regression else "log_loss",
        time_budget=SECONDS,
        n_jobs=CORES,
        seed=1,
        verbose=0,
    )
    seconds = time.perf_counter() - started
    features = problem.test.drop(columns=problem.target)
    predicted = tool.predict(features) if regression else tool.predict_proba(features)
    return predicted, seconds, tool.best_estimator


def autogluon(problem):
    from autogluon.tabular import TabularPredictor

    regression = problem.task == "regression"
    with tempfile.TemporaryDirectory() as folder:
        tool = TabularPredictor(
            problem.target,
            problem_type="regression" if regression else None,
            eval_metric="root_mean_squared_error" if regression else "log_loss",
            path=folder,
            verbosity=0,
        )
        started = time.perf_counter()
        tool.fit(problem.train, time_limit=SECONDS, num_cpus=CORES)
        seconds = time.perf_counter() - started
        features = problem.test.drop(columns=problem.target)
        if regression:
            predicted = tool.predict(features)
        else:
            predicted = tool.predict_proba(features).sort_index(axis=1)
        return predicted.to_numpy(), seconds, ", ".join(tool.model_names())


def main(name, folder, out):
    fit, package = {"flaml": (flaml, "flaml"), "autogluon": (autogluon, "autogluon.tabular")}[name]
    results = {"version": version(package), "tables": {}}
    for table in TUNING | HELD_OUT:
        problem = load(Path(folder), table)
        predicted, seconds, models = fit(problem)
        metric = root_mean_squared_error if problem.task == "regression" else log_loss
        error = float(metric(problem.test[problem.target], predicted))
        results["tables"][table] = {"error": error, "seconds": seconds, "models": models}
        print(f"{table}: {error:.5g} in {seconds:.1f} s ({models})", flush=True)
        Path(out).write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
