"""The plain pandas and scikit-learn script for a job: script.py FILE SPEC.

It reads, splits, fits every candidate, takes a three-point learning curve of the winner, scores it
and predicts every row. It prints the test error and its seconds without the imports. Then it saves
the predictions.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics, model_selection, neural_network
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures, StandardScaler

READERS = {
    ".tsv": lambda path: pd.read_csv(path, sep="\t"),
    ".parquet": pd.read_parquet,
    ".xlsx": pd.read_excel,
    ".json": pd.read_json,
    ".jsonl": lambda path: pd.read_json(path, lines=True),
}
ERRORS = {
    "half_mse": lambda m, x, y: metrics.mean_squared_error(y, m.predict(x)) / 2,
    "mse": lambda m, x, y: metrics.mean_squared_error(y, m.predict(x)),
    "rmse": lambda m, x, y: metrics.root_mean_squared_error(y, m.predict(x)),
    "mae": lambda m, x, y: metrics.mean_absolute_error(y, m.predict(x)),
    "error_rate": lambda m, x, y: 1 - m.score(x, y),
    "balanced_error_rate": lambda m, x, y: 1 - metrics.balanced_accuracy_score(y, m.predict(x)),
    "log_loss": lambda m, x, y: metrics.log_loss(y, m.predict_proba(x)),
    "brier": lambda m, x, y: metrics.brier_score_loss(y == m.classes_[1], m.predict_proba(x)[:, 1]),
    "auc_error": lambda m, x, y: 1 - metrics.roc_auc_score(y, m.predict_proba(x)[:, 1]),
}


def model_for(spec, x, classify):
    numbers, words = list(x.select_dtypes("number")), list(x.select_dtypes(exclude="number"))
    if spec["family"] == "blend":
        members = [(str(n), model_for(each, x, classify)) for n, each in enumerate(spec["members"])]
        return ensemble.StackingRegressor(members, linear_model.LinearRegression(), cv=2)
    if spec["family"] in ("boosting", "forest"):
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        encode = make_column_transformer((codes, words), remainder="passthrough")
        if spec["family"] == "forest":
            options = {"min_samples_leaf": spec["min_leaf_rows"], "max_features": 0.4}
            return make_pipeline(encode, ensemble.RandomForestRegressor(spec["trees"], **options))
        boost = ensemble.HistGradientBoostingRegressor(
            learning_rate=spec.get("learning_rate", 0.1),
            max_iter=spec.get("iterations", 100),
            categorical_features=list(range(len(words))) or None,
            early_stopping=False,
        )
        return make_pipeline(encode, boost)

    powers = PolynomialFeatures(spec.get("degree", 1), include_bias=False)
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler(), powers), numbers),
        (MissingIndicator(), numbers),
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), words),
    )
    if spec["family"] == "network":
        options = {"max_iter": spec["epochs"], "batch_size": 32, "n_iter_no_change": spec["epochs"]}
        return make_pipeline(
            encode, neural_network.MLPRegressor(hidden_layer_sizes=spec["hidden"], **options)
        )
    fit = linear_model.Ridge(spec.get("lambda", 1e-9))
    if classify:
        fit = linear_model.LogisticRegression(C=1 / spec["lambda"], max_iter=1000)
    return make_pipeline(encode, StandardScaler(), fit)


def split(table, method, folds, classes):
    """The train and cv rows of each fold, the rows of the last fit, and the test rows."""
    rows = np.arange(len(table))
    if method == "column":
        train, cv, test = (rows[table.by == part] for part in ("train", "cv", "test"))
    elif method in ("group", "time"):
        keys = (
            table.by if method == "time" else np.random.default_rng(1).permutation(1000)[table.by]
        )
        train, cv, test = (rows[np.digitize(keys, [600, 800]) == part] for part in range(3))
    else:
        cut = model_selection.train_test_split
        train, held = cut(rows, test_size=0.4, random_state=1, stratify=classes)
        classes = None if classes is None else classes[held]
        cv, test = cut(held, test_size=0.5, random_state=1, stratify=classes)
    if not folds:
        return [(train, cv)], train, test
    rest = np.concatenate([train, cv])
    return [(rest[a], rest[b]) for a, b in model_selection.KFold(folds).split(rest)], rest, test


def main(path, spec):
    table = READERS.get(path.suffix, pd.read_csv)(path)
    x, y = table.drop(columns=["y", "by"], errors="ignore"), table.y
    classify, error = spec["task"] == "classification", ERRORS[spec["metric"]]
    how = spec["split"].get("method"), spec["split"].get("folds")
    folds, last, test = split(table, *how, y if classify else None)

    def fitted(candidate, rows):
        return model_for(candidate, x, classify).fit(x.iloc[rows], y.iloc[rows])

    def scored(candidate, train, cv):
        model = fitted(candidate, train)
        return [error(model, x.iloc[rows], y.iloc[rows]) for rows in (train, cv)], model

    best = np.inf, None, None
    for grid in spec["candidates"]:
        axes = {k: v if isinstance(v, list) and k != "members" else [v] for k, v in grid.items()}
        for candidate in model_selection.ParameterGrid(axes):
            results = [scored(candidate, *fold) for fold in folds]
            cv_error = np.mean([errors[1] for errors, _ in results])
            best = min(best, (cv_error, candidate, results[0][1]), key=lambda entry: entry[0])
    _, winner, model = best
    for step in (8, 4, 2):
        scored(winner, folds[0][0][::step], folds[0][1])
    model = fitted(winner, last) if len(folds) > 1 else model
    rows = pd.DataFrame({"part": "train", "actual": y, "predicted": model.predict(x)})
    rows.loc[test, "part"] = "test"
    return error(model, x.iloc[test], y.iloc[test]), rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    path, spec = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
    test_error, predictions = main(path, spec)
    print(json.dumps({"error": test_error, "seconds": time.perf_counter() - started}))
    predictions.to_csv(path.with_name("predictions.csv"))
