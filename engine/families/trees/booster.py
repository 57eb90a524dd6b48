"""One boosting fit on a fold, advanced an iteration at a time."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, Arrays, Floats, Ints
from engine.context import CancelCheck
from engine.data.training_data import Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.families.fits import over_all_classes
from engine.families.trees import compiled
from engine.families.trees.bins import Bins, fit_bins
from engine.families.trees.ensemble import Ensemble, leaf_count, row_blocks
from engine.families.trees.growth import Grower
from engine.families.trees.targets import Targets, fit_targets
from schemas.candidates import Boosting

STOPPING_SHARE = 0.1


@dataclass(frozen=True)
class BinnedFold:
    """What every fit on a fold shares."""

    fold: Fold
    inputs: TreeInputs
    targets: Targets
    bins: Bins
    # Where the fold's rows are in `bins`, as a fitted model sees them.
    train: slice
    cv: slice


def bin_fold(fold: Fold, data: TrainingData, check_cancelled: CancelCheck) -> BinnedFold:
    training = TreeInputs.fit(data, fold.train, check_cancelled)
    rows, end = len(fold.train), len(fold.train) + len(fold.cv)
    predicted, train = fold.cv, slice(rows)
    if training.is_cross_fitted:
        predicted, train = np.concatenate([fold.cv, fold.train]), slice(end, None)
    bins = fit_bins(training, predicted, data, check_cancelled)
    targets = fit_targets(data, fold.train)
    return BinnedFold(fold, training, targets, bins, train, slice(rows, end))


def predictions(scores: Floats, targets: Targets) -> Floats:
    """From raw scores with a row for each tree of an iteration."""
    if not targets.classes:
        return scores.ravel() * targets.unit
    probabilities = compiled.loss(len(targets.present)).predict_proba(scores.T)
    return over_all_classes(probabilities, targets.present, targets.classes)


class Booster:
    def __init__(
        self, spec: Boosting, binned: BinnedFold, data: TrainingData, check_cancelled: CancelCheck
    ) -> None:
        self._binned, self._check_cancelled = binned, check_cancelled
        train, bins, y = binned.fold.train, binned.bins, binned.targets.y
        seed = data.seed_for(spec, binned.fold)
        self._rows = len(train)
        # Each row's place in the scores, if that is not its place in the bins.
        self._places: Ints | None = None
        if spec.early_stopping:
            rest, aside = data.set_aside(train, STOPPING_SHARE, data.seed)
            order = np.arange(bins.cells.shape[1])
            order[: len(train)] = np.searchsorted(train, np.concatenate([rest, aside]))
            bins, y = replace(bins, cells=bins.cells.take(order, axis=1)), y[order[: len(train)]]
            self._rows, self._places = len(rest), np.argsort(order, kind="stable")
        self._y, self._aside_y = y[: self._rows], y[self._rows :]

        classes = len(binned.targets.present)
        self._loss = compiled.loss(classes)
        self._grower = Grower(spec, bins, self._rows, classes, seed, check_cancelled)
        self._start = np.ravel(self._loss.fit_intercept_only(self._y))
        self._scores = np.repeat(self._start[:, None], bins.cells.shape[1], axis=1)
        self._slopes = self._loss.init_gradient_and_hessian(self._rows, np.float32, order="F")
        self._trees: list[Array] = []
        self._iterations = 0
        self.leaves_grown = 0

        # Slower learning takes longer to show that it has stopped paying.
        self._patience = max(10, 2 / spec.learning_rate)
        self._best, self._best_loss = 0, np.inf
        self._best_scores = self._scores.copy() if len(self._aside_y) else self._scores

    def running_before(self, iterations: int) -> bool:
        return self._iterations < min(iterations, self._best + self._patience)

    def advance(self) -> None:
        gradients, hessians = self._slopes
        scores, outputs = self._scores[:, : self._rows].T, len(self._scores)
        for block in row_blocks(self._rows, outputs):
            if block.start:
                self._check_cancelled()
            known = self._y[block], scores[block]
            if self._loss.constant_hessian:
                self._loss.gradient(*known, gradient_out=gradients[block])
            else:
                self._loss.gradient_hessian(
                    *known, gradient_out=gradients[block], hessian_out=hessians[block]
                )
        slopes = gradients.T.reshape(outputs, -1), hessians.T.reshape(outputs, -1)
        for arrays in zip(*slopes, self._scores, strict=True):
            self._trees.append(self._grower.grow(*arrays))
            self._check_cancelled()
            self.leaves_grown += leaf_count(self._trees[-1])
        self._iterations += 1

        if not len(self._aside_y):
            self._best = self._iterations
            return
        aside = self._scores[:, self._rows : self._rows + len(self._aside_y)].T
        loss = self._loss.loss(self._aside_y, aside).sum()
        if loss < self._best_loss or not self._best:
            self._best, self._best_loss = self._iterations, loss
            self._best_scores[:] = self._scores

    @property
    def _kept(self) -> list[Array]:
        return self._trees[: self._best * len(self._scores)]

    @property
    def leaves(self) -> int:
        return sum(map(leaf_count, self._kept))

    def predict(self, rows: slice) -> Floats:
        """The best iteration's predictions for these rows of the bins."""
        places = rows if self._places is None else self._places[rows]
        return predictions(self._best_scores[:, places], self._binned.targets)

    def save(self) -> Arrays:
        return Ensemble.of(self._kept).save() | {"start": self._start}
