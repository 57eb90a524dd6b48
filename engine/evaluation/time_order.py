"""Rows in time order, which a random split flatters by testing each row among its neighbours."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from engine.arrays import Array, Ints
from engine.data.encoders import ENCODERS
from engine.data.names import names_a_time
from engine.data.training_data import TrainingData
from engine.evaluation import screening
from engine.evaluation.follow_up import next_job
from schemas.results import Finding
from schemas.spec import Spec

FEWEST_ROWS = 60
MOST_SORTED_ROWS = 20_000
MOST_CLOCKS = 3
# The correlation between neighbours' residuals that counts, with and without a column of times.
ALIKE_IN_TIME = 0.3
ALIKE_IN_FILE = 0.7
# 2099-01-01. A date such as 9999-12-31 means "no end", so its column is not when the rows happened.
NO_END = 4_070_908_800


@dataclass(frozen=True)
class TimeOrder:
    likeness: float
    # The column that orders the rows. None where the file does.
    date: str | None
    # The columns of times that rise in that order, if there are any.
    columns: list[str]

    @property
    def evidence(self) -> str:
        where = "in the file" if self.date is None else f"in {self.date!r}"
        return (
            f"Rows that are neighbours {where} have alike targets, beyond what a line through the "
            f"features explains (correlation {self.likeness:.2f})."
        )


def time_ordered(data: TrainingData, spec: Spec) -> Finding | None:
    order = find_time_order(data) if spec.split.method == "random" else None
    return _finding(spec, order) if order else None


def find_time_order(data: TrainingData) -> TimeOrder | None:
    if data.table.rows < FEWEST_ROWS:
        return None
    dates = [name for name in data.features if ENCODERS[data.table.types[name]].holds_times]
    dates = [name for name in dates if not (data.table.numbers(name) >= NO_END).any()]
    for name in dates[:MOST_CLOCKS]:
        if alike := _likeness(data, _by_date(data, name), dates, ALIKE_IN_TIME):
            return TimeOrder(alike, name, [name])
    if _sorted_by_target(data):
        return None
    rising = _rising_columns(data)
    clocks = [name for name in rising if names_a_time(name)]
    # Neighbours in a file that is sorted by an ordinary feature are alike through that feature.
    if rising and not clocks:
        return None
    bar = ALIKE_IN_TIME if clocks else ALIKE_IN_FILE
    alike = _likeness(data, np.arange(data.table.rows), clocks, bar)
    return TimeOrder(alike, None, clocks) if alike else None


def _rises(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _by_date(data: TrainingData, name: str) -> Ints:
    dates = data.table.numbers(name)
    rows: Ints = np.flatnonzero(~np.isnan(dates))
    if _rises(dates[rows]):
        return rows
    # Shuffled first, so that the file's order has no say among equal dates.
    rows = screening.drawn(rows, MOST_SORTED_ROWS, data.seed)
    return rows[dates[rows].argsort()]


def _sorted_by_target(data: TrainingData) -> bool:
    y = data.y
    if data.classes:
        return bool(np.count_nonzero(y[1:] != y[:-1]) < 5 * data.classes)
    return _rises(y) or _rises(y[::-1])


def _rising_columns(data: TrainingData) -> list[str]:
    table = data.table
    names = [name for name in data.features if not table.holds_strings(name)]
    glance = screening.cells(table, names, np.linspace(0, table.rows - 1, FEWEST_ROWS, dtype=int))
    rising = (glance[:, 1:] >= glance[:, :-1]).all(axis=1) & (glance[:, -1] > glance[:, 0])
    return [name for name, rises in zip(names, rising, strict=True) if rises]


def _likeness(data: TrainingData, order: Ints, clocks: list[str], bar: float) -> float | None:
    """The correlation between neighbours in what the other columns leave, if it passes the bar."""
    starts = screening.drawn(np.arange(len(order) - 1), screening.sample_size(data), data.seed)
    pairs = np.array([order[starts], order[starts + 1]])
    if data.groups is not None:
        pairs = pairs[:, data.groups[pairs[0]] != data.groups[pairs[1]]]
    if pairs.shape[1] < FEWEST_ROWS / 2:
        return None
    bar = max(bar, 4 / sqrt(pairs.shape[1]))
    rows = pairs.ravel()
    target = screening.unit(screening.numeric_target(data, rows))
    if _correlation(target) < bar / 2:
        return None
    names = [name for name in data.features if name not in clocks]
    fit = screening.forward_fit(screening.unit(screening.cells(data.table, names, rows)), target)
    # An exact fit leaves only rounding, and then the target's own likeness is all there is.
    alike = _correlation(fit.residuals if fit.unexplained > 1e-9 else target)
    return alike if alike >= bar else None


def _correlation(values: Array) -> float:
    """Between the first half and the second."""
    earlier, later = screening.unit(values.reshape(2, -1))
    return float(earlier @ later)


def _finding(spec: Spec, order: TimeOrder) -> Finding:
    date = order.date
    condition = "the rows are in time order and " if date is None else ""
    message = (
        f"{order.evidence} A random split tests each row among its neighbours, so if {condition}"
        "the model is to predict later rows, these errors are too low. Split by time."
    )
    split = spec.split.model_dump() | {"method": "time", "column": date, "stratify": False}
    job = next_job(spec, split=split)
    return Finding(code="time_ordered", message=message, columns=[date] if date else [], spec=job)
