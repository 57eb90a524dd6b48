"""A rule for each kind of cell that stands for a quantity. Upload and predict share them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags, Floats, Ints
from engine.data.names import names_an_entity
from schemas.datasets import FEW_VALUES, Clock, Column, Read, ReadOptions
from schemas.labels import answer
from service.datasets import clocks, dates, numbers, units
from service.datasets.codes import is_named_as_code
from service.datasets.formats.source import Reading
from service.datasets.strings import matches

SECONDS = "s"
_DURATION_NAME = re.compile(
    r"duration|length|elapsed|spent|took|taken|wait|delay|worked|run.?time|(?<![a-z])(lap|pace)",
    re.IGNORECASE,
)
_MINUTES_NAME = re.compile(r"(?<![a-z])(lap|pace|song|track|mm.?ss|min|sec)", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    """A column's distinct strings, with the rows that hold each: none for a missing marker."""

    name: str
    values: pa.Array
    rows: Ints
    # Its type is given, by `types` or by the model.
    declared: bool
    reading: Reading

    @property
    def trained(self) -> Column | None:
        return self.reading.trained(self.name)

    @property
    def are_few(self) -> bool:
        """Few values that repeat lose nothing as a category."""
        return bool(np.count_nonzero(self.rows) <= min(FEW_VALUES, self.rows.sum() / 3))


@dataclass(frozen=True)
class Readings:
    """The values in each notation, with NaN for those that do not fit it."""

    notations: Mapping[str, Floats]
    # The values that are in each unit.
    units: Mapping[str, Flags] = field(default_factory=dict)
    clock: Clock | None = None


class Rule(ABC):
    """A kind of cell may have several notations, such as decimal marks or date patterns."""

    type: Literal["number", "datetime"] = "number"
    noun: str
    # The form field that states the notation.
    option: str | None = None
    # Ends the refusal of a cell on which the notations disagree.
    ambiguity = ""

    def suits(self, trained: Column) -> bool:
        """Whether new rows may hold such cells, in a column that was trained like this."""
        return trained.clock != "time_of_day"

    @abstractmethod
    def resembles(self, cell: str, options: ReadOptions) -> bool:
        """Asked of a column's first few values, to rule out most categories cheaply."""

    @abstractmethod
    def read(self, cells: Cells) -> Readings | None:
        """None where the column as a whole is of another kind."""

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        """The notation to assume where the file shows none, if that is safe."""
        return None

    def are_codes(self, cells: Cells, values: Floats) -> bool:
        return False


class Numbers(Rule):
    noun, option = "number", "decimal"
    ambiguity = (
        "the mark may come before decimals or between thousands, and nothing else in the file "
        'tells which. Set the form field `decimal` to the decimal mark: "." or ",".'
    )

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return numbers.is_number(cell)

    def read(self, cells: Cells) -> Readings | None:
        notations = numbers.in_each_mark(cells.values)
        return Readings(notations, numbers.by_sign(cells.values, notations))

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        # Semicolons go with decimal commas, so there a point may well stand between thousands.
        usual = "," if read.separator == ";" else "."
        if trained and trained.decimal:
            # Another separator means another program, which need not share the mark.
            alike = trained.separator == read.separator or trained.decimal == usual
            return trained.decimal if alike else None
        return None if usual == "," or "," in example else "."

    def are_codes(self, cells: Cells, values: Floats) -> bool:
        if numbers.are_codes(cells.values, cells.rows, values):
            return True
        unread = np.isnan(values) & (cells.rows > 0)
        if not unread.any() or (np.floor(values) < values).any():
            return False
        # Subject 207a among numbered subjects, or a foreign postcode.
        is_named = is_named_as_code(cells.name) or names_an_entity(cells.name)
        if is_named and matches(cells.values.filter(unread), r"\d").all():
            return True
        if not cells.are_few:
            return False
        # The classes 1, 2, 3 and U, or 0 and 1 with a yes among them. A heading may come again too.
        words = zip(cells.values.filter(unread).to_pylist(), cells.rows[unread], strict=True)
        is_binary = set(values[~np.isnan(values)]) <= {0, 1}
        return any(
            (rows > 1 and word[0].isalnum() and word != cells.name)
            or (is_binary and answer(word) is not None)
            for word, rows in words
            if any(map(str.isalpha, word))
        )


