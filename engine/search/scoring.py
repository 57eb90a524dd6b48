"""Fitting candidates on folds and scoring them. A failed fit is a value, not an exception."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from engine.arrays import Arrays, Floats
from engine.context import CancelCheck
from engine.data.derived import derive, derives
from engine.data.training_data import Fold, TrainingData
from engine.evaluation.thresholds import Tally
from engine.families import family_of
from engine.families.fits import Failure, Fit
from schemas.candidates import Single
from schemas.work import FoldScore

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    score: FoldScore
    # The cv losses, summed by the training data's blocks. Zeros where there is no cv error.
    losses: Floats
    cv_predictions: Floats | None = None
    train_predictions: Floats | None = None
    saved: Arrays | None = None
    all_predictions: Floats | None = None
    # Of the cv rows, where the job chooses a threshold.
    tally: Tally | None = None
    # On the last fold of a stored unit: its candidates' `CandidateTransforms`, as JSON.
    transforms: bytes = b""


def sharing_work(candidates: Mapping[str, Single]) -> list[dict[str, Single]]:
    """The candidates, grouped by family, bound and inputs."""
    groups: dict[tuple[object, ...], dict[str, Single]] = {}
    for name, spec in candidates.items():
        groups.setdefault((spec.family, spec.non_negative, *spec.inputs), {})[name] = spec
    return list(groups.values())


def score(
    candidates: Mapping[str, Single],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Scored]:
    """Each named candidate on each fold, as it becomes ready."""
    for group in sharing_work(candidates):
        names, specs = list(group), list(group.values())
        own = data.using(specs[0])
        for fit in _fits(specs, folds, own, check_cancelled):
            yield scored(names[fit.index], _bounded(fit, own), data)


def _bounded(fit: Fit | Failure, data: TrainingData) -> Fit | Failure:
    """The export bounds `all_predictions`, and `data.error` has done so for the train error."""
    if isinstance(fit, Failure):
        return fit
    on_train = None if fit.train_predictions is None else data.bounded(fit.train_predictions)
    return replace(fit, cv_predictions=data.bounded(fit.cv_predictions), train_predictions=on_train)


def constant_fit(fold: Fold, data: TrainingData) -> Fit:
    on_train = data.constant_prediction(fold.train, len(fold.train))
    on_cv = data.constant_prediction(fold.train, len(fold.cv))
    return Fit.of(fold, data, on_train, on_cv, max(1, data.classes - 1))


def scored(name: str, fit: Fit | Failure, data: TrainingData) -> Scored:
    if isinstance(fit, Failure):
        failed = FoldScore(candidate=name, fold=fit.fold.index, failure=fit.reason)
        return Scored(failed, np.zeros(len(data.block_sizes)))
    with np.errstate(all="ignore"):
        cv_error, losses = data.cv_losses(fit.fold.cv, fit.cv_predictions)
        # An error that overflows when squared has no standard error either.
        checks = np.array([fit.cv_predictions.sum(), fit.train_error or 0.0, losses @ losses])
    if not np.isfinite(checks).all():
        reason = "The fit diverged: its predictions or errors are not finite."
        return scored(name, Failure(fit.index, fit.fold, reason), data)
    score = FoldScore(
        candidate=name,
        fold=fit.fold.index,
        train_error=fit.train_error,
        cv_error=cv_error,
        parameters=fit.parameters,
    )
    return Scored(
        score,
        losses,
        fit.cv_predictions,
        fit.train_predictions,
        fit.saved,
        fit.all_predictions,
        data.cv_tally(fit.fold.cv, fit.cv_predictions),
    )


def _fits(
    specs: Sequence[Single], folds: Sequence[Fold], data: TrainingData, check_cancelled: CancelCheck
) -> Iterator[Fit | Failure]:
    indices = range(len(specs))
    if not data.features:
        reason = "None of its features varies in the training rows."
        yield from (Failure(index, fold, reason) for fold in folds for index in indices)
        return
    usual = [fold for fold in folds if not data.classes or np.ptp(data.y[fold.train])]
    for one_class in (fold for fold in folds if fold not in usual):
        yield from constant_fit(one_class, data).at(*indices)
    waiting = dict.fromkeys(product(indices, usual))
    try:
        for fit in _family_fits(specs, usual, data, check_cancelled):
            del waiting[fit.index, fit.fold]
            yield fit
    # Whatever `check_cancelled` raises is no Exception, and passes through.
    except Exception as error:
        log.warning("A %s fit failed", specs[0].family, exc_info=True)
        yield from (Failure(index, fold, _explain(error)) for index, fold in waiting)


def _family_fits(
    specs: Sequence[Single], folds: Sequence[Fold], data: TrainingData, check_cancelled: CancelCheck
) -> Iterator[Fit | Failure]:
    fitter = family_of(specs[0]).fitter()
    if folds and not derives(specs[0], data):
        yield from fitter.score(specs, folds, data, check_cancelled)
        return
    for fold in folds:
        widened = derive(specs[0], data, fold, check_cancelled).data
        for fit in fitter.score(specs, [fold], widened, check_cancelled):
            # The training rows' columns are cross-fitted, so the export predicts them afresh.
            yield replace(fit, all_predictions=None) if isinstance(fit, Fit) else fit


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The fit ran out of memory."
    if isinstance(error, FloatingPointError | OverflowError):
        return "The fit overflowed: some values are too large. Rescale the largest columns."
    first_line = str(error).partition("\n")[0]
    return f"The fit failed with {type(error).__name__}: {first_line[:300]}"
