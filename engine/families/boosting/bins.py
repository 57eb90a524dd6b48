"""A fold's rows as LightGBM's binned datasets, made once for every fit on the fold."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from engine.arrays import Ints
from engine.context import CancelCheck
from engine.data.training_data import Fold, TrainingData
from engine.data.tree_inputs import TreeInputs
from engine.families.boosting import copies_of_a_column
from engine.families.boosting.recoding import Coarsened, Recoding, Shifted
from engine.families.trees.targets import Targets, fit_targets
from schemas.candidates import Boosting

STOPPING_SHARE = 0.1
PARAMETERS = {
    "num_threads": 1,
    "deterministic": True,
    # The filter drops columns by one `min_leaf_rows`, and the bins serve every value of it.
    "feature_pre_filter": False,
    # Bundled columns may overwrite each other in a few rows, whose scores are then not the model's.
    "enable_bundle": False,
    "metric": "None",
    "verbosity": -1,
}


@dataclass(frozen=True)
class BinnedFold:
    inputs: TreeInputs
    targets: Targets
    recodings: list[Recoding]
    # The rows that shape the trees, and those that are only scored. None if there are none.
    learnt: lightgbm.Dataset
    scored: lightgbm.Dataset | None
    # Positions in `targets` of the rows set aside for early stopping. They open `scored`.
    aside: Ints
    # Where the fold's rows are in `learnt` followed by `scored`, as a fitted model sees them.
    train: Ints
    cv: Ints


def binning_key(spec: Boosting) -> tuple[bool, int]:
    """Equal for specs that can share their bins."""
    return spec.early_stopping, spec.random_thresholds


def bin_fold(
    spec: Boosting, fold: Fold, data: TrainingData, check_cancelled: CancelCheck
) -> BinnedFold:
    inputs = TreeInputs.fit(data, fold.train, check_cancelled)
    targets = fit_targets(data, fold.train)
    learnt = np.flatnonzero(targets.weights > 0)
    aside = learnt[:0]
    if spec.early_stopping:
        parts = data.set_aside(fold.train[learnt], STOPPING_SHARE, data.seed)
        learnt, aside = (np.searchsorted(fold.train, rows) for rows in parts)

    # A training row needs scoring unless the trees learn from it just as a fitted model sees it.
    unscored = np.ones(len(fold.train), bool)
    train = np.empty(len(fold.train), np.intp)
    if not inputs.is_cross_fitted:
        known = np.concatenate([learnt, aside])
        train[known], unscored[known] = np.arange(len(known)), False
    others = np.concatenate([fold.cv, fold.train[unscored]])
    places = len(learnt) + len(aside) + np.arange(len(others))
    cv, train[unscored] = places[: len(fold.cv)], places[len(fold.cv) :]

    copies = copies_of_a_column(spec)
    # Bin numbers fit in float32.
    kind = np.float32 if spec.random_thresholds else np.float64
    to_learn = np.empty((inputs.width * copies, len(learnt)), kind)
    to_score = np.empty((inputs.width * copies, len(aside) + len(others)), kind)
    recodings: list[Recoding] = []
    random = np.random.default_rng([data.seed, spec.random_thresholds])
    vectors = inputs.training_vectors(data.table), inputs.vectors(data.table, others)
    for column, (training, other) in enumerate(zip(*vectors, strict=True)):
        check_cancelled()
        values, lines = training[learnt], slice(column * copies, (column + 1) * copies)
        if spec.random_thresholds:
            recodings.append(Coarsened.fit(values, spec.random_thresholds, random))
        else:
            recodings.append(Shifted.fit(values))
        to_learn[lines] = recodings[-1].apply(values)
        to_score[lines] = recodings[-1].apply(np.concatenate([training[aside], other]))

    parameters = PARAMETERS | {"data_random_seed": data.seed % 2**31}
    y, weights = targets.y[learnt], targets.weights[learnt]
    dataset = lightgbm.Dataset(to_learn.T, y, weight=weights, params=parameters)
    scored = dataset.create_valid(to_score.T, params=parameters) if to_score.size else None
    return BinnedFold(inputs, targets, recodings, dataset, scored, aside, train, cv)
