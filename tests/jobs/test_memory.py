import numpy as np
import pandas as pd

from benchmarks.timing import peak_memory
from tests.serving import serving

ROWS = 200_000


def test_200_000_rows_with_identifiers_and_5_000_categories_fit_in_1_5_gb(tmp_path):
    random = np.random.default_rng(0)
    shop, x = random.integers(5_000, size=ROWS), random.normal(size=ROWS)
    table = pd.DataFrame(
        {
            "order_id": random.permutation(ROWS) + 10**6,
            "receipt": [f"{key:016x}" for key in random.integers(2**62, size=ROWS)],
            "shop": np.char.add("shop ", shop.astype(str)),
            "x": x,
            "y": x + random.normal(size=5_000)[shop] + random.normal(0, 0.5, ROWS),
        }
    )
    candidates = [
        {"family": "polynomial", "degree": [1, 2]},
        {"family": "boosting", "iterations": 30},
        {"family": "network", "hidden": [16], "epochs": 1, "batch_size": 256},
    ]
    with (
        serving(tmp_path / "data", workers=1, warm_up="polynomial") as client,
        peak_memory(client.process.pid) as megabytes,
    ):
        result = client.succeed(table, target="y", metric="mse", candidates=candidates)["result"]
    # The API, the worker and its pool process, each at its own peak.
    assert len(megabytes) >= 3
    assert sum(megabytes.values()) < 1_500
    assert {each["state"] for each in result["candidates"]} == {"fitted"}
    dropped = [each["columns"] for each in result["findings"] if "dropped" in each["code"]]
    assert dropped == [["order_id"], ["receipt"]]
    # The noise alone is 0.25, and without the shop it would be 1.25.
    assert result["selected"]["test_error"] < 0.4
