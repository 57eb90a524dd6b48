"""Every feature, on generated tables of every shape."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from engine.evaluation.metrics import metrics_for

RIDGE = {"family": "polynomial", "degree": [1, 2], "lambda": [0.1, 1, 10]}
LINEAR = RIDGE | {"degree": 1}
FAMILIES = {
    "polynomial": [RIDGE],
    "network": [{"family": "network", "hidden": [[32, 16], [64]], "epochs": 10}],
    "boosting": [{"family": "boosting", "learning_rate": [0.05, 0.1], "iterations": [50, 100]}],
    "forest": [{"family": "forest", "trees": 40, "min_leaf_rows": [5, 20], "max_features": 0.4}],
    "blend": [{"family": "blend", "members": [{"family": "polynomial"}, {"family": "boosting"}]}],
}
SIZES = {"small": 300, "usual": 15_000, "ten times": 150_000}


@dataclass(frozen=True)
class Case:
    name: str
    rows: int = SIZES["usual"]
    numbers: int = 9
    categories: int = 2
    classes: int = 0
    gaps: float = 0.0
    suffix: str = "csv"
    spec: dict = field(default_factory=dict)

    def full_spec(self):
        task = "classification" if self.classes else "regression"
        plain = {"target": "y", "task": task, "metric": metrics_for(task)[0], "split": {}}
        return plain | {"candidates": [RIDGE]} | self.spec

    def table(self):
        random = np.random.default_rng(self.rows + self.numbers)
        x = random.normal(size=(self.rows, self.numbers)).round(5)
        y = x[:, 0] + np.sin(x[:, 1]) + x[:, 0] * x[:, 1] / 2 + random.normal(0, 0.5, self.rows)
        x[random.random(x.shape) < self.gaps] = np.nan
        columns = {f"x{n}": values for n, values in enumerate(x.T)}
        for n in range(self.categories):
            codes = random.integers(4 + 3 * (n % 8), size=self.rows)
            columns[f"c{n}"] = np.array([f"kind {k}" for k in range(30)])[codes]
            y += 0.3 * (codes % 2)
        if self.classes:
            names = np.array([f"class {k}" for k in range(self.classes)])
            y = names[pd.qcut(y, self.classes, labels=False)]
        if (method := self.spec.get("split", {}).get("method")) == "column":
            columns["by"] = random.choice(["train", "train", "train", "cv", "test"], self.rows)
        elif method:
            columns["by"] = random.integers(1000, size=self.rows)
        return pd.DataFrame(columns | {"y": y if self.classes else y.round(5)})

    def write(self, folder):
        table, path = self.table(), folder / f"table.{self.suffix}"
        if self.suffix in ("json", "jsonl"):
            table.to_json(path, orient="records", lines=self.suffix == "jsonl")
        elif self.suffix in ("parquet", "xlsx"):
            (table.to_parquet if self.suffix == "parquet" else table.to_excel)(path, index=False)
        else:
            table.to_csv(path, sep="\t" if self.suffix == "tsv" else ",", index=False)
        return path


def cases():
    for suffix in ("tsv", "csv.gz", "parquet", "xlsx", "json", "jsonl"):
        yield Case(f"format: {suffix}", suffix=suffix)
    yield Case("split: 5 folds", spec={"split": {"folds": 5}})
    for method in ("group", "time", "column"):
        yield Case(f"split: {method}", spec={"split": {"method": method, "column": "by"}})
    for task in ("regression", "classification"):
        metrics = metrics_for(task)
        for metric in metrics:
            classes = 2 * (task == "classification")
            yield Case(f"metric: {metric}", classes=classes, spec={"metric": metric})
    for family, candidates in FAMILIES.items():
        for size, rows in SIZES.items():
            yield Case(f"family: {family}, {size}", rows, spec={"candidates": candidates})
    linear, boosting = {"candidates": [LINEAR]}, {"candidates": FAMILIES["boosting"]}
    shapes = {
        "1,000,000 × 20": {"rows": 1_000_000, "numbers": 20, "categories": 0},
        "2,000 × 2,000": {"rows": 2_000, "numbers": 2_000, "categories": 0},
        "30 categories": {"rows": 50_000, "numbers": 2, "categories": 30},
        "100 classes": {"rows": 10_000, "classes": 100},
        "40% gaps": {"rows": 50_000, "numbers": 30, "gaps": 0.4},
    }
    for name, shape in shapes.items():
        yield Case(f"shape: {name}, linear", **shape, spec=linear)
        if name not in ("2,000 × 2,000", "100 classes"):
            yield Case(f"shape: {name}, boosting", **shape, spec=boosting)
    many = RIDGE | {"lambda": np.geomspace(1e-3, 1e4, 500).tolist()}
    yield Case("shape: 1,000 candidates", 3_000, spec={"candidates": [many]})
