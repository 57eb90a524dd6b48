"""All that fitting code may see of a job. It holds no test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from math import ceil

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.cache import SizedCache
from engine.data.shape import Shape, Width, derived_width
from engine.data.table import Table
from engine.data.terms import MOST_CHARACTERS
from engine.evaluation.decision import decided
from engine.evaluation.metrics import Metric
from engine.evaluation.sampling import independent_blocks
from engine.evaluation.thresholds import DecisionRule, Tally
from schemas.candidates import BaseCandidate, Single
from schemas.decisions import EVEN_ODDS

TRAIN_SAMPLE_ROWS = 4_000
NO_WIDTH = Width()
NO_ROWS: Ints = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Fold:
    """Ascending rows of the training data. `cv` is empty for a fit that nothing scores."""

    index: int
    train: Ints
    cv: Ints

    @cached_property
    def digest(self) -> tuple[bytes, bytes]:
        """Equal for folds of the same rows."""
        return blake2b(self.train.tobytes()).digest(), blake2b(self.cv.tobytes()).digest()

    @property
    def sample_step(self) -> int:
        return ceil(len(self.train) / TRAIN_SAMPLE_ROWS)

    @property
    def train_sample(self) -> Ints:
        return self.train[:: self.sample_step]


@dataclass(frozen=True, eq=False)
class TrainingData:
    table: Table
    # Floats, or codes below `classes`. A cv row of a class that no training row has is -1.
    y: Array
    # What each row counts for in fits, errors and intervals.
    weights: Floats
    # Zero for regression.
    classes: int
    # At most what each column becomes.
    widths: Mapping[str, Width]
    metric: Metric
    seed: int
    # The columns that a candidate without `features` uses.
    features: Sequence[str]
    # One train/cv pair, or k folds. Forward-chained folds and subsamples are no partition.
    folds: Sequence[Fold]
    # The winner's fit: the only fold, or every row where there are several.
    final: Fold
    # Equal for rows that belong together: a group, copies, or one instant. None if no rows do.
    groups: Ints | None = None
    # The rows are in time order.
    ordered: bool = False
    # The job has a blend or `auto`, so fits keep their predictions.
    blending: bool = False
    # How much of each text cell is read.
    text_characters: int = MOST_CHARACTERS
    # What a candidate's derived columns will add, for estimates made before they are fitted.
    derived_width: Width = NO_WIDTH
    # Derived columns cost about as much as a fit, and most of a job's candidates want the same.
    derived_cache: SizedCache = field(default_factory=SizedCache)
    # For two classes: how a probability becomes a class. Without one, the likelier is predicted.
    rule: DecisionRule | None = None
    # The candidate that it serves predicts nothing below zero.
    non_negative: bool = False

    def using(self, spec: BaseCandidate) -> "TrainingData":
        """With only the columns that this candidate uses, and with its bound."""
        names = [name for name in spec.features or self.features if name in self.table.columns]
        non_negative = isinstance(spec, Single) and spec.non_negative
        raw = Width.total(self.widths[name] for name in names)
        derived = derived_width(spec, len(names), raw, self.classes)
        return replace(self.with_features(names), derived_width=derived, non_negative=non_negative)

    def with_features(self, names: Sequence[str]) -> "TrainingData":
        return replace(self, table=self.table.select(names), features=names)

    def shape(self, rows: int) -> Shape:
        """Of a fit of all its columns on this many rows."""
        return Shape(rows, self.classes, len(self.table.columns), self._width)

    @cached_property
    def _width(self) -> Width:
        return Width.total([self.derived_width, *map(self.widths.__getitem__, self.table.columns)])

    def bounded(self, predicted: Floats) -> Floats:
        """A family's predictions as the candidate gives them."""
        return np.maximum(predicted, 0.0) if self.non_negative else predicted

    @property
    def error_rule(self) -> DecisionRule | None:
        """The rule, if it changes the errors."""
        if self.rule is None or self.rule.decision.threshold == EVEN_ODDS:
            return None
        return self.rule if self.metric.counts_mistakes else None

    def error(self, rows: Ints, predicted: Floats) -> float | None:
        """A train error: any threshold is chosen on these same rows."""
        y, weights = self.y[rows], self.weights[rows]
        if (rule := self.error_rule) and np.isfinite(predicted).all():
            predicted = decided(predicted, rule.cutoff(self._tally(rule, rows, predicted)))
        return self.metric.error(y, self.bounded(predicted), weights)

    def cv_tally(self, rows: Ints, predicted: Floats) -> Tally | None:
        """What a threshold is chosen from, if one is to be chosen."""
        if self.rule is None or not self.rule.is_tuned or not len(rows):
            return None
        return self._tally(self.rule, rows, predicted)

    def _tally(self, rule: DecisionRule, rows: Ints, predicted: Floats) -> Tally:
        return rule.tally(self.y[rows], predicted, self._cv_weights[rows])

    def cv_losses(self, rows: Ints, predicted: Floats) -> tuple[float | None, Floats]:
        """The error on these cv rows, and their losses summed by block: zeros without an error."""
        weights, blocks = self._cv_weights[rows], len(self.block_sizes)
        if (rule := self.error_rule) and np.isfinite(predicted).all():
            predicted = rule.crossed(self.y[rows], predicted, weights, self.blocks[rows])
        if (losses := self.metric.losses(self.y[rows], predicted, weights)) is None:
            return None, np.zeros(blocks)
        sums = np.bincount(self.blocks[rows], weights * losses, blocks).astype(np.float64)
        return self.metric.from_losses(losses, weights), sums

    @property
    def pools_folds(self) -> bool:
        """A threshold is chosen on all folds together, so errors that follow it need them all."""
        rule = self.error_rule
        return rule is not None and rule.is_tuned and len(self.folds) > 1

    def constant_prediction(self, train: Ints, rows: int) -> Floats:
        """The training rows' mean or class frequencies, for this many rows."""
        y, weights = self.y[train], self.weights[train]
        if not self.classes:
            return np.full(rows, np.average(y, weights=weights))
        shares = np.bincount(y, weights, self.classes) / weights.sum()
        return np.broadcast_to(shares, (rows, self.classes))

    def seed_for(self, spec: BaseCandidate, fold: Fold) -> int:
        """A fit's seed. Candidates that share one long fit must pass the same `spec`."""
        # The refit after folds and a fit with `cv: 0` have the same rows, so they give one model.
        index = 0 if fold.index == self.final.index else fold.index
        name = f"{self.seed} {index} {spec.replace(features=None, non_negative=False).key}"
        return int.from_bytes(blake2b(name.encode(), digest_size=4).digest()) >> 1

    def lined_up(self, rows: Ints, seed: int) -> Ints:
        """Each row's group, numbered from 0 in the order of time or else by lot."""
        groups, units = np.unique(
            rows if self.groups is None else self.groups[rows], return_inverse=True
        )
        return (
            units if self.ordered else np.random.default_rng(seed).permutation(len(groups))[units]
        )

    def set_aside(self, rows: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
        """The rest of `rows` and about `share` of them: whole groups, or the latest in time.

        For one seed, a smaller share is part of a larger. With only one group, none is set aside.
        """
        units = self.lined_up(rows, seed)
        count = int(units.max()) + 1
        aside = units >= count - min(count - 1, max(1, round(share * count)))
        return rows[~aside], rows[aside]

    def sampled(self, fold: Fold, rows: int) -> Fold:
        """The fold with about this many of its training rows."""
        if rows >= len(fold.train):
            return fold
        _, kept = self.set_aside(fold.train, rows / len(fold.train), self.seed)
        return replace(fold, train=kept) if len(kept) else fold

    @cached_property
    def cv_rows(self) -> Ints:
        """Every fold's cv rows, fold after fold."""
        return np.concatenate([fold.cv for fold in self.folds])

    @cached_property
    def blocks(self) -> Ints:
        """For each row that is ever a cv row, its block. The blocks are about independent."""
        blocks = np.zeros(self.table.rows, np.intp)
        rows = self.cv_rows
        if len(rows):
            units = rows if self.groups is None else self.groups[rows]
            blocks[rows] = independent_blocks(units, self.ordered)
        return blocks

    @cached_property
    def block_sizes(self) -> Floats:
        """Each block's weight, in rows of the mean weight."""
        rows = self.cv_rows
        return np.bincount(self.blocks[rows], self._cv_weights[rows]).astype(np.float64)

    @cached_property
    def _cv_weights(self) -> Floats:
        """The weights, scaled so that those of the cv rows average 1."""
        rows = self.cv_rows
        return self.weights / self.weights[rows].mean() if len(rows) else self.weights
