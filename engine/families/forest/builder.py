"""The forest builder: scikit-learn's trees on a fold, grown one at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.steps import apply_scale
from engine.data.training_data import Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.families.fits import over_all_classes
from engine.families.forest import features_tried
from engine.families.trees.ensemble import NODE
from engine.families.trees.targets import Targets, fit_targets, power_of_two
from schemas.candidates import Forest
from schemas.transforms import Scale

# The trees compare in float32 and take values within 1e-7 for equal. Each column is moved towards
# zero and given about this range, so that no unit or offset hides its differences.
_RANGE = 2.0**40
_SEEDS = 2**31 - 1
# A tree that tries this many cells at its root may take too long between checks for cancellation.
_SLOW_CELLS = 200_000


@dataclass(frozen=True)
class NarrowedFold:
    """What every fit on a fold shares."""

    fold: Fold
    inputs: TreeInputs
    scale: Scale
    targets: Targets
    # The training rows as they are learnt from, in float32, a column at a time.
    matrix: Array


def narrow_fold(fold: Fold, data: TrainingData, check_cancelled: CancelCheck) -> NarrowedFold:
    inputs = TreeInputs.fit(data, fold.train, check_cancelled)
    matrix = np.empty((len(fold.train), inputs.width), np.float32, order="F")
    offsets, scales = [], []
    for position, vector in enumerate(inputs.training_vectors(data.table)):
        check_cancelled()
        low, high = np.nan_to_num([np.fmin.reduce(vector), np.fmax.reduce(vector)])
        offsets.append(float(np.clip(0, low, high)))
        scales.append(max(power_of_two(high / 2 - low / 2) / _RANGE, 2.0**-1022))
        matrix[:, position] = (vector - offsets[-1]) / scales[-1]
    scale, targets = Scale(mean=offsets, scale=scales), fit_targets(data, fold.train)
    return NarrowedFold(fold, inputs, scale, targets, matrix)


def narrowed(matrix: Floats, scale: Scale) -> Array:
    with np.errstate(over="ignore"):
        return apply_scale(scale, matrix).astype(np.float32, order="C")


@dataclass(frozen=True)
class GrownTree:
    """A tree, and what each of its nodes predicts: a number, or a row of class shares."""

    # An estimator's `tree_`.
    tree: Any
    values: Floats

    def predict(self, matrix: Array) -> Floats:
        leaves: Ints = self.tree.apply(matrix)
        return self.values.take(leaves, axis=0)

    def nodes(self, leaf_numbers: Floats) -> Array:
        is_leaf = self.tree.children_left < 0
        nodes = np.empty(self.tree.node_count, NODE)
        nodes["feature"] = self.tree.feature.clip(min=-1)
        nodes["number"] = self.tree.threshold
        nodes["number"][is_leaf] = leaf_numbers
        nodes["missing_left"] = self.tree.missing_go_to_left
        nodes["left"] = self.tree.children_left.clip(min=0)
        nodes["right"] = self.tree.children_right.clip(min=0)
        return nodes

    def leaf_values(self) -> Floats:
        return self.values.compress(self.tree.children_left < 0, axis=0)


def grow(
    spec: Forest, fold: NarrowedFold, seed: int, check_cancelled: CancelCheck
) -> Iterator[GrownTree]:
    """Trees without end, drawn and seeded as in scikit-learn's forests.

    Those cannot be stopped part way, and hold every tree with a share of every class in each node.
    """
    matrix, targets = fold.matrix, fold.targets
    features = features_tried(spec, matrix.shape[1], targets.classes)
    if spec.extra_random:
        kind = ExtraTreeClassifier if targets.classes else ExtraTreeRegressor
    else:
        kind = DecisionTreeClassifier if targets.classes else DecisionTreeRegressor
    seeds, random = np.random.RandomState(seed), np.random.RandomState(0)
    while True:
        check_cancelled()
        tree_seed = seeds.randint(_SEEDS)
        random.seed(tree_seed)
        weights = _drawn_weights(spec, targets.weights, random)
        sample = matrix, targets.y, weights
        if spec.max_rows < len(matrix):
            # Side by side, the drawn rows fit the processor's cache.
            kept = np.flatnonzero(weights)
            sample = matrix.T.take(kept, axis=1).T, targets.y[kept], weights[kept]
        random.seed(tree_seed)
        tree = kind(max_features=features, min_samples_leaf=spec.min_leaf_rows, random_state=random)
        if len(sample[0]) * features > _SLOW_CELLS:
            _run_cancellable(partial(tree.fit, *sample), check_cancelled)
        else:
            tree.fit(*sample)
        yield GrownTree(tree.tree_, _node_values(tree, targets))


def _drawn_weights(spec: Forest, weights: Floats, random: np.random.RandomState) -> Floats:
    """What each row counts for in one tree. A bootstrap draws rows in proportion to weight."""
    rows = len(weights)
    if not spec.extra_random:
        chances = weights / weights.sum() if np.ptp(weights) else None
        drawn = random.choice(rows, min(rows, spec.max_rows), p=chances)
        return np.bincount(drawn, minlength=rows).astype(float)
    if np.count_nonzero(weights) <= spec.max_rows:
        return weights
    drawn = random.choice(np.flatnonzero(weights), spec.max_rows, replace=False)
    return np.bincount(drawn, weights[drawn], rows).astype(float)


def _node_values(tree: Any, targets: Targets) -> Floats:
    """With two classes, a node predicts the second's share alone."""
    values: Floats = tree.tree_.value[:, 0]
    if not targets.classes:
        return values[:, 0] * targets.unit + targets.offset
    # The drawn rows may lack a class.
    shares = over_all_classes(values, tree.classes_.astype(np.intp), len(targets.present))
    return shares if len(targets.present) > 2 else shares[:, -1]


def _run_cancellable(work: Callable[[], object], check_cancelled: CancelCheck) -> None:
    """Compiled code cannot be stopped, so it runs in a thread that a cancel may leave behind."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    while not wait([future], timeout=0.05).done:
        check_cancelled()
    future.result()
