"""Running totals for monitoring. They live in the ledger, so every API reports the same."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, func, select

from schemas.jobs import UNFINISHED
from schemas.results import Result
from store.database import Transaction
from store.dialects import upsert
from store.tables import counters, jobs, units

_WAIT_BOUNDS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600)
_WAIT_LABELS = (*map(str, _WAIT_BOUNDS), "+Inf")

# What to add to each counter, by its name and label.
Increments = Mapping[tuple[str, str], float]


@dataclass(frozen=True)
class Figures:
    # Now, by state.
    jobs: Mapping[str, int]
    units: Mapping[str, int]
    # Warmed-up pool processes.
    workers: int
    # Since the ledger was made.
    outcomes: Mapping[str, float]
    retries: Mapping[str, float]
    deliveries: Mapping[str, float]
    # From acceptance to start, of the jobs that have ended: each upper bound and the count within.
    wait_buckets: list[tuple[str, float]]
    wait_seconds: float
    # Candidates fitted, by family.
    fits: Mapping[str, float]
    fit_seconds: Mapping[str, float]


def count(transaction: Transaction, increments: Increments) -> None:
    """Every transaction counts last and in one order, so that none deadlocks on these rows."""
    insert = upsert(transaction.connection, counters)
    transaction.connection.execute(
        insert.on_conflict_do_update(
            index_elements=["name", "label"],
            set_={"value": counters.c.value + insert.excluded.value},
        ),
        [
            {"name": name, "label": label, "value": value}
            for (name, label), value in sorted(increments.items())
        ],
    )


def of_ending(state: str, waited: float | None, result: Result | None) -> Increments:
    increments: dict[tuple[str, str], float] = defaultdict(float, {("outcomes", state): 1})
    if waited is not None:
        increments["waits", _WAIT_LABELS[bisect_left(_WAIT_BOUNDS, waited)]] = 1
        increments["wait_seconds", ""] = waited
    for candidate in result.candidates if result else []:
        if candidate.state == "fitted":
            increments["fits", candidate.spec.family] += 1
            increments["fit_seconds", candidate.spec.family] += candidate.seconds or 0
    return increments


def read_figures(connection: Connection, workers: int) -> Figures:
    totals: dict[str, dict[str, float]] = defaultdict(dict)
    for name, label, value in connection.execute(select(counters)):
        totals[name][label] = value
    now = {}
    for table, states in ((jobs, UNFINISHED), (units, ("waiting", "running"))):
        query = select(table.c.state, func.count()).where(table.c.state.in_(states))
        found = connection.execute(query.group_by(table.c.state))
        now[table] = dict.fromkeys(states, 0) | dict(found.all())
    waits = accumulate(totals["waits"].get(label, 0) for label in _WAIT_LABELS)
    return Figures(
        jobs=now[jobs],
        units=now[units],
        workers=workers,
        outcomes=totals["outcomes"],
        retries=totals["retries"],
        deliveries=totals["deliveries"],
        wait_buckets=list(zip(_WAIT_LABELS, waits, strict=True)),
        wait_seconds=totals["wait_seconds"].get("", 0),
        fits=totals["fits"],
        fit_seconds=totals["fit_seconds"],
    )
