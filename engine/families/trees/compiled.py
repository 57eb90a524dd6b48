"""scikit-learn's compiled tree code. No other file imports its private modules.

Its estimators validate, bin and predict again for every fit, and cannot be stopped or scored part
way. The tests hold the loops built on these parts to the public estimators' results.
"""

from typing import Any

import numpy as np
from sklearn._loss.loss import HalfBinomialLoss, HalfMultinomialLoss, HalfSquaredError
from sklearn.ensemble._hist_gradient_boosting._binning import _map_to_bins
from sklearn.ensemble._hist_gradient_boosting._predictor import _predict_from_raw_data
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.histogram import HistogramBuilder
from sklearn.ensemble._hist_gradient_boosting.splitting import Splitter
from sklearn.tree._criterion import MSE, Gini
from sklearn.tree._splitter import BestSplitter, RandomSplitter
from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

from engine.arrays import Array, Floats

_NO_CATEGORIES = np.zeros((0, 8), np.uint32)
_NO_COLUMNS = np.zeros(0, np.uint32)


def loss(classes: int) -> Any:
    if classes > 2:
        return HalfMultinomialLoss(n_classes=classes)
    return HalfBinomialLoss() if classes else HalfSquaredError()


def binned(values: Floats, edges: Floats, missing_bin: int) -> Array:
    bins = np.empty((len(values), 1), np.uint8, order="F")
    _map_to_bins(values[:, None], [edges], np.zeros(1, np.uint8), missing_bin, 1, bins)
    return bins[:, 0]


def histogram_builder(bins: Array, missing_bin: int, gradients: Array, hessians: Array) -> Any:
    return HistogramBuilder(bins, missing_bin + 1, gradients, hessians, len(hessians) == 1, 1)


def histogram_splitter(
    bins: Array, counts: Array, missing_bin: int, has_missing: Array, **options: Any
) -> Any:
    none = np.zeros(len(counts), np.uint8)
    return Splitter(
        bins, counts, missing_bin, has_missing.view(np.uint8), none, none.view(np.int8), **options
    )


def exact_tree(
    matrix: Array,
    y: Floats,
    weights: Floats | None,
    has_missing: Array,
    *,
    classes: int,
    features: int,
    min_leaf_rows: int,
    extra_random: bool,
    random: np.random.RandomState,
) -> Any:
    """The `tree_` of a decision tree, or of an extra tree, on float32 columns."""
    outputs = np.array([classes or 1], np.intp)
    criterion = Gini(1, outputs) if classes else MSE(1, len(y))
    kind = RandomSplitter if extra_random else BestSplitter
    splitter = kind(criterion, features, min_leaf_rows, 0.0, random, None)
    builder = DepthFirstTreeBuilder(splitter, 2 * min_leaf_rows, min_leaf_rows, 0.0, 2**31 - 1, 0.0)
    tree = Tree(matrix.shape[1], outputs, 1)
    builder.build(tree, matrix, y[:, None], weights, has_missing.view(np.uint8))
    return tree


def walkable(nodes: Array) -> Array:
    """`ensemble.NODE` records in the form that `walk` takes."""
    records = np.zeros(len(nodes), PREDICTOR_RECORD_DTYPE)
    records["is_leaf"] = nodes["feature"] < 0
    records["feature_idx"] = nodes["feature"]
    records["value"] = records["num_threshold"] = nodes["number"]
    records["missing_go_to_left"] = nodes["missing_left"]
    records["left"], records["right"] = nodes["left"], nodes["right"]
    return records


def walk(tree: Array, matrix: Floats) -> Floats:
    """The number in each row's leaf."""
    out = np.empty(len(matrix))
    _predict_from_raw_data(tree, matrix, _NO_CATEGORIES, _NO_CATEGORIES, _NO_COLUMNS, 1, out)
    return out
