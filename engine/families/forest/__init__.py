"""Random forests and extremely randomised trees."""

from collections.abc import Iterator, Sequence
from math import ceil, log2

import numpy as np

from engine.data.shape import Shape
from engine.data.training_data import TrainingData
from engine.families.base import DOUBLE, SINGLE, Change, Changes, Family, FitBatch, Fitter
from engine.families.trees import LEAF_BYTES, NODE_BYTES, stages
from engine.search.auto.sizer import Sizer, pick
from engine.search.costs import Work
from schemas.candidates import MOST_COUNT, Forest

# For `auto`.
FEWEST_TREES, ENOUGH_TREES = 20, 60
MOST_LEAVES = 600_000


class ForestFamily(Family[Forest]):
    always_named = ("trees",)
    penalty = "min_leaf_rows"
    parameter_bytes = LEAF_BYTES

    def fitter(self) -> Fitter[Forest]:
        from engine.families.forest import fitting

        return fitting

    def batches(self, specs: Sequence[Forest], data: TrainingData) -> list[FitBatch]:
        return stages.batches(self, specs, "trees", data)

    def work(self, spec: Forest, data: TrainingData, rows: int) -> Work:
        width, classes = data.shape(rows).width.tree_inputs, data.classes
        drawn = min(rows, spec.max_rows)
        depth = log2(max(2, drawn / spec.min_leaf_rows))
        tried = features_tried(spec, width, classes)
        leaves = spec.trees * drawn / spec.min_leaf_rows
        cells = spec.trees * drawn * depth * (1 + tried)
        work = {
            "forest.cell": width * rows,
            "forest.tree": spec.trees,
            "forest.leaf": leaves,
            "forest.visit": spec.trees * rows * depth,
            "forest.share": (leaves + spec.trees * rows) * classes,
        }
        if spec.extra_random:
            return work | {"forest.random_cell": cells}
        # The best threshold takes a sort, and each one is weighed on every class.
        sorting = cells * log2(drawn + 1)
        return work | {"forest.sorted_cell": sorting, "forest.class_cell": cells * classes}

    def memory(self, spec: Forest, shape: Shape) -> int:
        # A bootstrap holds 1 − 1/e of the rows, and a classifier stops at leaves of one class.
        share = (1.0 if spec.extra_random else 0.63) * (0.3 if shape.classes else 1.0)
        rows = int(share * min(shape.rows, spec.max_rows))
        nodes = 2 * (rows // spec.min_leaf_rows + 1)
        # Only the tree that is growing holds a share of every class in each node.
        node_bytes = spec.trees * NODE_BYTES + DOUBLE * shape.outputs
        # The cells in float32, and in float64 for the rows that are being predicted.
        cells = (DOUBLE + SINGLE) * shape.rows * shape.width.tree_inputs
        sums = DOUBLE * shape.rows * shape.outputs
        return cells + sums + nodes * node_bytes

    def with_penalty(self, spec: Forest, value: float) -> Change:
        rows = min(max(1, round(value)), MOST_COUNT)
        return Change(f"a min_leaf_rows of {rows}", spec.replace(min_leaf_rows=rows))

    def more_penalty(self, spec: Forest, rows: int) -> Changes:
        return [self.with_penalty(spec, spec.min_leaf_rows * factor) for factor in (4, 12)]

    def less_penalty(self, spec: Forest) -> Changes:
        if spec.min_leaf_rows == 1:
            return "A forest has min_leaf_rows in place of lambda, and it is 1 already."
        return [self.with_penalty(spec, spec.min_leaf_rows // 4)]

    def probes(self, sizer: Sizer) -> Iterator[list[Forest]]:
        share = 0.5 if sizer.data.classes else 0.7
        spec = Forest(extra_random=True, max_features=share, features=sizer.features)
        yield _sized(spec, sizer, most_trees=150)
        if paired := sizer.paired(spec.replace(max_features=0.25, min_leaf_rows=2), most=6):
            yield _sized(paired, sizer, most_trees=150)
        bagged = spec.replace(extra_random=False, max_features=0.3, min_leaf_rows=3)
        yield _sized(bagged, sizer, most_trees=150)

    def neighbour(
        self, spec: Forest, cut_short: bool, sizer: Sizer, random: np.random.Generator
    ) -> list[Forest]:
        varied = spec.replace(
            max_features=pick(random, 0.3, 0.5, 0.8) / (2 if spec.paired_columns else 1),
            min_leaf_rows=pick(random, 1, 2, 5),
            extra_random=pick(random, True, True, False),
        )
        return _sized(varied, sizer, most_trees=300)


def features_tried(spec: Forest, width: int, classes: int) -> int:
    share = spec.max_features or ("sqrt" if classes else 1.0)
    return max(1, int(width**0.5 if share == "sqrt" else share * width))


def _sized(spec: Forest, sizer: Sizer, most_trees: int) -> list[Forest]:
    """Larger leaves keep the model small enough to serve, where fewer trees would be too few."""
    leaf_rows = max(spec.min_leaf_rows, ceil(ENOUGH_TREES * sizer.rows / MOST_LEAVES))
    spec = spec.replace(min_leaf_rows=leaf_rows)
    trees = sizer.affordable(spec, "trees", min(most_trees, MOST_LEAVES * leaf_rows / sizer.rows))
    return [spec.replace(trees=trees)] if trees >= FEWEST_TREES else []


FAMILY = ForestFamily()
