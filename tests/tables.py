"""A seeded table with every kind of column, and a small candidate of each family."""

import io

import numpy as np
import pandas as pd

SINGLES = {
    "polynomial": {"family": "polynomial", "degree": 2, "lambda": 1, "knots": 2},
    "network": {
        "family": "network",
        "hidden": [8],
        "learning_rate": 0.02,
        "epochs": 12,
        "early_stopping": True,
    },
    "boosting": {"family": "boosting", "iterations": 12, "max_leaves": 6, "early_stopping": True},
    "forest": {"family": "forest", "trees": 8, "min_leaf_rows": 3},
}
FAMILIES = SINGLES | {"blend": {"family": "blend", "members": list(SINGLES.values())}}
CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}


def mixed_table(rows=400, classes=0, seed=0):
    random = np.random.default_rng(seed)
    size, depth = random.normal(size=(2, rows))
    town = random.choice(["north", "south", "NA", "east"], rows)
    day = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D")
    y = size**2 + depth + (town == "north") + (day.day_of_week > 4) + random.normal(0, 0.5, rows)
    if classes:
        y = np.array(["low", "mid", "high"])[pd.qcut(y, classes, labels=False)]
    return pd.DataFrame(
        {
            "floor size": 100 + 20 * size,
            "depth": np.where(random.random(rows) < 0.1, np.nan, depth),
            "town": np.where(random.random(rows) < 0.05, None, town),
            "day": day,
            "y": y,
        }
    )


def notes_on(y, seed=0):
    """Prose that tells the higher targets from the lower, with some blanks."""
    random = np.random.default_rng(seed)
    filler = [f"{a}{b}" for a in ("ka", "lo", "mi", "su", "te") for b in ("ran", "bel", "dos", "x")]
    high = pd.Series(y).rank(pct=True) + random.normal(0, 0.2, len(y)) > 0.5
    notes = [f"{' '.join(random.choice(filler, 5))}, {'Good' if h else 'poor'}!" for h in high]
    return np.where(random.random(len(y)) < 0.05, None, notes)


def csv_artifact(client, job, name):
    content = io.BytesIO(client.artifact(job, name).content)
    return pd.read_csv(content, keep_default_na=False, na_values=[""])


def numbers_of(result):
    """A result without what differs between runs of the same job."""
    result = result | {"candidates": [each | {"seconds": 0} for each in result["candidates"]]}
    result["findings"] = [each for each in result["findings"] if each["code"] != "test_reused"]
    return result | {"artifacts": None, "test_looks": 0}