class Quantities(Numbers):
    """Numbers with a unit, which is dropped without conversion."""

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return units.is_quantity(cell)

    def suits(self, trained: Column) -> bool:
        return trained.unit is not None and trained.clock is None

    def read(self, cells: Cells) -> Readings | None:
        amounts, endings = units.split(cells.values)
        notations = numbers.in_each_mark(amounts)
        found, signs = units.by_unit(endings), numbers.by_sign(amounts, notations)
        no_ending = np.asarray(pc.equal(endings, ""))
        # $70/mo is in one unit.
        if len(signs) > 1 or any((held & no_ending).any() for held in signs.values()):
            found |= signs
        if cells.declared:
            return Readings(notations, found)
        bare = no_ending & (np.abs(np.fmax(*notations.values())) > 0)
        # Beside 12k, a bare 500 is not in thousands. And 1OT beside the quarters 1 to 4 is a code.
        has_letter = any(len(unit) == 1 and unit.isalpha() for unit in found)
        if bare.any() and (has_letter or cells.are_few):
            found[numbers.NO_UNIT] = bare
        are_measures = units.are_units(found, cells.rows) and _measure(cells, found)
        return Readings(notations, found) if are_measures else None

    def are_codes(self, cells: Cells, values: Floats) -> bool:
        return False


def _measure(cells: Cells, found: Mapping[str, Flags]) -> bool:
    """Whether the endings are no part of a code (seat 12A, 4G) or of a choice (500 ml, 1 l)."""
    held = cells.rows > 0
    rows = sorted(int(cells.rows[each].sum()) for each in found.values())
    # One cell in another unit is a slip, and is refused.
    mixed = sum(rows[:-1]) > 1
    if matches(cells.values, r"^0\d+[A-Za-z]").any():
        return False
    if mixed:
        lettered = matches(cells.values, r"^\d+[A-Fa-f]?$")[held].all()
        return not (lettered or cells.are_few)
    return not (cells.are_few and matches(cells.values, r"^\d[A-Z]$")[held].all())


class Answers(Rule):
    """Yes and no, where a column is known to hold 1 and 0. Elsewhere they are a category."""

    noun = "number"

    def suits(self, trained: Column) -> bool:
        return bool(trained.counts) and set(map(float, trained.counts or ())) <= {0, 1}

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return answer(cell) is not None

    def read(self, cells: Cells) -> Readings | None:
        if not cells.declared:
            return None
        return Readings({"": np.array(list(map(answer, cells.values.to_pylist())), np.float64)})


class Dates(Rule):
    type, noun, option = "datetime", "date", "date_format"
    ambiguity = (
        "the day or the month may come first, and nothing else in the file tells which. Set the "
        f"form field `date_format` to {dates.DAY_FIRST} or {dates.MONTH_FIRST}, or make the "
        'column a "category" in `types`.'
    )

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return bool(options.date_format) or dates.is_date(cell)

    def read(self, cells: Cells) -> Readings | None:
        patterns = [dates.DAY_FIRST, dates.MONTH_FIRST]
        if cells.reading.date_format:
            patterns.insert(0, cells.reading.date_format)
        elif cells.declared:
            patterns.insert(0, "%Y%m%d")
        return Readings(dates.read_dates(cells.values, list(dict.fromkeys(patterns))))

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        if trained and trained.date_format:
            return trained.date_format
        # No country puts the month first between dots.
        return dates.DAY_FIRST if example[:6].count(".") == 2 else None


class TimesOfDay(Rule):
    """Seconds since midnight."""

    noun = "time of day"

    def suits(self, trained: Column) -> bool:
        return trained.clock == "time_of_day"

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return clocks.is_time(cell)

    def read(self, cells: Cells) -> Readings | None:
        seconds = clocks.read_times(cells.values)
        if not cells.trained and not matches(cells.values, r"(?i)\d ?[ap]\.?m").any():
            others = clocks.read_durations(cells.values.filter(np.isnan(seconds)), False)
            if _DURATION_NAME.search(cells.name) or not np.isnan(others).all():
                return None
        return Readings({"": seconds}, clock="time_of_day")


class Durations(Rule):
    """Seconds. In one unit throughout they are quantities, since 5m may be metres."""

    noun = "duration"

    def suits(self, trained: Column) -> bool:
        return trained.unit == SECONDS

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return clocks.is_duration(cell)

    def read(self, cells: Cells) -> Readings | None:
        minutes_first = clocks.shows_minutes_first(cells.values)
        if cells.trained:
            minutes_first |= cells.trained.clock == "m:ss"
        elif matches(cells.values, r"^\d+:\d\d$").any():
            minutes_first |= _MINUTES_NAME.search(cells.name) is not None
        seconds = clocks.read_durations(cells.values, minutes_first)
        if cells.trained:
            seconds = np.fmax(seconds, np.fmax(*numbers.in_each_mark(cells.values).values()))
        elif self._in_one_unit(cells.values.filter(~np.isnan(seconds))):
            return None
        clock: Clock = "m:ss" if minutes_first else "h:mm"
        return Readings({"": seconds}, {SECONDS: ~np.isnan(seconds)}, clock)

    def _in_one_unit(self, durations: pa.Array) -> bool:
        found = list(units.by_unit(units.split(durations)[1]).values())
        return len(found) == 1 and bool(found[0].all())


# The first that fits a column gives its meaning.
RULES = (Numbers(), Dates(), TimesOfDay(), Durations(), Quantities(), Answers())
