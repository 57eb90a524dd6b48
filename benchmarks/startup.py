"""Start-up: `--help`, `modelpick run` against a script for the same job, and an idle service."""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.timing import print_header, print_row, service, timed
from tests.serving import MODELPICK, environment

EXAMPLES = Path(__file__).parents[1] / "examples"

# The example job as a user would write it. It has no interval, diagnosis or report.
EXAMPLE_SCRIPT = """
import json, sys
import joblib, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

table = pd.read_csv(sys.argv[1], parse_dates=["sold_on"]).drop(columns="id")
grid = json.load(open(sys.argv[2]))["candidates"][0]
table["sold_on"] = table["sold_on"].astype("int64")
y = table.pop("price")
words = ["district", "condition"]
numbers = [name for name in table if name not in words]
x_train, x_rest, y_train, y_rest = train_test_split(table, y, test_size=0.4, random_state=1)
x_cv, x_test, y_cv, y_test = train_test_split(x_rest, y_rest, test_size=0.5, random_state=1)

fits = []
for degree in grid["degree"]:
    powers = PolynomialFeatures(degree, include_bias=False)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler(), powers), numbers),
        (MissingIndicator(error_on_new=False), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), words),
    )
    terms = make_pipeline(columns, StandardScaler())
    train, cv = terms.fit_transform(x_train), terms.transform(x_cv)
    for alpha in grid["lambda"]:
        ridge = Ridge(alpha).fit(train, y_train)
        fits.append((mean_squared_error(y_cv, ridge.predict(cv)), make_pipeline(terms, ridge)))
_, best = min(fits, key=lambda fit: fit[0])
joblib.dump(best, "model.joblib")
pd.DataFrame({"actual": y, "predicted": best.predict(table)}).to_csv("predictions.csv")
print(mean_squared_error(y_test, best.predict(x_test)) / 2)
"""

# Nearly all of its time is its imports, so it is the harder one to match.
TINY_SCRIPT = """
import sys
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

train, rest = train_test_split(pd.read_csv(sys.argv[1]).to_numpy(), test_size=0.4, random_state=1)
cv, test = train_test_split(rest, test_size=0.5, random_state=1)

def error(model, rows):
    return ((model.predict(rows[:, :1]) - rows[:, 1]) ** 2).mean() / 2

models = [
    make_pipeline(
        StandardScaler(), PolynomialFeatures(degree), StandardScaler(), LinearRegression()
    ).fit(train[:, :1], train[:, 1])
    for degree in range(1, 11)
]
print(error(min(models, key=lambda model: error(model, cv)), test))
"""


def output_of(*command):
    variables = environment()
    # An installed package has its bytecode, so the first round is allowed to write it.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    return done.stdout


def race(rounds, *commands):
    """Each command's output and median seconds. They take turns, after an untimed round."""
    outputs = [output_of(*command) for command in commands]
    seconds = [[timed(output_of, *command)[1] for command in commands] for _ in range(rounds)]
    return outputs, [statistics.median(each) for each in zip(*seconds, strict=True)]


def show_help(rounds):
    _, (ours,) = race(rounds, [MODELPICK, "--help"])
    print_row("`modelpick --help`, seconds", ours, "", "", "about 0.3", "")


def against_script(name, rounds, table, spec, script):
    (job, error), (ours, theirs) = race(
        rounds,
        [MODELPICK, "run", table, "--spec", spec, "--json"],
        [sys.executable, "-c", script, table, spec],
    )
    errors = f"{json.loads(job)['result']['selected']['test_error']:.4g} / {float(error):.4g}"
    print_row(f"`modelpick run`, {name}, seconds", ours, theirs, theirs / ours, "1.5 s", errors)


def example(rounds):
    table, spec = EXAMPLES / "houses.csv", EXAMPLES / "specs" / "houses.json"
    against_script("the example", rounds, table, spec, EXAMPLE_SCRIPT)


def tiny(rounds):
    draw = random.Random(1)
    lines = [f"{x},{math.sin(x) + draw.gauss(0, 0.2)}" for x in (n / 10 for n in range(50))]
    grid = {"family": "polynomial", "degree": list(range(1, 11))}
    with tempfile.TemporaryDirectory() as folder:
        table, spec = Path(folder, "tiny.csv"), Path(folder, "spec.json")
        table.write_text("\n".join(["x,y", *lines]))
        spec.write_text(json.dumps({"target": "y", "candidates": [grid]}))
        against_script("50 rows, degrees 1–10", rounds, table, spec, TINY_SCRIPT)


def idle(rounds):
    with service(os.cpu_count()) as client:
        root = psutil.Process(client.process.pid)
        processes = [root, *root.children(recursive=True)]

        def share(seconds):
            before = [sum(process.cpu_times()[:2]) for process in processes]
            time.sleep(seconds)
            after = [sum(process.cpu_times()[:2]) for process in processes]
            return 100 * (sum(after) - sum(before)) / seconds

        # The service is ready with its first worker, while others may still be warming up.
        for _ in range(60):
            if share(1) < 20:
                break
        print_row("Idle `modelpick serve`, % of a core", share(2 * rounds), "", "", "under 3", "")


CASES = {"help": show_help, "tiny": tiny, "example": example, "idle": idle}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES), default=list(CASES))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print_header("Case", "modelpick", "Script", "Times faster", "Target", "Test errors")
    for name in arguments.cases:
        CASES[name](arguments.rounds)
