"""Uploading a CSV, up to a stored and profiled dataset, beside pandas doing the same.

python -m benchmarks.upload [MEGABYTES…]
"""

import http.client
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import peak_memory, print_header, print_row, service, timed

BLOCK_ROWS = 20_000
BOUNDARY = "6f1d3c0a9b7e4d52a8c1"


def numbers(draw):
    return pd.DataFrame(draw.normal(size=(BLOCK_ROWS, 20)).round(6)).add_prefix("x")


def mixed(draw):
    """Twelve measurements with missing values, three counts, four categories and a date."""
    table = numbers(draw).iloc[:, :12]
    table = table.mask(draw.random(table.shape) < 0.03)
    for name, most in (("rooms", 9), ("age", 120), ("views", 100_000)):
        table[name] = draw.integers(most, size=BLOCK_ROWS)
    for name, count in (("kind", 3), ("region", 20), ("agent", 300), ("street", 5_000)):
        table[name] = [f"{name} {code}" for code in draw.integers(count, size=BLOCK_ROWS)]
    table["sold"] = np.datetime64("2015-01-01") + draw.integers(3_000, size=BLOCK_ROWS)
    return table


def write(path, make, megabytes):
    """Five blocks of rows, each time with other leading digits, so most numbers stay distinct."""
    draw = np.random.default_rng(1)
    blocks = [make(draw).to_csv(index=False).encode().split(b"\n", 1) for _ in range(5)]
    with path.open("wb") as file:
        file.write(blocks[0][0] + b"\n")
        number = 0
        while file.tell() < megabytes * 1e6:
            rows = blocks[number % 5][1]
            file.write(rows.replace(b"0.", b"%d." % (number // 5)))
            number += 1


def upload(client, path):
    """With sendfile, so that the client takes as little as it can of the service's cores."""
    head = (
        f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\n'
    ).encode()
    tail = f"\r\n--{BOUNDARY}--\r\n".encode()
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.putrequest("POST", "/v1/datasets")
    connection.putheader("Content-Type", f"multipart/form-data; boundary={BOUNDARY}")
    connection.putheader("Content-Length", len(head) + path.stat().st_size + len(tail))
    connection.endheaders(head)
    with path.open("rb") as file:
        connection.sock.sendfile(file)
    connection.send(tail)
    answer = connection.getresponse()
    dataset = json.load(answer)
    connection.close()
    assert answer.status == 201, dataset
    return dataset


def profile(table):
    return table.isna().sum().tolist(), table.nunique().tolist()


def main(sizes):
    print_header(
        *("Table", "MB", "Upload, s", "s per 100 MB", "API peak, MB", "read_csv, s"),
        *("pandas with a profile and Parquet, s", "Times faster", "Target", "Same profile"),
    )
    with tempfile.TemporaryDirectory() as folder, service(1, warm_up="polynomial") as client:
        path = Path(folder) / "table.csv"
        client.upload(b"x,y\n1,2\n3,4\n")
        for megabytes in sizes:
            for make in (numbers, mixed):
                write(path, make, megabytes)
                ours, reads, theirs = [], [], []
                for _ in range(3 if megabytes <= 200 else 1):
                    with peak_memory(client.process.pid) as peaks:
                        dataset, seconds = timed(upload, client, path)
                    client.delete(f"/v1/datasets/{dataset['id']}")
                    table, reading = timed(pd.read_csv, path)
                    expected, profiling = timed(profile, table)
                    storing = timed(table.to_parquet, Path(folder) / "peer.parquet")[1]
                    ours.append(seconds)
                    reads.append(reading)
                    theirs.append(reading + profiling + storing)
                found = [
                    [each[key] for each in dataset["columns"]] for key in ("missing", "distinct")
                ]
                size = path.stat().st_size / 1e6
                print_row(
                    *(make.__name__, round(size), min(ours), 100 * min(ours) / size),
                    *(max(peaks.values()), min(reads), min(theirs), min(theirs) / min(ours)),
                    "1, in under 1 GB",
                    "yes" if tuple(found) == expected else "NO",
                )
                del table


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100, 1000])
