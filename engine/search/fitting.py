"""Fit units: cutting candidates into them, running one, and reading back what it stored."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from math import log

import numpy as np

from engine.arrays import Array, Arrays, pack, unpack
from engine.context import Context
from engine.data.training_data import TrainingData
from engine.families import family
from engine.search import scoring
from engine.search.budget import Clock, OutOfTime
from engine.search.scoring import Scored
from schemas.candidates import Single
from schemas.transforms import CandidateTransforms
from schemas.work import Done, Output, Unit

# The winner's last steps, in units of one fold's fit: a refit, then predicting every row.
REFIT = 1.1
PREDICT = 0.2
# Estimates above this share of the time limit may prove too much for it.
ROOMY = 0.1
# There, candidates share work only with those that cost about as much: within this factor.
TIER = 3
# Among a candidate's saved arrays, its predictions for the training data's rows.
PREDICTED = "predicted"


def fit_units(
    candidates: Mapping[str, Single], data: TrainingData, folds: Sequence[int], margin: float = 0.0
) -> list[Unit]:
    units = []
    for group in scoring.sharing_work(candidates):
        names, specs = list(group), list(group.values())
        for batch in family(specs[0].family).batches(specs, data.using(specs[0])):
            if wanted := [fold for fold in batch.folds if fold in folds]:
                members = {names[index]: specs[index] for index in batch.specs}
                key = f"fit-{next(iter(members))}-{wanted[0]}"
                units.append(
                    Unit(key=key, kind="fit", candidates=members, folds=wanted, margin=margin)
                )
    return units


def requested_units(
    candidates: Mapping[str, Single], data: TrainingData, limit: float
) -> list[Unit]:
    """Longest first ends soonest. Where the limit may bite, cheap candidates finish first."""
    folds = range(len(data.folds))
    units = fit_units(candidates, data, folds)
    seconds = {unit.key: unit_seconds(unit, data) for unit in units}
    if sum(seconds.values()) <= ROOMY * limit:
        return sorted(units, key=lambda unit: -seconds[unit.key])
    costs = {name: fit_seconds(spec, data) for name, spec in candidates.items()}
    most = max(costs.values())
    tiers = groupby(sorted(costs, key=costs.__getitem__), lambda n: int(log(most / costs[n], TIER)))
    return [
        unit
        for _, names in tiers
        for unit in fit_units({name: candidates[name] for name in names}, data, folds)
    ]


def fit_seconds(spec: Single, data: TrainingData) -> float:
    """An estimate for one fold."""
    return family(spec.family).seconds(spec, data.using(spec), len(data.folds[-1].train))


def unit_seconds(unit: Unit, data: TrainingData) -> float:
    """An estimate. What shares a unit shares most of its work, so the dearest spec decides."""
    specs = list(unit.candidates.values())
    kind, narrowed = family(specs[0].family), data.using(specs[0])
    rows = sum(len(data.folds[fold].train) for fold in unit.folds) // len(unit.folds)
    return len(unit.folds) * max(kind.seconds(spec, narrowed, rows) for spec in specs)


def export_share(data: TrainingData, saved: bool) -> float:
    """What exporting a candidate costs, as a multiple of fitting it on one fold."""
    growth = len(data.final.train) / np.mean([len(fold.train) for fold in data.folds])
    return float(growth) * (PREDICT + (0 if saved else REFIT))


def run_fit(
    unit: Unit, data: TrainingData, context: Context, closing: float, alone: bool
) -> Output:
    """A candidate that is `alone` in its job wins, and its export stores its transforms."""
    folds = [data.folds[index] for index in unit.folds]
    share = export_share(data, saved=data.final in folds) / len(folds)
    clock = Clock(context, closing, unit.margin or context.reserve, share)
    keep = data.blending or (data.metric == "auc_error" and len(data.folds) > 1)
    scores, losses, reserve, elapsed = [], [], 0.0, 0.0
    arrays: dict[str, Array] = {}
    # Only the unit's likeliest winner keeps its predictions for the export.
    leader, lowest = dict[str, Array](), np.inf
    with suppress(OutOfTime):
        clock.check_cancelled()
        for fit in scoring.score(unit.candidates, folds, data, clock.check_cancelled):
            elapsed = clock.elapsed
            if not fit.score.failure:
                needs = elapsed * export_share(data, fit.saved is not None) / len(folds)
                if needs > clock.left + closing:
                    break
                reserve = max(reserve, needs)
            name = f"{fit.score.candidate}/{fit.score.fold}"
            scores.append(fit.score)
            losses.append(fit.losses)
            if keep and fit.cv_predictions is not None:
                arrays[f"cv/{name}"] = fit.cv_predictions
            if keep and fit.train_predictions is not None:
                arrays[f"train/{name}"] = fit.train_predictions
            for part, values in (fit.saved or {}).items():
                arrays[f"saved/{fit.score.candidate}/{part}"] = values
            if fit.all_predictions is not None and (error := fit.score.cv_error or 0.0) < lowest:
                leader = {f"saved/{fit.score.candidate}/{PREDICTED}": fit.all_predictions}
                lowest = error
    if not scores:
        return Output(out_of_time=clock.expired)
    arrays["losses"] = np.array(losses)
    arrays["names"] = np.array([f"{score.candidate}/{score.fold}" for score in scores])
    # Made here and not at the close, where their time would grow with the candidates, unchecked.
    last = data.folds[-1].index
    ended = [each.candidate for each in scores if each.fold == last and not each.failure]
    if ended and not alone:
        arrays["transforms"] = _transforms({name: unit.candidates[name] for name in ended}, data)
    scores = [score.model_copy(update={"seconds": elapsed / len(scores)}) for score in scores]
    return Output(scores, pack(arrays | leader), reserve, clock.expired)


def _transforms(candidates: Mapping[str, Single], data: TrainingData) -> Array:
    specs = list(candidates.values())
    made = family(specs[0].family).transforms(specs, data.using(specs[0]))
    stored = CandidateTransforms.of(dict(zip(candidates, made, strict=True)))
    return np.frombuffer(stored.model_dump_json().encode(), np.uint8)


def read_fits(done: Done, context: Context) -> list[Scored]:
    arrays = unpack(context.read(done.unit.key))
    losses = dict(zip(arrays["names"].tolist(), arrays["losses"], strict=True))
    stored = set(arrays)
    transforms = arrays["transforms"].tobytes() if "transforms" in stored else b""
    fits = []
    for score in done.scores:
        name = f"{score.candidate}/{score.fold}"
        cv, train = (arrays[k] if k in stored else None for k in (f"cv/{name}", f"train/{name}"))
        fits.append(Scored(score, losses[name], cv, train, transforms=transforms))
    return fits


def read_saved(blob: bytes, candidate: str) -> Arrays | None:
    arrays, prefix = unpack(blob), f"saved/{candidate}/"
    saved = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    return saved or None
