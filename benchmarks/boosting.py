"""A boosting grid of 3 rates × 3 sizes × 4 iteration counts on 5 folds, against GridSearchCV.

Ours runs over HTTP, from the upload to the stored winner. GridSearchCV gets the same folds and
every core, with its processes already started, and also refits its winner.
"""

import io
import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks.timing import print_header, print_row, service, timed

TARGET = 2
# Rows, columns and classes.
CASES = {
    "small": (1_000, 8, 0),
    "regression": (20_000, 10, 0),
    "two_classes": (10_000, 20, 2),
}
# Each of our parameters, with scikit-learn's name for it and its values.
GRID = {
    "learning_rate": ("learning_rate", [0.03, 0.1, 0.3]),
    "max_leaves": ("max_leaf_nodes", [7, 15, 31]),
    "iterations": ("max_iter", [25, 50, 100, 200]),
}


def make_table(rows, columns, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)).round(4)
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] + random.normal(size=rows) / 2
    table = pd.DataFrame(x).add_prefix("x")
    return table.assign(y=(y > 0).astype(int) if classes else y.round(4))


def ours(client, table, classes):
    grid = {name: values for name, (_, values) in GRID.items()}
    return client.succeed(
        table,
        target="y",
        metric="log_loss" if classes else "mse",
        split={"folds": 5},
        candidates=[{"family": "boosting", **grid}],
        diagnose=False,
    )


def grid_search(table, folds, classes, grid):
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    return GridSearchCV(
        kind(early_stopping=False),
        grid,
        scoring="neg_log_loss" if classes else "neg_mean_squared_error",
        cv=PredefinedSplit(folds),
        n_jobs=-1,
    ).fit(table.drop(columns="y").to_numpy(), table["y"].to_numpy())


def largest_difference(job, search):
    """Between a candidate's cv error and GridSearchCV's, as a share of the latter."""
    results, differences = search.cv_results_, []
    for candidate in job["result"]["candidates"]:
        parameters = {theirs: candidate["spec"][name] for name, (theirs, _) in GRID.items()}
        expected = -results["mean_test_score"][results["params"].index(parameters)]
        differences.append(abs(candidate["cv_error"] / expected - 1))
    return max(differences)


def main(names):
    print_header("Table", "modelpick, s", "GridSearchCV, s", "Ratio", "Target", "Errors differ by")
    with service() as client:
        for name in names or CASES:
            rows, columns, classes = CASES[name]
            table = make_table(rows, columns, classes)
            job, our_seconds = timed(ours, client, table.to_csv(index=False).encode(), classes)
            split = pd.read_csv(io.BytesIO(client.artifact(job, "split.csv").content))
            train = split[split["part"] == "train"]
            problem = table.iloc[train["row"]], train["fold"], classes
            grid_search(*problem, {"max_iter": [1, 2]})
            search, their_seconds = timed(grid_search, *problem, dict(GRID.values()))
            print_row(
                f"{name}, {rows:,} × {columns}",
                our_seconds,
                their_seconds,
                their_seconds / our_seconds,
                TARGET,
                largest_difference(job, search),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
