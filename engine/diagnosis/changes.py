"""The changes to try for the actions that mean the same in every family."""

from itertools import accumulate
from typing import cast

from engine.data.training_data import TrainingData
from engine.diagnosis.reference import Relevance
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
    width = data.using(spec).shape(rows).width
    if not width.numbers:
        return "It has no numeric column to raise to a power."
    plain = Polynomial(features=spec.features, non_negative=spec.non_negative).replace(lambda_=0.1)
    changes = family_of(spec).higher_degrees(spec) or [
        Change(f"a polynomial of degree {degree}", plain.replace(degree=degree))
        for degree in (2, 3)
    ]
    most = max(TERMS_ALWAYS_TRIED, MOST_TERMS_FOR_A_ROW * rows)
    return [
        change for change in changes if term_count(cast(Polynomial, change.spec), width) <= most
    ] or f"A higher degree of {width.numbers:,} numeric columns makes more than {most:,} terms."


def fewer_columns(spec: Single, data: TrainingData, relevance: Relevance | None) -> Changes:
    names = list(data.using(spec).features)
    if len(names) == 1:
        return "It uses one feature only."
    if relevance is None:
        return []
    weakest = sorted(names, key=relevance.shares.__getitem__)
    totals = list(accumulate(relevance.shares[name] for name in weakest[:-1]))
    counts = (max(1, sum(each <= share for each in totals)) for share in DROPPED_SHARES)
    changes = []
    for count in dict.fromkeys(counts):
        dropped = set(weakest[:count])
        narrower = spec.replace(features=[name for name in names if name not in dropped])
        changes.append(Change(f"leaving out {listed(weakest[:count])}", narrower))
    return changes


def all_columns(spec: Single, data: TrainingData) -> Changes:
    used = list(data.using(spec).features)
    known = set(used)
    if not (unused := [name for name in data.features if name not in known]):
        return []
    return [Change(f"adding {listed(unused)}", spec.replace(features=used + unused))]
