"""Histogram gradient boosting, with the trees of scikit-learn's `HistGradientBoosting*`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Arrays, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.table import Table
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.export.graph import Graph
from engine.families.fits import Failure, Fit
from engine.families.trees import stages
from engine.families.trees.booster import Booster, bin_fold, predictions
from engine.families.trees.ensemble import MAX_LEAVES, TOO_LARGE, Ensemble, row_blocks
from engine.families.trees.export import tree_sums
from engine.families.trees.targets import Targets, fit_targets
from schemas.candidates import Boosting
from schemas.transforms import Transforms


@dataclass(frozen=True)
class BoostedTrees:
    inputs: TreeInputs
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
        inputs = TreeInputs.fit(data, train, check_cancelled)
    return BoostedTrees(inputs, fit_targets(data, train), saved["start"], Ensemble.load(saved))


def transforms(specs: Sequence[Boosting], data: TrainingData) -> list[Transforms]:
    return [TreeInputs.fit(data, data.final.train, never_cancelled).transforms()] * len(specs)
