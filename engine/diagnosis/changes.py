"""The changes to try for the actions that mean the same in every family."""

from dataclasses import dataclass
from itertools import accumulate

from engine.data.training_data import TrainingData
from engine.diagnosis.kernel_ridge import Relevance
from engine.families import family_of
from engine.families.base import Change, Changes
from engine.families.polynomial.work import term_count
from engine.wording import listed
from schemas.candidates import Polynomial, Single

# Columns are dropped, weakest first, until they make up one of these shares of the relevance.
DROPPED_SHARES = (0.01, 0.1, 0.001)
# With many more terms than rows a fit is slow, and seldom any good.
MOST_TERMS_FOR_A_ROW = 2
TERMS_ALWAYS_TRIED = 200


def higher_degree(spec: Single, data: TrainingData) -> Changes:
    """For a model with no polynomial terms of its own, a polynomial in its place."""
    rows = len(data.final.train)
    plain = Polynomial(features=spec.features, non_negative=spec.non_negative).replace(lambda_=0.1)
    # One in another model's place does not have that model's derived columns.
    width = data.using(spec if isinstance(spec, Polynomial) else plain).shape(rows).width
    if not width.numbers:
        return "It has no numeric column to raise to a power."
    changes = family_of(spec).higher_degrees(spec) or [
        Change(f"a polynomial of degree {degree} in its place", plain.replace(degree=degree))
        for degree in (2, 3)
    ]
    most = max(TERMS_ALWAYS_TRIED, MOST_TERMS_FOR_A_ROW * rows)
    small = [
        change
        for change in changes
        if isinstance(change.spec, Polynomial) and term_count(change.spec, width) <= most
    ]
    if not small:
        return f"A higher degree of {width.numbers:,} numeric columns makes over {most:,} terms."
    return small


@dataclass(frozen=True)
class Narrowing(Change):
    """Leaves out the weakest columns. To be judged fairly, each fold must choose its own."""

    share: float


def without_weakest(
    spec: Single, data: TrainingData, relevance: Relevance, share: float
) -> Narrowing:
    """It drops one column at least, and keeps one."""
    names = list(data.using(spec).features)
    weakest = sorted(names, key=relevance.__getitem__)
    totals = accumulate(relevance[name] for name in weakest[:-1])
    dropped = weakest[: max(1, sum(total <= share for total in totals))]
    kept = set(names) - set(dropped)
    narrower = spec.replace(features=[name for name in names if name in kept])
    return Narrowing(f"leaving out {listed(dropped)}", narrower, share)


def fewer_columns(spec: Single, data: TrainingData, relevance: Relevance | None) -> Changes:
    if len(data.using(spec).features) == 1:
        return "It uses one feature only."
    if relevance is None:
        return []
    distinct: dict[str, Change] = {}
    for share in DROPPED_SHARES:
        change = without_weakest(spec, data, relevance, share)
        distinct.setdefault(change.spec.key, change)
    return list(distinct.values())


def all_columns(spec: Single, data: TrainingData) -> Changes:
    used = list(data.using(spec).features)
    known = set(used)
    if not (unused := [name for name in data.features if name not in known]):
        return []
    return [Change(f"adding {listed(unused)}", spec.replace(features=used + unused))]
