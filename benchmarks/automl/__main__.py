"""`auto` against FLAML and AutoGluon, on the same train and test rows.

    python -m benchmarks.automl TABLES_FOLDER flaml.json autogluon.json [--limits 10 5] [--only …]

The two files come from peer.py, which runs in each peer's own environment.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.automl.tables import HELD_OUT, TUNING, load
from benchmarks.timing import print_header, print_row, service, timed


def run_auto(client, problem, limit):
    """The job, and the seconds from submitting it to its result."""
    table = pd.concat([problem.train.assign(side="train"), problem.test.assign(side="test")])
    return timed(
        client.succeed,
        client.upload(table),
        target=problem.target,
        task=problem.task,
        metric="rmse" if problem.task == "regression" else "log_loss",
        split={"method": "column", "column": "side"},
        time_limit=limit,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", type=Path, nargs=2)
    parser.add_argument("--limits", type=float, nargs="+", default=[10, 5])
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    peers = [json.loads(path.read_text())["tables"] for path in options.peers]

    ours = [f"{word} {limit:g} s" for limit in options.limits for word in ("`auto`", "Ratio")]
    print_header("Table", *(path.stem for path in options.peers), *ours, "Longest over the limit")
    with service() as client:
        for title, names in {"tuning": TUNING, "held out": HELD_OUT}.items():
            ratios = []
            for name in (name for name in names if name in (options.only or names)):
                problem, theirs = load(options.folder, name), [p[name]["error"] for p in peers]
                runs = [run_auto(client, problem, limit) for limit in options.limits]
                errors = [job["result"]["selected"]["test_error"] for job, _ in runs]
                ratios.append([error / min(theirs) for error in errors])
                cells = [c for e in errors for c in (f"{e:.5g}", f"{e / min(theirs):.3f}")]
                wall = max(s / limit for (_, s), limit in zip(runs, options.limits, strict=True))
                print_row(name, *(f"{error:.5g}" for error in theirs), *cells, f"{wall:.2f}")
            means = [f"**{geometric_mean(each):.3f}**" for each in zip(*ratios, strict=True)]
            print_row(
                f"**Geometric mean, {title}**", "", "", *(c for m in means for c in ("", m)), ""
            )


if __name__ == "__main__":
    main()
