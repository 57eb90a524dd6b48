"""Finding the column that says whose row each is: a patient's, a firm's, a state's.

Any column that predicts the target makes its rows alike, so likeness alone cannot tell an entity
from an ordinary category or a quantity. The column must also show one of the signs in `_signs`.
The constants were set on the tuning tables of `benchmarks.trust_splits`.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.duplicates import find_copies
from engine.data.encoders import ENCODERS
from engine.data.names import names_a_number, names_a_time, names_an_entity
from engine.data.split import HUGE_GROUP
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.defaults.repeats import Repeats, pair_count, ranked_target
from engine.evaluation import screening
from engine.wording import listed, quoted
from schemas.datasets import Column

# With fewer values than the second, only a name or a column of times shows an entity.
FEWEST_VALUES, MANY_VALUES = 10, 20
# Values for each row, at most: for a column named like an id, and for any other.
MOST_VALUES_IF_NAMED, MOST_VALUES = 0.75, 0.5
# Text with more characters than this is there to be read, and would leave with a split by it.
LONGEST_NAME = 25
SAMPLE_ROWS = 4_000
# This many times √rows keeps about 300 pairs in the sample, even if each entity has two rows.
SAMPLE_ROOTS = 25
GLANCE_ROWS = 200
MOST_FITTED_COLUMNS = 40
MOST_EXAMINED = 12
# The intraclass correlation from which a random split flatters.
MATTERS = 0.05
# In a quantity, rows one value apart have this share of the likeness of rows with equal values.
SMOOTH = 0.6
# A rule holds if it is broken this share as often as chance would break it, and chance would do
# so this many times.
SLIPS, FEWEST_CHANCES = 0.03, 12


@dataclass(frozen=True)
class Entity:
    column: str
    # As clauses that follow "it".
    signs: list[str]


def may_be_entity(column: Column, table: Table) -> bool:
    """From the profile and a glance, which rule out nearly every column."""
    name, known = column.name, table.rows - column.missing
    most = MOST_VALUES_IF_NAMED if names_an_entity(name) else MOST_VALUES
    if not FEWEST_VALUES <= column.distinct <= most * known or known < table.rows / 2:
        return False
    if column.type == "text" and _is_prose(table, name):
        return False
    return not _holds_times(table, name) and not _has_fractions(table, name)


def _is_prose(table: Table, name: str) -> bool:
    return bool(np.mean([len(value) for value in table.category(name).values]) > LONGEST_NAME)


def _has_fractions(table: Table, name: str) -> bool:
    glance = table.keys(name)[:: max(1, table.rows // GLANCE_ROWS)]
    return bool(np.any(np.abs(glance - np.rint(glance)) > 0))


def find_entity(data: TrainingData, columns: list[Column]) -> Entity | None:
    """The one of these columns with the most signs, if rows that share its value are alike."""
    sample = _Sample(data)
    distinct = {column.name: column.distinct for column in columns}
    alike = []
    for name in distinct:
        repeats = Repeats.of(sample.table, name)
        if (
            len(repeats.sizes) < FEWEST_VALUES
            or repeats.sizes.max() > HUGE_GROUP * sample.table.rows
        ):
            continue
        likeness = max(repeats.likeness(sample.target), repeats.likeness(sample.residuals))
        if likeness >= MATTERS and not _is_quantity(repeats, sample):
            alike.append((repeats, likeness))
    alike.sort(key=lambda each: (names_an_entity(each[0].name), each[1]), reverse=True)
    entities = [
        Entity(repeats.name, signs)
        for repeats, _ in alike[:MOST_EXAMINED]
        if (signs := _signs(repeats, sample, distinct[repeats.name] >= MANY_VALUES))
    ]
    return max(
        entities, key=lambda each: (names_an_entity(each.column), len(each.signs)), default=None
    )


class _Sample:
    """Rows in the file's order, and of copies only the first, since copies fix every column."""

    def __init__(self, data: TrainingData) -> None:
        size = max(SAMPLE_ROWS, round(SAMPLE_ROOTS * sqrt(data.table.rows)))
        rows = np.sort(screening.drawn(data.final.train, size, data.seed))
        table = data.table.take(rows)
        positions = np.arange(len(rows))
        # Rows with equal cells and different targets are no copies.
        with_target = Table({**table.columns, "": data.y[rows]}, table.types, table.rows)
        if (first := find_copies(with_target, list(with_target.columns), positions)) is not None:
            rows = rows[first == positions]
            table = data.table.take(rows)
        self.table, self.y, self.target = table, data.y[rows], ranked_target(data, rows)
        self.classes = data.classes

    @cached_property
    def residuals(self) -> Floats:
        """Animals that grow are alike only once their age is allowed for."""
        names = list(self.table.columns)[:MOST_FITTED_COLUMNS]
        columns = screening.unit(screening.cells(self.table, names, np.arange(self.table.rows)))
        fit = screening.forward_fit(columns, self.target, most=6)
        return fit.residuals if fit.unexplained > 1e-9 else self.target

    @cached_property
    def codes(self) -> dict[str, Ints]:
        return {name: _codes(self.table.keys(name)) for name in self.table.columns}


