"""Predictions over HTTP, beside a plain FastAPI app around the equivalent scikit-learn pipeline.

python -m benchmarks.predict [ridge] [logistic] [boosting] [ROWS]
"""

import statistics
import subprocess
import sys
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures, StandardScaler

from benchmarks.timing import print_header, print_row, service, timed
from tests.serving import Client, free_port

NUMBERS = [f"x{column}" for column in range(8)]
CATEGORIES = ["kind", "region"]
FEATURES = NUMBERS + CATEGORIES
POLYNOMIAL = {"family": "polynomial", "degree": 2, "lambda": 1}
BOOSTING = {"family": "boosting", "iterations": 100, "max_leaves": 31, "learning_rate": 0.1}
CASES = {
    "ridge": ("price", POLYNOMIAL),
    "logistic": ("sold", POLYNOMIAL),
    "boosting": ("price", BOOSTING | {"early_stopping": False}),
}


def make_table(rows, seed):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame(draw.normal(size=(rows, 8)).round(4), columns=NUMBERS)
    table["kind"] = draw.choice(["flat", "house", "barn"], rows)
    table["region"] = draw.choice([f"region {code}" for code in range(10)], rows)
    signal = table.x0 * table.x1 + table.x2 + (table.kind == "house")
    table["price"] = signal + draw.normal(size=rows) / 2
    table["sold"] = np.where(table.price > 0.3, "yes", "no")
    return table


def pipeline(case):
    if case == "boosting":
        columns = make_column_transformer(("passthrough", NUMBERS), (OrdinalEncoder(), CATEGORIES))
        return make_pipeline(columns, HistGradientBoostingRegressor(early_stopping=False))
    terms = make_pipeline(StandardScaler(), PolynomialFeatures(2, include_bias=False))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((terms, NUMBERS), (one_hot, CATEGORIES))
    model = Ridge(1) if case == "ridge" else LogisticRegression(max_iter=1000)
    return make_pipeline(columns, StandardScaler(), model)


class Body(BaseModel):
    data: list[dict[str, Any]]


def peer_app():
    """The return annotation lets FastAPI serialise with pydantic, which is its fast way."""
    train = make_table(5_000, 1)
    models = {case: pipeline(case).fit(train[FEATURES], train[CASES[case][0]]) for case in CASES}
    app = FastAPI()

    @app.post("/{case}")
    def predict(case: str, body: Body) -> dict[str, list[Any]]:
        model, rows = models[case], pd.DataFrame(body.data)
        if case != "logistic":
            return {"predictions": model.predict(rows).tolist()}
        labels, shares = model.classes_.tolist(), model.predict_proba(rows)
        return {
            "predictions": model.classes_[shares.argmax(axis=1)].tolist(),
            "probabilities": [dict(zip(labels, row, strict=True)) for row in shares.tolist()],
        }

    return app


@contextmanager
def peer():
    port = free_port()
    command = ["-m", "uvicorn", "--factory", "benchmarks.predict:peer_app", f"--port={port}"]
    with Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
        client.process = subprocess.Popen([sys.executable, *command, "--log-level=warning"])
        try:
            client.wait_until("/docs")
            yield client
        finally:
            client.process.terminate()
            client.process.wait()


def error(answer, actual):
    predicted = np.array(answer.raise_for_status().json()["predictions"])
    wrong = predicted != actual if actual.dtype == object else (predicted - actual) ** 2 / 2
    return float(wrong.mean())


def main(cases, most_rows):
    print_header(
        *("Model", "Rows", "Ours, ms", "FastAPI and scikit-learn, ms", "Times faster", "Target"),
        *("Our error", "Their error"),
    )
    train, new = make_table(5_000, 1), make_table(most_rows, 2)
    headers = {"Content-Type": "application/json"}
    with service(1, warm_up="polynomial") as ours, peer() as theirs:
        for case in cases:
            target, candidate = CASES[case]
            job = ours.succeed(
                train[[*FEATURES, target]],
                target=target,
                candidates=[candidate],
                split={"cv": 0, "test": 0},
                diagnose=False,
            )
            calls = [(ours, f"/v1/jobs/{job['id']}/predict"), (theirs, f"/{case}")]
            for rows, repeats in ((1, 200), (most_rows, 5)):
                body = msgspec.json.encode({"data": new[FEATURES][:rows].to_dict("records")})
                runs = [
                    [
                        timed(client.post, path, content=body, headers=headers)
                        for client, path in calls
                    ]
                    for _ in range(repeats)
                ]
                medians = [
                    1000 * statistics.median(run[side][1] for run in runs) for side in (0, 1)
                ]
                errors = [error(answer, new[target].to_numpy()[:rows]) for answer, _ in runs[0]]
                print_row(case, f"{rows:,}", *medians, medians[1] / medians[0], 2, *errors)


if __name__ == "__main__":
    words = sys.argv[1:]
    rows = next((int(word) for word in words if word.isdigit()), 100_000)
    main([word for word in words if word in CASES] or list(CASES), rows)
