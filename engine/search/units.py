"""Cutting candidates into units of work, and estimating those."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from math import log
from statistics import fmean

from engine.data import derived
from engine.data.training_data import TrainingData
from engine.families import family_of
from engine.search import costs, scoring
from schemas.candidates import Single
from schemas.work import Unit

# Estimates above this share of the time limit may prove too much for it.
ROOMY = 0.1
# There, candidates share work only with those that cost about as much: within this factor.
TIER = 3
# Elsewhere, the shortest units go first until they make this share of the estimated work.
HEAD_START = 0.1
# So does the cheapest candidate, unless all the work is estimated at under this share of the limit.
NEGLIGIBLE = 0.001


def fit_units(
    candidates: Mapping[str, Single], data: TrainingData, folds: Sequence[int]
) -> list[Unit]:
    units = []
    for group in scoring.sharing_work(candidates):
        names, specs = list(group), list(group.values())
        for batch in family_of(specs[0]).batches(specs, data.using(specs[0])):
            if wanted := [fold for fold in batch.folds if fold in folds]:
                members = {names[index]: specs[index] for index in batch.specs}
                key = f"fit-{next(iter(members))}-{wanted[0]}"
                units.append(Unit(key=key, kind="fit", candidates=members, folds=wanted))
    return units


def requested_units(
    candidates: Mapping[str, Single], data: TrainingData, limit: float
) -> list[Unit]:
    """Cheap candidates go first, so that no costly one keeps them from finishing."""
    folds = range(len(data.folds))
    units = fit_units(candidates, data, folds)
    seconds = {unit.key: unit_seconds(unit, data) for unit in units}
    each = {name: fit_seconds(spec, data) for name, spec in candidates.items()}
    cheapest_first = sorted(each, key=each.__getitem__)
    total = sum(seconds.values())
    if total <= ROOMY * limit:
        assured = cheapest_first[:1] if total > NEGLIGIBLE * limit else []
        return _cheap_then_longest(units, seconds, assured)
    most = max(each.values())
    return [
        unit
        for _, names in groupby(cheapest_first, lambda name: int(log(most / each[name], TIER)))
        for unit in fit_units({name: candidates[name] for name in names}, data, folds)
    ]


def _cheap_then_longest(
    units: Sequence[Unit], seconds: Mapping[str, float], assured: Sequence[str]
) -> list[Unit]:
    """Longest first would end soonest, but one wrong estimate could then take all the time."""
    shortest_first = sorted(units, key=lambda unit: seconds[unit.key])
    totals = accumulate(seconds[unit.key] for unit in shortest_first)
    allowance = HEAD_START * sum(seconds.values())
    cheap, rest = [], []
    for unit, total in zip(shortest_first, totals, strict=True):
        if total <= allowance or any(name in unit.candidates for name in assured):
            cheap.append(unit)
        else:
            rest.append(unit)
    return cheap + sorted(rest, key=lambda unit: -seconds[unit.key])


def fit_seconds(spec: Single, data: TrainingData) -> float:
    """An estimate for one fold."""
    return family_of(spec).seconds(spec, data, len(data.folds[-1].train))


def unit_seconds(unit: Unit, data: TrainingData) -> float:
    """An estimate. What shares a unit shares most of its work, so the dearest spec decides."""
    specs = list(unit.candidates.values())
    family, narrowed = family_of(specs[0]), data.using(specs[0])
    rows = sum(len(data.folds[fold].train) for fold in unit.folds) // len(unit.folds)
    fitting = max(costs.seconds(family.work(each, narrowed, rows)) for each in specs)
    return len(unit.folds) * (fitting + costs.seconds(derived.work(specs[0], narrowed, rows)))


def total_seconds(specs: Sequence[Single], data: TrainingData) -> float:
    """An estimate for every fold, in which work that the specs share counts once."""
    named = {str(index): spec for index, spec in enumerate(specs)}
    return sum(unit_seconds(unit, data) for unit in fit_units(named, data, range(len(data.folds))))


def export_share(data: TrainingData, saved: bool) -> float:
    """What exporting a candidate costs, as a multiple of fitting it on one fold."""
    growth = len(data.final.train) / fmean(len(fold.train) for fold in data.folds)
    return growth * (costs.PREDICT if saved else costs.PREDICT + costs.REFIT)
