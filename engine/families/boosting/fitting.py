"""Fitting and scoring boosted trees, which LightGBM grows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np
from scipy.special import expit, softmax

from engine.arrays import Arrays, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.shape import output_count
from engine.data.table import Table
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.export.graph import Graph
from engine.families.boosting.bins import bin_fold, binning_key
from engine.families.boosting.booster import Booster, predictions
from engine.families.fits import Failure, Fit
from engine.families.trees import stages
from engine.families.trees.ensemble import MAX_LEAVES, TOO_LARGE, Ensemble, row_blocks
from engine.families.trees.export import tree_sums
from engine.families.trees.targets import Targets, fit_targets
from schemas.candidates import Boosting
from schemas.transforms import Transforms


@dataclass(frozen=True)
class BoostedTrees:
    inputs: TreeInputs
    targets: Targets
    # Each iteration has a tree for each output. The first trees include the starting score.
    ensemble: Ensemble

    @property
    def outputs(self) -> int:
        return output_count(len(self.targets.present))

    def predict(self, table: Table, rows: Ints) -> Floats:
        scores = np.zeros((self.outputs, len(rows)))
        for block in row_blocks(len(rows), 64 + self.inputs.width):
            matrix = self.inputs.matrix(table, rows[block])
            for tree, steps in enumerate(self.ensemble.walk(matrix)):
                scores[tree % self.outputs, block] += steps
        if self.outputs > 1:
            return predictions(softmax(scores.T, axis=1), self.targets)
        return predictions(expit(scores[0]) if self.targets.classes else scores[0], self.targets)

    def transforms(self) -> Transforms:
        return self.inputs.transforms()

    def export(self, graph: Graph) -> str:
        outputs = np.arange(len(self.ensemble.sizes)) % self.outputs
        scores = tree_sums(graph, self.inputs.export(graph), self.ensemble, outputs)
        linked = graph.link(scores, len(self.targets.present))
        if not self.targets.classes:
            scaled = graph.op("Mul", linked, graph.constant(self.targets.unit))
            return graph.op("Add", scaled, graph.constant(self.targets.offset))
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
    runs = sorted(stages.runs(specs, "iterations"), key=lambda run: binning_key(run.spec))
    sharing = [list(group) for _, group in groupby(runs, lambda run: binning_key(run.spec))]
    for fold, group in product(folds, sharing):
        binned = bin_fold(group[0].spec, fold, data, check_cancelled)
        for run in group:
            booster = Booster(run.spec, binned, data.seed_for(run.spec, fold), check_cancelled)
            for iterations, indices in sorted(run.stages.items()):
                if booster.grow(iterations, MAX_LEAVES):
                    saved = booster.save() if fold is data.final else None
                    fitted = Fit.of(fold, data, *booster.predict(), booster.leaves, saved)
                    yield from fitted.at(*indices)
                else:
                    reason = f"{TOO_LARGE} Lower `iterations` or `max_leaves`."
                    yield from (Failure(index, fold, reason) for index in indices)


def fit(
    spec: Boosting, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> BoostedTrees:
    train = data.final.train
    if saved is None:
        fold = Fold(data.final.index, train, NO_ROWS)
        binned = bin_fold(spec, fold, data, check_cancelled)
        seed = data.seed_for(spec.replace(iterations=1), fold)
        booster = Booster(spec, binned, seed, check_cancelled)
        booster.grow(spec.iterations)
        inputs, saved = binned.inputs, booster.save()
    else:
        inputs = TreeInputs.fit(data, train, check_cancelled)
    return BoostedTrees(inputs, fit_targets(data, train), Ensemble.load(saved))


def transforms(specs: Sequence[Boosting], data: TrainingData) -> list[Transforms]:
    return [TreeInputs.fit(data, data.final.train, never_cancelled).transforms()] * len(specs)
