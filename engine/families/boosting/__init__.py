"""Histogram gradient boosting, on LightGBM."""

from collections.abc import Iterator, Sequence
from math import log2

import numpy as np

from engine.data.shape import Shape
from engine.data.training_data import TrainingData
from engine.families.base import DOUBLE, SINGLE, Changes, Family, FitBatch, Fitter
from engine.families.boosting import proposals
from engine.families.trees import LEAF_BYTES, NODE_BYTES, stages
from engine.search.auto.sizer import Sizer
from engine.search.costs import Work
from schemas.candidates import Boosting

# The most that a fit keeps of its leaves' histograms. Beyond it, they are counted again.
HISTOGRAM_BYTES = 2**28
# A leaf in LightGBM's model.
LIGHTGBM_LEAF_BYTES = 80
# LightGBM's defaults: a column's thresholds, and the rows that it finds them from.
MOST_THRESHOLDS, BINNING_ROWS = 254, 200_000
# With `random_thresholds`, a column becomes this many features. On ten real tables, the mean
# error was then no higher than with thresholds drawn afresh for every tree.
COPIES = 8
# The largest share of the trees that see some copy of a column. Above it, most would see several.
MOST_COVERAGE = 0.9


class BoostingFamily(Family[Boosting]):
    always_named = ("iterations",)
    shared_parameter = "iterations"
    gains_with_length = True
    suits_large_tables = True
    parameter_bytes = LEAF_BYTES

    def fitter(self) -> Fitter[Boosting]:
        try:
            from engine.families.boosting import fitting
        except OSError as error:
            raise ImportError(
                "LightGBM could not be loaded. It needs OpenMP: install libgomp1 on Debian or "
                f"Ubuntu, or libomp on macOS. {error}"
            ) from error
        return fitting

    def batches(self, specs: Sequence[Boosting], data: TrainingData) -> list[FitBatch]:
        return stages.batches(self, specs, "iterations", data)

    def work(self, spec: Boosting, data: TrainingData, rows: int) -> Work:
        shape = data.shape(rows)
        features = shape.width.tree_inputs * copies_of_a_column(spec)
        drawn = max(1, feature_share(spec) * features)
        trees = spec.iterations * shape.outputs
        # A leaf holds about one and a half times the fewest rows that it may.
        leaves = max(2, min(spec.max_leaves, rows / spec.min_leaf_rows / 1.5))
        visits = trees * rows * (log2(leaves) + 1)
        return {
            "boosting.fit": 1,
            "boosting.feature": features,
            "boosting.cell": features * rows,
            "boosting.tree": trees,
            "boosting.probability": trees * rows if shape.classes else 0,
            "boosting.leaf": trees * leaves,
            "boosting.leaf_feature": trees * leaves * features,
            "boosting.leaf_bin": trees * leaves * drawn * min(rows, _bins(spec)),
            "boosting.visit": visits,
            "boosting.visit_cell": visits * drawn,
        }

    def memory(self, spec: Boosting, shape: Shape) -> int:
        features = shape.width.tree_inputs * copies_of_a_column(spec)
        # A cell as LightGBM is given it, and its bin.
        cells = shape.rows * features * ((SINGLE if spec.random_thresholds else DOUBLE) + 1)
        # To find the bins, LightGBM copies values and their rows' numbers.
        sample = min(shape.rows, BINNING_ROWS) * features * (DOUBLE + SINGLE)
        # Scores, gradients, hessians, and three copies of the predictions.
        scores = shape.rows * shape.outputs * (4 * DOUBLE + 2 * SINGLE)
        leaves = min(spec.max_leaves, shape.rows // spec.min_leaf_rows + 1)
        histograms = min(HISTOGRAM_BYTES, spec.max_leaves * features * _bins(spec) * 2 * DOUBLE)
        # LightGBM gives every tree room for `max_leaves`, however few it grows.
        fitting = spec.max_leaves * LIGHTGBM_LEAF_BYTES + leaves * NODE_BYTES
        # Its model is let go before the export begins.
        tree = max(fitting, 2 * leaves * NODE_BYTES)
        return cells + sample + scores + histograms + spec.iterations * shape.outputs * tree

    def more_penalty(self, spec: Boosting, rows: int) -> Changes:
        return [self.with_penalty(spec, max(spec.lambda_, 3) * factor) for factor in (10, 100)]

    def first_answer(self, sizer: Sizer) -> list[Boosting]:
        return proposals.first_answer(sizer)

    def probes(self, sizer: Sizer) -> Iterator[list[Boosting]]:
        return proposals.probes(sizer)

    def neighbour(
        self, spec: Boosting, cut_short: bool, sizer: Sizer, random: np.random.Generator
    ) -> list[Boosting]:
        return proposals.neighbour(spec, cut_short, sizer, random)


def _bins(spec: Boosting) -> int:
    return (spec.random_thresholds or MOST_THRESHOLDS) + 1


def copies_of_a_column(spec: Boosting) -> int:
    return COPIES if spec.random_thresholds else 1


def feature_share(spec: Boosting) -> float:
    """Of LightGBM's features, for a tree. It misses a column with chance (1 − share)^copies."""
    if not spec.random_thresholds:
        return spec.tree_features
    return float(1 - (1 - min(spec.tree_features, MOST_COVERAGE)) ** (1 / COPIES))


FAMILY = BoostingFamily()
