"""The same models the slow way, with scikit-learn, and tables to compare them on."""

import numpy as np
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from engine.context import never_cancelled
from engine.families.polynomial import fitting as polynomial
from schemas.candidates import Polynomial


def grid(degrees, lambdas, **others):
    return [
        Polynomial.model_validate({"degree": degree, "lambda": each, **others})
        for degree in degrees
        for each in lambdas
    ]


def scored(specs, data, folds=None):
    """Each spec on each fold, exactly once."""
    folds = folds or data.folds
    fits = list(polynomial.score(specs, folds, data, never_cancelled))
    assert sorted((fit.index, fit.fold.index) for fit in fits) == [
        (index, fold.index) for index in range(len(specs)) for fold in folds
    ]
    return fits


def mixed_table(rows, numbers=3, seed=0, gaps=0.0, levels=()):
    """Columns of unlike scales, and a curved signal. Each category has some very rare values."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(numbers, rows))
    signal = np.sin(x[0]) + x[0] * x[-1] / 2 + random.normal(size=numbers) @ x / numbers**0.5
    x = x * 10.0 ** random.integers(-2, 3, (numbers, 1)) + random.normal(size=(numbers, 1))
    x[random.random(x.shape) < gaps] = np.nan
    columns = {f"x{index}": values for index, values in enumerate(x)}
    for index, count in enumerate(levels):
        codes = random.integers(count, size=rows)
        codes[random.choice(rows, 12, replace=False)] = count + np.repeat([0, 1, 2], [6, 5, 1])
        columns[f"c{index}"] = np.char.add("v", codes.astype(str))
        signal += random.normal(size=count + 3)[codes] / 2
    return columns, signal + random.normal(size=rows) / 2


def classes_of(signal, classes, seed=0):
    noisy = signal + np.random.default_rng(seed).logistic(size=len(signal))
    return np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)


def terms(columns, train, spec):
    """Every row's scaled terms, with every statistic from the training rows."""
    numbers = [values for values in columns.values() if values.dtype.kind != "U"]
    words = [values for values in columns.values() if values.dtype.kind == "U"]
    parts = []
    if numbers:
        raw = np.column_stack(numbers).astype(float)
        x = SimpleImputer().fit(raw[train]).transform(raw)
        if spec.standardize_first:
            x = StandardScaler().fit(x[train]).transform(x)
        parts.append(PolynomialFeatures(spec.degree, include_bias=False).fit_transform(x))
        is_often_missing = np.isnan(raw[train]).sum(axis=0) >= min(20, len(train) / 200)
        parts.append(MissingIndicator(features="all").fit_transform(raw)[:, is_often_missing])
        for values in x.T:
            seen = values[train]
            knots = np.unique(np.quantile(seen, np.linspace(0, 1, spec.knots + 2)[1:-1]))
            knots = knots[(knots > seen.min()) & (knots < seen.max()) & (len(set(seen)) > 2)]
            parts.append(np.maximum(values[:, None] - knots, 0))
    if words:
        encoder = OneHotEncoder(
            min_frequency=min(5, max(2, len(train) // 100)),
            handle_unknown="infrequent_if_exist",
            sparse_output=False,
        )
        cells = np.column_stack(words)
        parts.append(encoder.fit(cells[train]).transform(cells))
    matrix = np.hstack(parts)
    return StandardScaler().fit(matrix[train]).transform(matrix)


def regression(spec):
    return Ridge(spec.lambda_, solver="svd") if spec.lambda_ else LinearRegression(tol=1e-12)


def classifier(spec, solver="newton-cholesky"):
    strength = 1 / spec.lambda_ if spec.lambda_ else np.inf
    return LogisticRegression(C=strength, solver=solver, tol=1e-11, max_iter=500)
