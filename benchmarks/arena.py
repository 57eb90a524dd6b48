"""`auto` on 20 tables of TabArena, against other tools' published errors.

python -m benchmarks.arena ARENA_FOLDER [--limits 10 30 60] [--only …]
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.timing import print_header, print_row, service, timed

PEERS = {"autogluon_1.4_best_4h": "AutoGluon `best`, 4 h", "tabpfn_3_gpu": "TabPFN-3"}


def run(client, path, entry, limit):
    """The test error, the wall time over the limit, and the model's megabytes and row time."""
    dataset = client.upload(path, types=dict.fromkeys(entry["categories"], "category"))
    spec = {name: entry[name] for name in ("target", "task", "metric")}
    split = {"method": "column", "column": "part"}
    job, seconds = timed(client.succeed, dataset, **spec, split=split, time_limit=limit)
    megabytes = len(client.artifact(job, "model.onnx").content) / 1e6
    first = pd.read_csv(path, nrows=1, dtype=dict.fromkeys(entry["categories"], str))
    one_row = {"data": json.loads(first.to_json(orient="records"))}
    calls = [timed(client.post, f"/v1/jobs/{job['id']}/predict", json=one_row) for _ in range(9)]
    assert all(answer.is_success for answer, _ in calls), calls[0][0].text
    row_seconds = sorted(seconds for _, seconds in calls)[len(calls) // 2]
    return job["result"]["selected"]["test_error"], seconds / limit, megabytes, 1000 * row_seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limits", type=float, nargs="+", default=[60])
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    manifest = json.loads((options.folder / "manifest.json").read_text())
    with service() as client:
        for limit in options.limits:
            error_title = f"Error at {limit:g} s"
            print_header("Table", error_title, *PEERS.values(), "Wall ÷ limit", "MB", "Row, ms")
            ratios = []
            for name in options.only or manifest:
                entry = manifest[name]
                error, *practical = run(client, options.folder / f"{name}.csv", entry, limit)
                ratios.append([error / entry["published"][peer]["error"] for peer in PEERS])
                print_row(name, f"{error:.5g}", *(f"{each:.3f}" for each in ratios[-1]), *practical)
            means = [
                f"**{geometric_mean(each):.3f}**, {sum(r < 1 for r in each)} wins"
                for each in zip(*ratios, strict=True)
            ]
            print_row("**Geometric mean**", "", *means, "", "", "")


if __name__ == "__main__":
    main()
