"""Histogram gradient boosting, with the trees of scikit-learn's `HistGradientBoosting*`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2

import numpy as np

from engine.arrays import Arrays, Floats, Ints
from engine.data.table import Table
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.export.graph import Graph
from engine.families.base import Batch, CancelCheck, Failure, Fit, never_cancelled
from engine.families.trees import stages
from engine.families.trees.bins import MISSING
from engine.families.trees.booster import Booster, bin_fold, predictions
from engine.families.trees.ensemble import MAX_LEAVES, TOO_LARGE, Ensemble, row_blocks
from engine.families.trees.export import tree_sums
from engine.families.trees.inputs import Inputs, expected_width, fit_inputs
from engine.families.trees.targets import Targets, fit_targets
from schemas.candidates import Boosting
from schemas.transforms import Transforms
from schemas.widths import output_count


@dataclass(frozen=True)
class BoostedTrees:
    inputs: Inputs
    targets: Targets
    # The raw scores before any tree. The trees add to them in turn.
    start: Floats
    ensemble: Ensemble

    def predict(self, table: Table, rows: Ints) -> Floats:
        scores = np.repeat(self.start[:, None], len(rows), axis=1)
        for block in row_blocks(len(rows), 64 + self.inputs.width):
            matrix = self.inputs.matrix(table, rows[block])
            for tree, steps in enumerate(self.ensemble.walk(matrix)):
                scores[tree % len(scores), block] += steps
        return predictions(scores, self.targets)

    def transforms(self) -> Transforms:
        return self.inputs.transforms()

    def export(self, graph: Graph) -> str:
        outputs = np.arange(len(self.ensemble.sizes)) % len(self.start)
        sums = tree_sums(graph, self.inputs.export(graph), self.ensemble, outputs)
        scores = graph.op("Add", sums, graph.constant(self.start))
        linked = graph.link(scores, len(self.targets.present))
        if not self.targets.classes:
            return graph.op("Mul", linked, graph.constant(self.targets.unit))
        if len(self.targets.present) == self.targets.classes:
            return linked
        widening = np.eye(self.targets.classes)[self.targets.present]
        return graph.op("MatMul", linked, graph.constant(widening))

    def files(self) -> Mapping[str, bytes]:
        return {}


def seconds(spec: Boosting, data: TrainingData, rows: int) -> float:
    width = expected_width(data)
    drawn = max(1, spec.tree_features * width)
    bins = min(rows, spec.random_thresholds or MISSING)
    leaves = max(2, min(spec.max_leaves, rows / spec.min_leaf_rows / 1.5))
    for_splits = leaves * (10e-6 + drawn * bins * (1 + 2 * spec.max_features) * 1.2e-9)
    for_rows = rows * (log2(leaves) + 1) * (3e-9 + 0.35e-9 * drawn)
    for_draws = drawn * (1.5e-6 + 0.4e-9 * rows) + 3e-5 if spec.random_thresholds else 0
    trees = spec.iterations * output_count(data.classes)
    return width * (1e-4 + 3e-8 * rows) + trees * (3e-5 + for_splits + for_rows + for_draws)


def batches(specs: Sequence[Boosting], data: TrainingData) -> list[Batch]:
    runs = stages.runs(specs, "iterations")
    return stages.batches(runs, data, lambda index, rows: seconds(specs[index], data, rows))


def score(
    specs: Sequence[Boosting],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit | Failure]:
    runs = stages.runs(specs, "iterations")
    for fold in folds:
        binned = bin_fold(fold, data, check_cancelled)
        for run in runs:
            booster = Booster(run.spec, binned, data, check_cancelled)
            for iterations, indices in sorted(run.stages.items()):
                while booster.running_before(iterations) and booster.leaves_grown <= MAX_LEAVES:
                    booster.advance()
                if booster.leaves_grown > MAX_LEAVES:
                    reason = f"{TOO_LARGE} Lower `iterations` or `max_leaves`."
                    yield from (Failure(index, fold, reason) for index in indices)
                    continue
                saved = booster.save() if fold is data.final else None
                predicted = booster.predict(binned.train), booster.predict(binned.cv)
                yield from Fit.of(fold, data, *predicted, booster.leaves, saved).at(*indices)


def fit(
    spec: Boosting, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> BoostedTrees:
    train = data.final.train
    if saved is None:
        binned = bin_fold(Fold(data.final.index, train, NO_ROWS), data, check_cancelled)
        booster = Booster(spec.replace(iterations=1), binned, data, check_cancelled)
        while booster.running_before(spec.iterations):
            booster.advance()
        inputs, saved = binned.inputs, booster.save()
    else:
        inputs = fit_inputs(data, train, check_cancelled).inputs
    return BoostedTrees(inputs, fit_targets(data, train), saved["start"], Ensemble.load(saved))


def transforms(specs: Sequence[Boosting], data: TrainingData) -> list[Transforms]:
    return [fit_inputs(data, data.final.train, never_cancelled).inputs.transforms()] * len(specs)


def warm_up() -> None:
    """Importing this module is all that a first job would wait for."""
