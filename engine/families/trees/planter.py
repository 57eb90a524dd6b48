"""One forest fit on a fold: the trees of scikit-learn's forests, one at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.context import CancelCheck
from engine.data.steps import apply_scale
from engine.data.training_data import Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.families.trees import compiled
from engine.families.trees.ensemble import NODE
from engine.families.trees.targets import Targets, fit_targets, power_of_two
from schemas.candidates import Forest
from schemas.transforms import Scale

# The trees compare in float32 and take values within 1e-7 for equal. Each column is moved towards
# zero and given about this range, so that no unit or offset hides its differences.
_RANGE = 2.0**40
_SEEDS = 2**31 - 1
# A tree that tries this many cells at its root may take longer than a pulse can wait.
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
    # Whether a fitted model sees those rows in the same way.
    as_predicted: bool


def narrow_fold(fold: Fold, data: TrainingData, check_cancelled: CancelCheck) -> NarrowedFold:
    training = TreeInputs.fit(data, fold.train, check_cancelled)
    matrix = np.empty((len(fold.train), training.width), np.float32, order="F")
    offsets, scales = [], []
    for position, vector in enumerate(training.training_vectors(data.table)):
        check_cancelled()
        low, high = np.nan_to_num([np.fmin.reduce(vector), np.fmax.reduce(vector)])
        offsets.append(float(np.clip(0, low, high)))
        scales.append(max(power_of_two(high / 2 - low / 2) / _RANGE, 2.0**-1022))
        matrix[:, position] = (vector - offsets[-1]) / scales[-1]
    scale, targets = Scale(mean=offsets, scale=scales), fit_targets(data, fold.train)
    return NarrowedFold(fold, training, scale, targets, matrix, not training.is_cross_fitted)


def narrowed(matrix: Floats, scale: Scale) -> Array:
    with np.errstate(over="ignore"):
        return apply_scale(scale, matrix).astype(np.float32, order="C")


def features_tried(spec: Forest, width: int, classes: int) -> int:
    share = spec.max_features or ("sqrt" if classes else 1.0)
    return max(1, int(width**0.5 if share == "sqrt" else share * width))


@dataclass(frozen=True)
class Grown:
    """A tree, and what each of its nodes predicts: a number, or a row of class shares."""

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
) -> Iterator[Grown]:
    """Trees without end. With two classes, a tree predicts the second's share alone."""
    matrix, targets = fold.matrix, fold.targets
    rows, classes = len(matrix), len(targets.present)
    drawn = min(rows, spec.max_rows)
    gaps = np.isnan(matrix.max(axis=0))
    # The variance of a node is a difference of squares, which an offset would swamp.
    offset = 0.0 if classes else np.clip(0, targets.y.min(), targets.y.max())
    y = targets.y - offset
    seeds, random = np.random.RandomState(seed), np.random.RandomState(0)
    features = features_tried(spec, matrix.shape[1], classes)
    while True:
        check_cancelled()
        tree_seed = seeds.randint(_SEEDS)
        random.seed(tree_seed)
        weights = None
        if not spec.extra_random:
            weights = np.bincount(random.randint(0, rows, drawn), minlength=rows).astype(float)
        elif drawn < rows:
            weights = np.zeros(rows)
            weights[np.random.default_rng(tree_seed).choice(rows, drawn, replace=False)] = 1
        sample = matrix, y, weights
        if weights is not None and drawn < rows:
            # Side by side, the drawn rows fit the processor's cache.
            kept = np.flatnonzero(weights > 0)
            sample = matrix.T.take(kept, axis=1).T, y[kept], weights[kept]
        random.seed(tree_seed)
        build = partial(
            compiled.exact_tree,
            *sample,
            gaps,
            classes=classes,
            features=features,
            min_leaf_rows=spec.min_leaf_rows,
            extra_random=spec.extra_random,
            random=random,
        )
        tree = _pulsing(build, check_cancelled) if drawn * features > _SLOW_CELLS else build()
        values = tree.value[:, 0]
        yield Grown(tree, values if classes > 2 else (values[:, -1] + offset) * targets.unit)


def _pulsing(build: Callable[[], Any], check_cancelled: CancelCheck) -> Any:
    """Compiled code cannot be stopped, so it runs in a thread that a cancel may leave behind."""
    pool = ThreadPoolExecutor(1)
    tree = pool.submit(build)
    pool.shutdown(wait=False)
    while not wait([tree], timeout=0.05).done:
        check_cancelled()
    return tree.result()
