"""What a column of words means: numbers, dates, or just words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from schemas.datasets import ColumnType
from schemas.errors import ProblemError
from service.datasets import dates, numbers
from service.datasets.arrays import Flags, Floats, Ints, from_numpy
from service.datasets.formats.source import Reading, Source
from service.datasets.gathering import Words
from service.faults import quoted

Quantity = Literal["number", "datetime"]

# A word is a slip, and not a sign of a text column, where the rest is this share of the cells.
NEARLY_ALL = 0.95
_SCREENED_VALUES = 30


@dataclass(frozen=True)
class Meaning:
    """The column's distinct values as numbers, in each way of reading that fits them all.

    A way is a decimal mark or a date pattern. `evident` says that another way did not fit.
    """

    type: Quantity
    readings: Mapping[str, Floats]
    evident: bool

    @cached_property
    def doubtful(self) -> Flags:
        """The values on which the ways disagree."""
        first, *others = self.readings.values()
        differ = np.zeros(len(first), bool)
        for other in others:
            differ |= np.abs(other - first) > 0
        return differ


def _just_words(first: list[str], values: pa.Array) -> bool:
    """Whether these are all the values, and none has a digit."""
    return 1 < len(first) == len(values) and not any(map(str.isdigit, "".join(first)))


@dataclass(frozen=True)
class WordColumn:
    name: str
    words: Words
    declared: ColumnType | None
    source: Source
    reading: Reading

    def meaning(self) -> Meaning | None:
        """None for a column of words. Raises where a cell does not fit the rest."""
        if self.declared in ("category", "text"):
            return None
        values = self.words.values
        first = values.slice(0, _SCREENED_VALUES).to_pylist()
        if not (self.declared or self.reading.options.date_format) and _just_words(first, values):
            return None
        known = ~numbers.missing_marks(values)
        if not known.any():
            empty = Meaning(self._declared or "number", {".": np.full(len(values), np.nan)}, False)
            return empty if self.declared or len(values) <= 1 else None
        # The rows that hold each value, missing marks aside.
        rows: Ints = np.bincount(self.words.codes + 1, minlength=len(values) + 1)[1:] * known
        # However many formulas failed, the other cells decide the type.
        failed = numbers.formula_errors(values)
        votes = rows * ~failed if rows[~failed].any() else rows
        options = self.reading.options

        if self.declared != "datetime" and self._may_be(map(numbers.is_number, first), votes):
            marks = [options.decimal] if options.decimal else numbers.MARKS
            readings = {str(mark): numbers.read_numbers(values, mark) for mark in marks}
            either = np.fmax.reduce(list(readings.values()))
            if not self.declared and numbers.are_codes(values, rows, either):
                return None
            # A wrong `decimal` must not turn a column of numbers into text.
            if options.decimal:
                other = numbers.read_numbers(values, "." if options.decimal == "," else ",")
                either = np.fmax(either, other)
            if self._fits(np.isnan(either), votes):
                return self._best("number", readings, rows)
        if self.declared != "number" and (
            options.date_format or self._may_be(map(dates.is_date, first), votes)
        ):
            usual = [dates.DAY_FIRST, dates.MONTH_FIRST]
            readings = dates.read_dates(values, list(dict.fromkeys(self._patterns() + usual)))
            if self._fits(np.isnan(np.fmax.reduce(list(readings.values()))), votes):
                allowed = [options.date_format] if options.date_format else list(readings)
                return self._best("datetime", {way: readings[way] for way in allowed}, rows)
        return None

    @property
    def _declared(self) -> Quantity | None:
        return self.declared if self.declared in ("number", "datetime") else None

    def _patterns(self) -> list[str]:
        training = self.reading.training
        given = self.reading.options.date_format or (training and training.read.date_format)
        return [given] if given else ["%Y%m%d"] * (self.declared == "datetime")

    def _may_be(self, first_fit: Iterable[bool], rows: Ints) -> bool:
        """By the first few values alone, which rules out most categories."""
        strays = np.zeros(len(rows), bool)
        strays[:_SCREENED_VALUES] = [not fits for fits in first_fit]
        return self._fits(strays, rows)

    def _fits(self, strays: Flags, rows: Ints) -> bool:
        stray, total = rows[strays].sum(), rows.sum()
        # In a small table a single slip is already more than 5%, and so are the two further
        # rows of headings that a survey's export has.
        few = stray == 1 or stray == 2 == strays[:2].sum() == rows[:2].sum()
        return bool(
            self.declared or total - stray >= NEARLY_ALL * total or (few and stray < total / 4)
        )

    def _best(self, kind: Quantity, readings: Mapping[str, Floats], rows: Ints) -> Meaning:
        unread = {way: rows[np.isnan(values)].sum() for way, values in readings.items()}
        best = {way: readings[way] for way in readings if unread[way] == min(unread.values())}
        values = next(iter(best.values()))
        if (strays := np.isnan(values) & (rows > 0)).any():
            raise self._stray(kind, strays, int(rows[strays].sum()))
        if (infinite := np.isinf(values)).any():
            raise ProblemError(
                "infinite_value",
                f"{self.cell(infinite)}, which is infinite or too large for a double. Give a "
                "finite number, or leave the cell blank.",
            )
        if (
            kind == "number"
            and (foreign := numbers.in_another_unit(self.words.values, values)).any()
        ):
            raise ProblemError(
                "stray_value",
                f"{self.cell(foreign)}, in another unit than the cells above. Convert them to one "
                'unit, or make the column a "category" in the form field `types`.',
            )
        return Meaning(kind, best, len(best) < len(readings))

    def cell(self, among: Flags) -> str:
        """Describes the first cell that holds one of these values."""
        row = int(np.append(among, False)[self.words.codes].argmax())
        value = quoted(str(self.words.values[int(self.words.codes[row])]))
        return f"At {self.source.place(row)}, column {quoted(self.name)} holds {value}"

    def _stray(self, kind: Quantity, strays: Flags, count: int) -> ProblemError:
        noun, field = ("number", "decimal") if kind == "number" else ("date", "date_format")
        if self.reading.training:
            why, remedy = f"the model takes a {noun} there", ""
        elif self.declared:
            why, remedy = f"`types` says that the column holds {noun}s", ""
        else:
            why = "the rest of the column is"
            remedy = ' If the column holds codes, make it a "category" in the form field `types`.'
        if self.source.read.header is not None and np.append(strays, False)[self.words.codes[0]]:
            second = "is a further row of headings or units, remove it"
            first = "names the columns, send `header=true`"
            remedy += f" If this row {second if self.source.read.header else first}."
        others = f" {count - 1:,} more cells are like it." * (count > 1)
        return ProblemError(
            "stray_value",
            f"{self.cell(strays)}, which is not a {noun}, though {why}.{others} Correct the cell "
            f"or leave it blank, or say how {noun}s are written in the form field `{field}`."
            + remedy,
        )

    def choose(self, meaning: Meaning, evident: set[str]) -> str:
        """The way to read the column, given the ways that the file's other columns show."""
        differ = meaning.doubtful
        if not differ.any():
            return next(iter(meaning.readings))
        shown = [way for way in meaning.readings if way in evident]
        if len(shown) == 1:
            return shown[0]
        doubtful = self.words.values.filter(from_numpy(differ))
        if (way := self._by_custom(meaning.type, doubtful)) in meaning.readings:
            return way
        if meaning.type == "number":
            raise ProblemError(
                "ambiguous_number",
                f"{self.cell(differ)}, where the mark may come before decimals or between "
                "thousands, and nothing else in the file tells which. Set the form field "
                '`decimal` to the decimal mark: "." or ",".',
            )
        raise ProblemError(
            "ambiguous_date",
            f"{self.cell(differ)}, where the day or the month may come first, and nothing else in "
            f"the file tells which. Set the form field `date_format` to {dates.DAY_FIRST} or "
            f'{dates.MONTH_FIRST}, or make the column a "category" in `types`.',
        )

    def _by_custom(self, kind: Quantity, doubtful: pa.Array) -> str:
        """As in the training file, or as nearly everyone means it. "" where that is unsafe."""
        trained = self.reading.training.read if self.reading.training else None
        example = str(doubtful[0])
        if kind == "datetime":
            # No country puts the month first between dots.
            return (trained and trained.date_format) or dates.DAY_FIRST * (
                example[:6].count(".") == 2
            )
        # Semicolons go with decimal commas, so there a point may well stand between thousands.
        separator = self.source.read.separator
        usual = "," if separator == ";" else "."
        if trained and trained.decimal:
            # Another separator means another program, which need not share the mark.
            alike = trained.separator == separator or trained.decimal == usual
            return trained.decimal * alike
        return "" if usual == "," or "," in example else "."
