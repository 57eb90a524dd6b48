"""What each action means for each family: the changes to try, the likeliest first."""

from dataclasses import dataclass
from math import log10

from engine.data.columns import category_widths
from engine.data.training_data import TrainingData
from engine.diagnosis.reference import Relevance
from engine.wording import listed
from schemas.candidates import Boosting, Forest, Network, Polynomial, Single
from schemas.limits import Limits
from schemas.widths import PERIODS

MOST_LAMBDA = 1e30
MOST_DEGREE = 100
# Columns are dropped, weakest first, until they make up one of these shares of the relevance.
DROPPED_SHARES = (0.01, 0.1, 0.001)


@dataclass(frozen=True)
class Change:
    words: str
    spec: Single


# A sentence says why there is nothing to try.
Changes = list[Change] | str


def penalty(spec: Single) -> float:
    """A forest has no lambda. The size of its leaves does that job."""
    return spec.min_leaf_rows if isinstance(spec, Forest) else spec.lambda_


def with_penalty(spec: Single, value: float) -> Change:
    if isinstance(spec, Forest):
        rows = min(max(1, round(value)), 1_000_000)
        return Change(f"a min_leaf_rows of {rows}", spec.replace(min_leaf_rows=rows))
    value = min(float(f"{value:.3g}"), MOST_LAMBDA)
    return Change(f"lambda {value:g}", spec.replace(lambda_=value))


def more_penalty(spec: Single, rows: int) -> Changes:
    now = penalty(spec)
    # A lambda equal to the rows halves a weight. The best one seldom grows with a large table.
    unit = 10.0 ** round(log10(min(rows, 10_000)))
    if isinstance(spec, Forest):
        values = [now * 4, now * 12]
    elif isinstance(spec, Boosting):
        values = [max(10 * now, 30), max(100 * now, 300)]
    elif isinstance(spec, Network):
        values = [max(10 * now, 1), max(100 * now, 10)]
    else:
        values = [value for value in (unit / 10, unit / 100, unit, unit / 1e4) if value > 10 * now]
        values = [10 * now, 3 * now, *values] if now else values
    return [with_penalty(spec, value) for value in values]


def less_penalty(spec: Single) -> Changes:
    now = penalty(spec)
    if isinstance(spec, Forest):
        least = "A forest has min_leaf_rows in place of lambda, and it is 1 already."
        return [with_penalty(spec, now // 4)] if now > 1 else least
    if not now:
        return "Lambda is 0 already."
    shares = (0.1, 0.3, 0.01, 1e-4) if isinstance(spec, Polynomial) else (0.1,)
    return [with_penalty(spec, now * share) for share in shares]


def higher_degree(spec: Single, data: TrainingData) -> Changes:
    numeric, indicators = _widths(data.using(spec))
    if not numeric:
        return "It has no numeric column to raise to a power."
    if isinstance(spec, Polynomial):
        first, second = (spec.replace(degree=spec.degree + step) for step in (1, 2))
        # More terms often need a penalty before they pay.
        steadied = first.replace(lambda_=min(max(10 * spec.lambda_, 1.0), MOST_LAMBDA))
        changes = [
            Change(f"degree {first.degree}", first),
            Change(f"degree {first.degree} with lambda {steadied.lambda_:g}", steadied),
            Change(f"degree {second.degree}", second),
        ]
        if not spec.knots:
            changes.append(Change("a bend at each of 5 knots", spec.replace(knots=5)))
    else:
        plain = Polynomial(features=spec.features).replace(lambda_=0.1)
        changes = [
            Change(f"a polynomial of degree {degree}", plain.replace(degree=degree))
            for degree in (2, 3)
        ]
    # With more terms than rows a fit is slow, and seldom any good.
    most = min(Limits().max_terms, max(200, 2 * len(data.final.train)))
    return [
        change
        for change in changes
        if isinstance(change.spec, Polynomial)
        and change.spec.degree <= MOST_DEGREE
        and change.spec.terms(numeric, indicators) <= most
    ] or f"A higher degree of {numeric:,} numeric columns makes more than {most:,} terms."


def _widths(data: TrainingData) -> tuple[int, int]:
    """How many numeric columns there are, and at most how many indicators."""
    hot = category_widths(data.table)
    numeric = len(data.features) - len(hot)
    return numeric, sum(hot) + numeric + 2 * len(PERIODS) * len(data.table.dates)


def fewer_columns(spec: Single, data: TrainingData, relevance: Relevance | None) -> Changes:
    names = list(data.using(spec).features)
    if len(names) == 1:
        return "It uses one feature only."
    if relevance is None:
        return []
    weakest = sorted(names, key=lambda name: relevance.shares.get(name, 0.0))
    totals, total = [], 0.0
    for name in weakest[:-1]:
        totals.append(total := total + relevance.shares.get(name, 0.0))
    counts = (max(1, sum(each <= share for each in totals)) for share in DROPPED_SHARES)
    changes = []
    for count in dict.fromkeys(counts):
        dropped = set(weakest[:count])
        kept = [name for name in names if name not in dropped]
        changes.append(
            Change(f"leaving out {listed(weakest[:count])}", spec.replace(features=kept))
        )
    return changes


def all_columns(spec: Single, data: TrainingData) -> Changes | None:
    """None if the candidate uses every feature of the job."""
    used = list(data.using(spec).features)
    known = set(used)
    unused = [name for name in data.features if name not in known]
    if not unused:
        return None
    wider = spec.replace(features=used + unused)
    widths = _widths(data.using(wider))
    if isinstance(wider, Polynomial) and wider.terms(*widths) > Limits().max_terms:
        return None
    return [Change(f"adding {listed(unused)}", wider)]
