"""Histogram gradient boosting, with the trees of scikit-learn's `HistGradientBoosting*`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2

import numpy as np

from schemas.candidates import Boosting
from schemas.transforms import Transforms
from schemas.widths import output_count
from worker.engine.arrays import Arrays, Floats, Ints
from worker.engine.families.base import Batch, Failure, Fit, Pulse, no_pulse
from worker.engine.families.trees import stages
from worker.engine.families.trees.bins import MISSING
from worker.engine.families.trees.booster import Booster, bin_fold, predictions
from worker.engine.families.trees.ensemble import MAX_LEAVES, TOO_LARGE, Ensemble, row_blocks
from worker.engine.families.trees.export import tree_sums
from worker.engine.families.trees.inputs import Inputs, expected_width, fit_inputs
from worker.engine.families.trees.targets import Targets, fit_targets
from worker.engine.graph import Graph
from worker.engine.study import NO_ROWS, Fold, Study
from worker.engine.table import Table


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


def seconds(spec: Boosting, study: Study, rows: int) -> float:
    width = expected_width(study)
    drawn = max(1, spec.tree_features * width)
    bins = min(rows, spec.random_thresholds or MISSING)
    leaves = max(2, min(spec.max_leaves, rows / spec.min_leaf_rows / 1.5))
    for_splits = leaves * (10e-6 + drawn * bins * (1 + 2 * spec.max_features) * 1.2e-9)
    for_rows = rows * (log2(leaves) + 1) * (3e-9 + 0.35e-9 * drawn)
    for_draws = drawn * (1.5e-6 + 0.4e-9 * rows) + 3e-5 if spec.random_thresholds else 0
    trees = spec.iterations * output_count(study.classes)
    return width * (1e-4 + 3e-8 * rows) + trees * (3e-5 + for_splits + for_rows + for_draws)


def batches(specs: Sequence[Boosting], study: Study) -> list[Batch]:
    runs = stages.runs(specs, "iterations")
    return stages.batches(runs, study, lambda index, rows: seconds(specs[index], study, rows))


def score(
    specs: Sequence[Boosting], folds: Sequence[Fold], study: Study, pulse: Pulse
) -> Iterator[Fit | Failure]:
    runs = stages.runs(specs, "iterations")
    for fold in folds:
        binned = bin_fold(fold, study, pulse)
        for run in runs:
            booster = Booster(run.spec, binned, study, pulse)
            for iterations, indices in sorted(run.stages.items()):
                while booster.running_before(iterations) and booster.leaves_grown <= MAX_LEAVES:
                    booster.advance()
                if booster.leaves_grown > MAX_LEAVES:
                    reason = f"{TOO_LARGE} Lower `iterations` or `max_leaves`."
                    yield from (Failure(index, fold, reason) for index in indices)
                    continue
                saved = booster.save() if fold is study.final else None
                predicted = booster.predict(binned.train), booster.predict(binned.cv)
                yield from Fit.of(fold, study, *predicted, booster.leaves, saved).at(*indices)


def fit(spec: Boosting, study: Study, saved: Arrays | None, pulse: Pulse) -> BoostedTrees:
    train = study.final.train
    if saved is None:
        binned = bin_fold(Fold(study.final.index, train, NO_ROWS), study, pulse)
        booster = Booster(spec.replace(iterations=1), binned, study, pulse)
        while booster.running_before(spec.iterations):
            booster.advance()
        inputs, saved = binned.inputs, booster.save()
    else:
        inputs = fit_inputs(study, train, pulse).inputs
    return BoostedTrees(inputs, fit_targets(study, train), saved["start"], Ensemble.load(saved))


def transforms(specs: Sequence[Boosting], study: Study) -> list[Transforms]:
    return [fit_inputs(study, study.final.train, no_pulse).inputs.transforms()] * len(specs)


def warm_up() -> None:
    """Importing this module is all that a first job would wait for."""
