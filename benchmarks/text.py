"""`auto` on tables whose signal is in text, against a plain TF-IDF linear model.

python -m benchmarks.text FOLDER, where the folder holds the tables and their manifest.json.
"""

import argparse
import json
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.timing import print_header, print_row, service, timed

PENALTIES = [0.1, 0.3, 1, 3, 10]


def peer_error(table, entry):
    """Words and pairs of each text column, one-hot categories, and a penalty by 3-fold cv."""
    train, test = (table[table.part == part] for part in ("train", "test"))
    target, texts = entry["target"], entry["text_columns"]
    others = table.drop(columns=[target, "part", *texts])
    encode = make_column_transformer(
        *((TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), t) for t in texts),
        (StandardScaler(), list(others.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore"), list(others.select_dtypes(exclude="number"))),
    )
    if entry["metric"] == "rmse":
        model = make_pipeline(encode, GridSearchCV(Ridge(), {"alpha": PENALTIES}, cv=3))
        return root_mean_squared_error(test[target], model.fit(train, train[target]).predict(test))
    logistic = LogisticRegression(solver="liblinear")
    model = make_pipeline(encode, GridSearchCV(logistic, {"C": PENALTIES}, cv=3, scoring="roc_auc"))
    return 1 - roc_auc_score(test[target], model.fit(train, train[target]).decision_function(test))


def one_row_milliseconds(client, job, row):
    path, body = f"/v1/jobs/{job['id']}/predict", {"data": [row]}
    client.post(path, json=body).raise_for_status()
    return 1000 * median(timed(client.post, path, json=body)[1] for _ in range(50))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-limit", type=float, default=30)
    arguments = parser.parse_args()
    manifest = json.loads((arguments.folder / "manifest.json").read_text())
    print_header("Table", "Ours", "TF-IDF", "Ratio", "Seconds", "ONNX MB", "One row, ms")
    with service() as client:
        for name, entry in manifest.items():
            path = arguments.folder / f"{name}.csv"
            table = pd.read_csv(path, keep_default_na=False)
            job, seconds = timed(
                client.succeed,
                client.upload(path),
                target=entry["target"],
                metric=entry["metric"],
                split={"method": "column", "column": "part"},
                time_limit=arguments.time_limit,
            )
            ours, peer = job["result"]["selected"]["test_error"], peer_error(table, entry)
            megabytes = len(client.artifact(job, "model.onnx").content) / 1e6
            one_row = one_row_milliseconds(client, job, table.iloc[0].to_dict())
            print_row(name, ours, peer, ours / peer, seconds, megabytes, one_row)


if __name__ == "__main__":
    main()
