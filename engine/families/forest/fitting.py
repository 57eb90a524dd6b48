"""Random forests and extremely randomised trees, with the trees of scikit-learn's estimators."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from onnx import TensorProto

from engine.arrays import Array, Arrays, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.table import Table
from engine.data.training_data import Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.export.graph import Graph
from engine.families.fits import Failure, Fit, over_all_classes
from engine.families.forest.builder import GrownTree, NarrowedFold, grow, narrow_fold, narrowed
from engine.families.forest.shares import Shares
from engine.families.trees import stages
from engine.families.trees.ensemble import MAX_LEAVES, TOO_LARGE, Ensemble, row_blocks
from engine.families.trees.export import tree_sums
from engine.families.trees.stages import StagedRun
from engine.families.trees.targets import Targets
from schemas.candidates import Forest
from schemas.transforms import Scale, Transforms


@dataclass(frozen=True)
class ForestModel:
    inputs: TreeInputs
    scale: Scale
    targets: Targets
    ensemble: Ensemble
    # With more than two classes, a leaf's number is its position in these.
    shares: Shares | None

    def predict(self, table: Table, rows: Ints) -> Floats:
        trees, classes = len(self.ensemble.sizes), len(self.targets.present)
        sums = np.empty((len(rows), classes) if self.shares else len(rows))
        # With shares, a row also holds a leaf of every tree, as a small integer.
        width = self.inputs.width + (trees // 4 if self.shares else 0)
        for block in row_blocks(len(rows), width):
            matrix = narrowed(self.inputs.matrix(table, rows[block]), self.scale).astype(float, "F")
            numbers = self.ensemble.walk(matrix)
            if self.shares:
                leaves = np.array([each.astype(np.int32) for each in numbers])
                sums[block] = self.shares.sums(leaves.T, classes)
            else:
                sums[block] = sum(numbers)
        return _predictions(np.divide(sums, trees, sums), self.targets)

    def transforms(self) -> Transforms:
        return _transforms(self.inputs, self.scale)

    def export(self, graph: Graph) -> str:
        trees, present = len(self.ensemble.sizes), self.targets.present
        scaled = graph.scale(self.scale, self.inputs.export(graph))
        matrix = graph.to_double(graph.op("Cast", scaled, to=TensorProto.FLOAT))
        if self.shares:
            leaves = tree_sums(graph, matrix, self.ensemble, np.arange(trees))
            sums = self.shares.export(graph, leaves, present, self.targets.classes)
            return graph.op("Div", sums, graph.constant(trees))
        sums = tree_sums(graph, matrix, self.ensemble, np.zeros(trees, np.intp))
        mean = graph.op("Div", sums, graph.constant(trees))
        if not self.targets.classes:
            return graph.link(mean, 0)
        first, second = np.eye(self.targets.classes)[present]
        moved = graph.op("Mul", mean, graph.constant(second - first))
        return graph.op("Add", moved, graph.constant(first))

    def files(self) -> Mapping[str, bytes]:
        return {}


@dataclass
class _StoredTrees:
    """The trees grown so far, in the form that is saved and exported."""

    trees: list[Array] = field(default_factory=list)
    shares: list[Shares] = field(default_factory=list)
    leaves: int = 0

    def add(self, grown: GrownTree) -> None:
        numbers = grown.leaf_values()
        if numbers.ndim == 2:
            self.shares.append(Shares.of(numbers))
            numbers = np.arange(self.leaves, self.leaves + len(numbers), dtype=float)
        self.trees.append(grown.nodes(numbers))
        self.leaves += len(numbers)

    def save(self) -> Arrays:
        shares = Shares.join(self.shares).save() if self.shares else {}
        return Ensemble.of(self.trees).save() | shares


def score(
    specs: Sequence[Forest], folds: Sequence[Fold], data: TrainingData, check_cancelled: CancelCheck
) -> Iterator[Fit | Failure]:
    runs = stages.runs(specs, "trees")
    for fold in folds:
        narrow = narrow_fold(fold, data, check_cancelled)
        on_cv = _matrix(narrow, data, fold.cv)
        on_train = narrow.matrix
        if narrow.inputs.is_cross_fitted:
            on_train = _matrix(narrow, data, fold.train)
        for run in runs:
            yield from _score_run(run, narrow, (on_train, on_cv), data, check_cancelled)


def _matrix(narrow: NarrowedFold, data: TrainingData, rows: Ints) -> Array:
    return narrowed(narrow.inputs.matrix(data.table, rows), narrow.scale)


def _score_run(
    run: StagedRun[Forest],
    narrow: NarrowedFold,
    matrices: Sequence[Array],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit | Failure]:
    fold, classes = narrow.fold, len(narrow.targets.present)
    sums = [np.zeros((len(each), classes) if classes > 2 else len(each)) for each in matrices]
    stored = _StoredTrees() if fold is data.final else None
    leaves = 0
    growing = grow(run.spec, narrow, data.seed_for(run.spec, fold), check_cancelled)
    for trees, grown in enumerate(islice(growing, run.length), 1):
        leaves += int(grown.tree.n_leaves)
        if leaves > MAX_LEAVES:
            reason = f"{TOO_LARGE} Lower `trees` or `max_rows`, or raise `min_leaf_rows`."
            longer = [i for length, stage in run.stages.items() if length >= trees for i in stage]
            yield from (Failure(index, fold, reason) for index in longer)
            return
        for matrix, total in zip(matrices, sums, strict=True):
            for block in row_blocks(len(matrix), 16 + classes):
                check_cancelled()
                total[block] += grown.predict(matrix[block])
        if stored:
            stored.add(grown)
        if trees in run.stages:
            # With many classes the sums are the largest arrays, so the last stage divides in place.
            means = [np.divide(each, trees, each if trees == run.length else None) for each in sums]
            on_train, on_cv = (_predictions(mean, narrow.targets) for mean in means)
            saved = stored.save() if stored else None
            yield from Fit.of(fold, data, on_train, on_cv, leaves, saved).at(*run.stages[trees])


def _predictions(mean: Floats, targets: Targets) -> Floats:
    if not targets.classes:
        return mean
    shares = mean if mean.ndim == 2 else np.column_stack([1 - mean, mean])
    return over_all_classes(shares, targets.present, targets.classes)


def fit(
    spec: Forest, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> ForestModel:
    narrow = narrow_fold(data.final, data, check_cancelled)
    if saved is None:
        stored, seed = _StoredTrees(), data.seed_for(spec.replace(trees=1), data.final)
        for grown in islice(grow(spec, narrow, seed, check_cancelled), spec.trees):
            stored.add(grown)
        saved = stored.save()
    shares = Shares.load(saved) if len(narrow.targets.present) > 2 else None
    return ForestModel(narrow.inputs, narrow.scale, narrow.targets, Ensemble.load(saved), shares)


def transforms(specs: Sequence[Forest], data: TrainingData) -> list[Transforms]:
    narrow = narrow_fold(data.final, data, never_cancelled)
    return [_transforms(narrow.inputs, narrow.scale)] * len(specs)


def _transforms(inputs: TreeInputs, scale: Scale) -> Transforms:
    plain = inputs.transforms()
    return plain.model_copy(update={"steps": [*plain.steps, scale]})
