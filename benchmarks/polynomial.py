"""Ridge and logistic grids over HTTP, beside scikit-learn on the same folds.

    python -m benchmarks.polynomial [ridge] [mixed] [large] [logistic] [lab]

Our time runs from submitting to the finished job, with the table uploaded and no diagnosis. Peers
run in this process on two cores, with imports and pool start-up not counted. They too refit their
winner and predict the test rows. Every repeat has a new row count, and the medians are shown.
"""

import io
import sys
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.timing import peak_memory, print_header, print_row, service, timed

DEGREES = [1, 2, 3]
LAMBDAS = np.logspace(-3, 3, 13)
FOLDS = 5
REPEATS = 3


def make_table(rows, numbers, mixed=False, classes=False):
    random = np.random.default_rng(rows)
    shared = random.normal(size=(rows, 1))
    x = (random.normal(size=(rows, numbers)) + shared / 2) / 1.25**0.5
    y = x @ random.normal(size=numbers) / numbers**0.5 + x[:, 0] * x[:, 1] / 2 + np.sin(2 * x[:, 2])
    table = pd.DataFrame(x * random.uniform(1, 50, numbers) + 100).add_prefix("x")
    if mixed:
        table = table.mask(random.random(table.shape) < 0.05)
        for name, count in (("region", 12), ("kind", 5)):
            codes = random.integers(count, size=rows)
            table[name] = np.char.add(name, codes.astype(str))
            y += random.normal(size=count)[codes] / 2
    noisy = y + (random.logistic(size=rows) if classes else random.normal(size=rows))
    return table.assign(y=(noisy > 0).astype(int) if classes else noisy)


@dataclass(frozen=True)
class Task:
    """The rows that we trained on, with our folds, and the test rows."""

    x: object
    y: np.ndarray
    folds: list
    test: object

    @classmethod
    def of(cls, table, split):
        x, train = table.drop(columns="y"), (split["part"] == "train").to_numpy()
        x = x.to_numpy() if (x.dtypes == "float64").all() else x
        folds = list(PredefinedSplit(split["fold"][train]).split())
        return cls(x[train], table["y"].to_numpy()[train], folds, x[~train])

    def rows(self, positions):
        return getattr(self.x, "iloc", self.x)[positions]

    def terms(self, degree):
        """A pipeline from raw rows to scaled terms."""
        powers = [StandardScaler(), PolynomialFeatures(degree, include_bias=False)]
        if isinstance(self.x, np.ndarray):
            return make_pipeline(*powers, StandardScaler(copy=False))
        numbers = list(self.x.select_dtypes("number"))
        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(), *powers), numbers),
            (MissingIndicator(), numbers),
            remainder=OneHotEncoder(sparse_output=False),
        )
        return make_pipeline(columns, StandardScaler(copy=False))


def grid_search(task, model, penalties, scoring):
    grid = {"terms": [task.terms(degree) for degree in DEGREES], **penalties}
    pipeline = Pipeline([("terms", "passthrough"), ("model", model)])
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=task.folds, n_jobs=2)
    search.fit(task.x, task.y).predict(task.test)
    return -search.best_score_


def ridge_grid_search(task):
    return grid_search(task, Ridge(), {"model__alpha": LAMBDAS}, "neg_mean_squared_error")


def logistic_grid_search(task):
    model = LogisticRegression(max_iter=1000)
    return grid_search(task, model, {"model__C": 1 / LAMBDAS}, "neg_log_loss")


def hand_loop(task):
    """For each fold and degree, one Gram matrix and one eigendecomposition serve every λ."""

    def errors(degree, train, cv):
        terms, level = task.terms(degree), task.y[train].mean()
        x = terms.fit_transform(task.rows(train))
        squares, vectors = np.linalg.eigh(x.T @ x)
        along = (task.y[train] - level) @ x @ vectors
        weights = vectors @ (along[:, None] / (squares[:, None] + LAMBDAS))
        predicted = terms.transform(task.rows(cv)) @ weights + level
        return np.square(predicted - task.y[cv, None]).mean(axis=0)

    with threadpool_limits(1):
        calls = (delayed(errors)(degree, *fold) for degree in DEGREES for fold in task.folds)
        found = Parallel(2, prefer="threads")(calls)
    means = np.reshape(found, (len(DEGREES), FOLDS, -1)).mean(axis=1)
    degree, penalty = np.unravel_index(means.argmin(), means.shape)
    winner = make_pipeline(task.terms(DEGREES[degree]), Ridge(LAMBDAS[penalty], copy_X=False))
    winner.fit(task.x, task.y).predict(task.test)
    return means.min()