def _codes(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _holds_times(table: Table, name: str) -> bool:
    return ENCODERS[table.types[name]].holds_times or names_a_time(name)


def _is_quantity(repeats: Repeats, sample: _Sample) -> bool:
    """Numbers whose neighbours have alike targets measure something, where ids only label."""
    if sample.table.holds_strings(repeats.name) or names_an_entity(repeats.name):
        return False
    values = max(sample.target, sample.residuals, key=repeats.likeness)
    return repeats.likeness_to_next(values) > SMOOTH * repeats.likeness(values)


def _signs(repeats: Repeats, sample: _Sample, has_many_values: bool) -> list[str]:
    name, table, signs = repeats.name, sample.table, []
    if names_an_entity(name) or (has_many_values and names_a_number(name)):
        signs.append("is named like an id")
    others = {other: codes for other, codes in sample.codes.items() if other != name}
    fixed = []
    partners = []
    for other, codes in others.items():
        agreement = _Agreement.of(repeats, codes)
        if agreement.never:
            partners.append(other)
        # Its other name, or its code, tells nothing of its own.
        elif agreement.always and (not agreement.one_to_one or _has_fractions(table, other)):
            fixed.append(other)
    times = [other for other in partners if _holds_times(table, other)]
    if times or (partners and has_many_values):
        signs.append(f"identifies each row together with {quoted((times or partners)[0])}")
    if not has_many_values:
        return signs
    # A column with as many values as the target has classes is the target under another name.
    if _Agreement.of(repeats, _codes(sample.y)).always and len(repeats.sizes) > 2 * sample.classes:
        signs.append("fixes the target")
    has_traits = len(fixed) >= 2 or any(_has_fractions(table, other) for other in fixed)
    if has_traits and repeats.stand_together:
        signs.append(f"fixes {listed(fixed, most=3)} over a run of rows")
    return signs


@dataclass(frozen=True)
class _Agreement:
    """Of the pairs of rows that share a column's value, those that share another's too."""

    pairs: int
    agreeing: int
    by_chance: float
    one_to_one: bool

    @classmethod
    def of(cls, repeats: Repeats, other: Ints) -> "_Agreement":
        other, rows = other[repeats.known], len(repeats.known)
        sizes = np.bincount(other)
        both = np.unique(repeats.codes * len(sizes) + other, return_counts=True)[1]
        by_chance = repeats.pairs * pair_count(sizes) / (rows * (rows - 1) / 2)
        one_to_one = len(both) == len(repeats.sizes) == np.count_nonzero(sizes)
        return cls(repeats.pairs, pair_count(both), by_chance, one_to_one)

    @property
    def never(self) -> bool:
        return _holds(self.agreeing, self.by_chance)

    @property
    def always(self) -> bool:
        return _holds(self.pairs - self.agreeing, self.pairs - self.by_chance)


def _holds(slips: int, by_chance: float) -> bool:
    return by_chance >= FEWEST_CHANCES and slips <= SLIPS * by_chance


def other_names(table: Table, entity: str) -> list[str]:
    """The categories and ids none of whose values two entities share. Text still has its words."""
    entities = _codes(table.keys(entity))
    found = []
    for name in table.columns:
        if name != entity and (table.types[name] == "category" or names_an_entity(name)):
            codes = _codes(table.keys(name))
            owners = np.empty(codes.max() + 1, np.intp)
            owners[codes] = entities
            if np.array_equal(owners[codes], entities):
                found.append(name)
    return found
