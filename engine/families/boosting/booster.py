"""One LightGBM fit on a fold, which can be scored after any iteration and then go on."""

from collections.abc import Callable
from math import ceil
from typing import Any

import lightgbm
import numpy as np

from engine.arrays import Array, Arrays, Floats
from engine.context import CancelCheck
from engine.data.shape import output_count
from engine.evaluation.metrics import METRICS
from engine.families.boosting import HISTOGRAM_BYTES, copies_of_a_column, feature_share
from engine.families.boosting.bins import PARAMETERS, BinnedFold
from engine.families.boosting.model_text import read_trees
from engine.families.fits import over_all_classes
from engine.families.trees.ensemble import Ensemble
from engine.families.trees.targets import Targets
from schemas.candidates import Boosting

# Counting row by row was up to 1.5 times as fast on five real tables. But for a tree that draws no
# more than this share of the features, LightGBM first copies them out.
_ROW_WISE_SHARE = 0.6
# The model's text takes about 350 bytes for each leaf while it is read, so it is read in pieces.
_LEAVES_READ_AT_ONCE = 2**17


def predictions(outputs: Floats, targets: Targets) -> Floats:
    """From what LightGBM predicts: `targets.y`, the second class's probability, or each class's."""
    if not targets.classes:
        return outputs * targets.unit + targets.offset
    return over_all_classes(_probabilities(outputs), targets.present, targets.classes)


def _probabilities(outputs: Floats) -> Floats:
    return outputs if outputs.ndim == 2 else np.column_stack([1 - outputs, outputs])


class Booster:
    def __init__(
        self, spec: Boosting, binned: BinnedFold, seed: int, check_cancelled: CancelCheck
    ) -> None:
        self._spec, self._binned, self._check_cancelled = spec, binned, check_cancelled
        self._outputs = output_count(len(binned.targets.present))
        self._model = lightgbm.Booster(_parameters(spec, binned.targets, seed), binned.learnt)
        if binned.scored is not None:
            self._model.add_valid(binned.scored, "scored")
        self._iterations = 0
        # The trees that have been read from the model.
        self._trees: list[Array] = []

        # Slower learning takes longer to show that it has stopped paying.
        self._patience = max(10, 2 / spec.learning_rate) if len(binned.aside) else np.inf
        self._best_iteration, self._best_loss = 0, np.inf
        self._best_outputs: Floats | None = None
        # The model's iterations that count. LightGBM drops one that finds no split.
        self._kept = 0

    def grow(self, iterations: int, most_leaves: float = np.inf) -> bool:
        """Go on to this many iterations in all. False if the model passes `most_leaves`."""
        # Counting takes a pass over the model, so it waits until the limit could have been passed.
        leaves_at_most = self._leaves(self._model.current_iteration())
        while leaves_at_most <= most_leaves:
            if self._iterations >= min(iterations, self._best_iteration + self._patience):
                return True
            self._advance()
            leaves_at_most += self._outputs * self._spec.max_leaves
            if leaves_at_most > most_leaves:
                leaves_at_most = self._leaves(self._model.current_iteration())
        return False

    def _advance(self) -> None:
        self._check_cancelled()
        self._model.update()
        self._iterations += 1
        if len(self._binned.aside):
            loss = self._loss_aside()
            if self._best_iteration and not loss < self._best_loss:
                return
            self._best_loss, self._best_outputs = loss, self._current_outputs()
        self._best_iteration, self._kept = self._iterations, self._model.current_iteration()

    def _loss_aside(self) -> float:
        targets, aside = self._binned.targets, self._binned.aside
        [outputs] = _outputs_of(self._model.eval_valid)
        y, predicted, weights = targets.y[aside], outputs[: len(aside)], targets.weights[aside]
        if targets.classes:
            loss = METRICS["log_loss"].error(y.astype(np.intp), _probabilities(predicted), weights)
        else:
            loss = METRICS["mse"].error(y, predicted, weights)
        return np.inf if loss is None else loss

    def _current_outputs(self) -> Floats:
        learnt, scored = _outputs_of(self._model.eval_train), _outputs_of(self._model.eval_valid)
        return np.concatenate(learnt + scored)

    def _leaves(self, iterations: int) -> int:
        splits = self._model.feature_importance("split", iterations).sum()
        return int(splits) + iterations * self._outputs

    @property
    def leaves(self) -> int:
        return self._leaves(self._kept)

    def predict(self) -> tuple[Floats, Floats]:
        """The best iteration's predictions for the fold's training rows and its cv rows."""
        outputs = self._current_outputs() if self._best_outputs is None else self._best_outputs
        predicted = predictions(outputs, self._binned.targets)
        return predicted[self._binned.train], predicted[self._binned.cv]

    def save(self) -> Arrays:
        step = ceil(_LEAVES_READ_AT_ONCE / (self._outputs * self._spec.max_leaves))
        for start in range(len(self._trees) // self._outputs, self._kept, step):
            self._check_cancelled()
            text = self._model.model_to_string(min(step, self._kept - start), start_iteration=start)
            self._trees += read_trees(text, self._binned.recodings, copies_of_a_column(self._spec))
        return Ensemble.of(self._trees).save()


def _outputs_of(evaluate: Callable[[Any], object]) -> list[Floats]:
    """LightGBM keeps each dataset's predictions up to date, but shows them only to a metric."""
    shown = []

    def metric(outputs: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(outputs)
        return "unused", 0.0, False

    evaluate(metric)
    return shown


def _parameters(spec: Boosting, targets: Targets, seed: int) -> dict[str, Any]:
    classes = len(targets.present)
    # Left to itself, LightGBM times both layouts and takes the faster, and they round differently.
    layout = "force_row_wise" if feature_share(spec) > _ROW_WISE_SHARE else "force_col_wise"
    return PARAMETERS | {
        layout: True,
        "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": output_count(classes),
        "learning_rate": spec.learning_rate,
        "num_leaves": spec.max_leaves,
        "min_data_in_leaf": spec.min_leaf_rows,
        "lambda_l2": spec.lambda_ / targets.mean_weight,
        "feature_fraction": feature_share(spec),
        "feature_fraction_bynode": spec.max_features,
        # Megabytes. Without a bound, every leaf keeps a histogram of every column.
        "histogram_pool_size": HISTOGRAM_BYTES / 2**20,
        "seed": seed,
    }