def best_over_degrees(task, make_model, error_of):
    """The terms are scaled once on all rows, which is less work than doing so fold by fold."""
    fitted = [make_pipeline(task.terms(d), make_model()).fit(task.x, task.y) for d in DEGREES]
    winner = min(fitted, key=lambda pipeline: error_of(pipeline[-1]))
    winner.predict(task.test)
    return error_of(winner[-1])


def ridge_cv(task):
    """Leave-one-out in closed form. Given the folds, RidgeCV only calls GridSearchCV."""
    return best_over_degrees(task, partial(RidgeCV, LAMBDAS), lambda model: -model.best_score_)


def logistic_cv(solver, task):
    make_model = partial(
        LogisticRegressionCV,
        Cs=np.sort(1 / LAMBDAS),
        l1_ratios=[0],
        cv=task.folds,
        scoring="neg_log_loss",
        solver=solver,
        max_iter=1000,
        n_jobs=2,
        use_legacy_attributes=False,
    )
    return best_over_degrees(task, make_model, lambda model: -model.scores_.mean(axis=0).max())


def ridge_peers(target):
    return {"Hand loop": (hand_loop, target), "RidgeCV, leave-one-out": (ridge_cv, target)}


CASES = {
    "ridge": (
        "Ridge, 20,000 × 8",
        {"rows": 20_000, "numbers": 8},
        {"GridSearchCV": (ridge_grid_search, 20), **ridge_peers(2)},
    ),
    "mixed": (
        "With missing values and two categories",
        {"rows": 20_000, "numbers": 8, "mixed": True},
        ridge_peers(2),
    ),
    "large": ("Ridge, 200,000 × 10", {"rows": 200_000, "numbers": 10}, ridge_peers(6)),
    "logistic": (
        "Logistic, 20,000 × 8",
        {"rows": 20_000, "numbers": 8, "classes": True},
        {
            "GridSearchCV": (logistic_grid_search, 10),
            "LogisticRegressionCV, lbfgs": (partial(logistic_cv, "lbfgs"), 2),
            "LogisticRegressionCV, newton-cholesky": (partial(logistic_cv, "newton-cholesky"), 2),
        },
    ),
}


def start_pool():
    """Have joblib's two processes running, with scikit-learn imported."""
    Parallel(2)(delayed(Ridge)() for _ in range(8))


def submit(client, table, **spec):
    return timed(client.succeed, client.upload(table), target="y", diagnose=False, **spec)


def run_case(client, title, shape, peers):
    ours, theirs, megabytes = [], {name: [] for name in peers}, 0
    spec = {
        "metric": "log_loss" if shape.get("classes") else "mse",
        "split": {"folds": FOLDS},
        "candidates": [{"family": "polynomial", "degree": DEGREES, "lambda": LAMBDAS.tolist()}],
    }
    for repeat in range(REPEATS):
        table = make_table(**shape | {"rows": shape["rows"] + repeat})
        job, seconds = submit(client, table, **spec)
        ours.append(seconds)
        split = pd.read_csv(io.BytesIO(client.artifact(job, "split.csv").content))
        start_pool()
        # The slowest peers run once, on the first table, whose errors are the ones shown.
        for name, (peer, _) in peers.items():
            if not theirs[name] or theirs[name][0][1] < 2:
                theirs[name].append(timed(peer, Task.of(table, split)))
        if not repeat:
            error = job["result"]["selected"]["cv_error"]
            # In a run of its own, because watching takes processor time.
            with peak_memory(client.process.pid) as peaks:
                submit(client, table[1:], **spec)
            megabytes = max(peaks.values())
    for name, (_, target) in peers.items():
        seconds = median(seconds for _, seconds in theirs[name])
        times = median(ours), name, seconds, f"{seconds / median(ours):.1f}×", f"{target}×"
        print_row(title, *times, f"{error:.8f}", f"{theirs[name][0][0]:.8f}", round(megabytes))


def run_lab(client):
    """A table like the lab's: one column and a curved target."""
    times = []
    for seed in range(3 * REPEATS):
        x = np.linspace(1_650, 3_650, 50)
        y = 800 - (x - 3_650) ** 2 / 11_000 + np.random.default_rng(seed).normal(0, 10, 50)
        candidates = [{"family": "polynomial", "degree": list(range(1, 11))}]
        times.append(submit(client, pd.DataFrame({"x": x, "y": y}), candidates=candidates)[1])
    print_row("50 rows, degrees 1–10", median(times), "", "", "", "about 0.1 s", "", "", "")


def main(names):
    print_header(
        "Job", "Ours, s", "Peer", "Peer, s", "Ratio", "Target", "Our cv", "Peer's cv", "Worker, MB"
    )
    with service() as client:
        for name in names or [*CASES, "lab"]:
            if name == "lab":
                run_lab(client)
            else:
                run_case(client, *CASES[name])


if __name__ == "__main__":
    main(sys.argv[1:])
