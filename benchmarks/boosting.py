"""Boosting on 5 folds against LightGBM itself.

    python -m benchmarks.boosting FOLDER_OF_REAL_TABLES [TABLE ...]

Ours runs over HTTP, from submitting to the stored winner, with the table uploaded. The peers get
the same folds and both cores, with their processes already started, and also refit their winner.
Categories are given to both as whole numbers, so that the errors can be compared.
"""

import io
import sys
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks.automl.tables import load
from benchmarks.timing import print_header, print_row, service, timed

TABLES = ["ames_housing", "phoneme", "california_housing", "adult", "diamonds"]
GRID_TABLES = ["phoneme", "california_housing"]
SIZES = {"max_leaves": [15, 31, 63], "iterations": [300]}
GRID = {
    "learning_rate": [0.03, 0.1, 0.3],
    "max_leaves": [7, 15, 31],
    "iterations": [25, 50, 100, 200],
}
THEIR_NAMES = {
    "learning_rate": "learning_rate",
    "max_leaves": "num_leaves",
    "iterations": "n_estimators",
}


def numeric_table(folder, name):
    problem = load(folder, name)
    table = pd.concat([problem.train, problem.test]).rename(columns={problem.target: "target"})
    classifies = problem.task == "classification"
    for column in table:
        if table[column].dtype.kind not in "if" or (classifies and column == "target"):
            table[column] = pd.factorize(table[column])[0]
    return table, classifies


def ours(client, dataset, table, classifies, grid):
    spec = {
        "target": "target",
        "features": list(table.columns.drop("target")),
        "task": "classification" if classifies else "regression",
        "metric": "log_loss" if classifies else "mse",
        "split": {"folds": 5},
        "candidates": [{"family": "boosting", **grid}],
        "diagnose": False,
    }
    return client.succeed(dataset, **spec)


def their_settings(grid):
    names = [THEIR_NAMES[name] for name in grid]
    return [dict(zip(names, values, strict=True)) for values in product(*grid.values())]


def train(x, y, classifies, setting, threads):
    objective = "binary" if classifies else "regression"
    parameters = {"objective": objective, "num_threads": threads, "verbosity": -1, **setting}
    return lightgbm.train(parameters, lightgbm.Dataset(x, y))


def fold_error(x, y, is_cv, classifies, setting):
    model = train(x[~is_cv], y[~is_cv], classifies, setting, threads=1)
    error = log_loss if classifies else mean_squared_error
    return error(y[is_cv], model.predict(x[is_cv], num_threads=1))


def train_loop(x, y, folds, classifies, grid):
    settings = their_settings(grid)
    tasks = product(settings, np.unique(folds))
    errors = Parallel(2)(delayed(fold_error)(x, y, folds == k, classifies, s) for s, k in tasks)
    means = np.reshape(errors, (len(settings), -1)).mean(axis=1)
    train(x, y, classifies, settings[means.argmin()], threads=2)
    return settings, means


def grid_search(x, y, folds, classifies, grid):
    kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    search = GridSearchCV(
        kind(n_jobs=1, verbosity=-1),
        {THEIR_NAMES[name]: values for name, values in grid.items()},
        scoring="neg_log_loss" if classifies else "neg_mean_squared_error",
        cv=PredefinedSplit(folds),
        n_jobs=2,
    ).fit(x, y)
    return search.cv_results_["params"], -search.cv_results_["mean_test_score"]


def largest_difference(job, grid, settings, errors):
    """Between a candidate's cv error and the peer's, as a share of the latter."""
    differences = []
    for candidate in job["result"]["candidates"]:
        setting = {THEIR_NAMES[name]: candidate["spec"][name] for name in grid}
        differences.append(abs(candidate["cv_error"] / errors[settings.index(setting)] - 1))
    return max(differences)


def compare(client, folder, name, peer, grid, target):
    table, classifies = numeric_table(folder, name)
    dataset = client.upload(table)
    job = ours(client, dataset, table, classifies, {"iterations": 1})
    split = pd.read_csv(io.BytesIO(client.artifact(job, "split.csv").content))
    split = split[split["part"] == "train"]
    x = table.iloc[split["row"]].astype(float)
    y = x.pop("target")
    problem = x.to_numpy(), y.to_numpy(), split["fold"].to_numpy(), classifies
    peer(*problem, {"iterations": [1, 2]})
    job, our_time = timed(ours, client, dataset, table, classifies, grid)
    results, their_time = timed(peer, *problem, grid)
    label = f"{name}, {len(table):,} × {x.shape[1]}"
    difference = largest_difference(job, grid, *results)
    print_row(label, peer.__name__, our_time, their_time, their_time / our_time, target, difference)


def main(folder, *names):
    print_header("Table", "Peer", "modelpick, s", "Peer, s", "Ratio", "Target", "Errors differ by")
    with service() as client:
        for name in names or TABLES:
            compare(client, Path(folder), name, train_loop, SIZES, 1)
        for name in names or TABLES:
            if name in GRID_TABLES:
                compare(client, Path(folder), name, grid_search, GRID, 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
