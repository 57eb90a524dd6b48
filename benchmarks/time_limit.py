"""`auto` against its time limit on large tables, from submitting to the finished job."""

import tempfile
from pathlib import Path

from benchmarks.surface.cases import Case
from benchmarks.timing import print_header, print_row, service, timed

LIMITS = (2, 5, 10)
CASES = (
    Case("1,000,000 × 20, regression", 1_000_000, 20, 0, suffix="parquet"),
    Case("1,000,000 × 20, two classes", 1_000_000, 20, 0, classes=2, suffix="parquet"),
    Case("2,000 × 2,000", 2_000, 2_000, 0, suffix="parquet"),
    Case("100,000 × 11, 100 classes", 100_000, classes=100, suffix="parquet"),
)


def main():
    print_header("Table", *(f"Limit {limit} s" for limit in LIMITS))
    with service() as client, tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            dataset, cells = client.upload(case.write(Path(folder))), []
            for limit in LIMITS:
                job, seconds = timed(client.run, dataset, target="y", time_limit=limit)
                selected = job["result"]["selected"]
                cells.append(
                    f"{seconds:.2f} s, {selected['spec']['family'] if selected else 'failed'}"
                )
            print_row(case.name, *cells)


if __name__ == "__main__":
    main()
