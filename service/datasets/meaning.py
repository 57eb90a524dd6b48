"""What a column of strings means: the quantities of some rule, or just strings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.wording import quoted
from schemas.datasets import ColumnType
from schemas.errors import ProblemError
from service.datasets import numbers
from service.datasets.formats.source import Reading, Source
from service.datasets.gathering import Strings
from service.datasets.rules import RULES, Rule

# A string is a typo, and not a sign of a text column, where the rest is this share of the cells.
NEARLY_ALL = 0.95
_SCREENED_VALUES = 30


@dataclass(frozen=True)
class Meaning:
    """The column's distinct values as numbers, in each notation that fits them all.

    `evident` says that another notation did not fit.
    """

    rule: Rule
    readings: Mapping[str, Floats]
    evident: bool

    @cached_property
    def doubtful(self) -> Flags:
        """The values on which the notations disagree."""
        first, *others = self.readings.values()
        differ = np.zeros(len(first), bool)
        for other in others:
            differ |= np.abs(other - first) > 0
        return differ


def _in_any_notation(readings: Mapping[str, Floats]) -> Floats:
    return np.asarray(np.fmax.reduce(list(readings.values())))


@dataclass(frozen=True)
class StringColumn:
    name: str
    strings: Strings
    declared: ColumnType | None
    source: Source
    reading: Reading

    def meaning(self) -> Meaning | None:
        """None for a category or text. Raises where a cell does not fit the rest."""
        rules = [rule for rule in RULES if self.declared in (None, rule.type)]
        if not rules:
            return None
        values, options = self.strings.values, self.reading.options
        first = values.slice(0, _SCREENED_VALUES).to_pylist()
        has_few_values = 1 < len(values) <= _SCREENED_VALUES
        has_digits = any(map(str.isdigit, "".join(first)))
        if has_few_values and not (has_digits or self.declared or options.date_format):
            return None
        known = ~numbers.missing_markers(values)
        if not known.any():
            empty = Meaning(rules[0], {".": np.full(len(values), np.nan)}, evident=False)
            return empty if self.declared or len(values) <= 1 else None
        # The rows that hold each value, missing markers aside.
        rows = np.where(known, self.strings.counts(), 0)
        # However many formulas failed, the other cells decide the type.
        failed = numbers.formula_errors(values)
        votes = np.where(failed, 0, rows) if rows[~failed].any() else rows

        for rule in rules:
            unlike = np.zeros(len(values), bool)
            unlike[: len(first)] = [not rule.resembles(value, options) for value in first]
            if not self._fits(unlike, votes):
                continue
            readings = rule.read(values, self.reading, declared=self.declared is not None)
            stated = getattr(options, rule.option)
            allowed = {stated: readings[stated]} if stated else readings
            if not self.declared and rule.are_codes(values, rows, _in_any_notation(allowed)):
                return None
            # Judged on all notations, so that a wrong option cannot turn numbers into text.
            if self._fits(np.isnan(_in_any_notation(readings)), votes):
                return self._best(rule, allowed, rows)
        return None

    def _fits(self, strays: Flags, rows: Ints) -> bool:
        stray_rows, total = rows[strays].sum(), rows.sum()
        if self.declared or total - stray_rows >= NEARLY_ALL * total:
            return True
        # In a small table a single typo is already more than 5%, and so are the two further
        # rows of headings that a survey's export has.
        one_typo = stray_rows == 1
        first_two_are_stray = strays[:2].tolist() == [True, True]
        two_heading_rows = first_two_are_stray and stray_rows == 2 and rows[:2].sum() == 2
        return bool((one_typo or two_heading_rows) and stray_rows < total / 4)

    def _best(self, rule: Rule, readings: Mapping[str, Floats], rows: Ints) -> Meaning:
        unread = {notation: rows[np.isnan(each)].sum() for notation, each in readings.items()}
        fewest = min(unread.values())
        best = {notation: each for notation, each in readings.items() if unread[notation] == fewest}
        values = next(iter(best.values()))
        if (strays := np.isnan(values) & (rows > 0)).any():
            raise self._stray(rule, strays, int(rows[strays].sum()))
        if (infinite := np.isinf(values)).any():
            raise ProblemError(
                "infinite_value",
                f"{self.cell(infinite)}, which is infinite or too large for a double. Give a "
                "finite number, or leave the cell blank.",
            )
        if (foreign := rule.in_another_unit(self.strings.values, values)).any():
            raise ProblemError(
                "stray_value",
                f"{self.cell(foreign)}, in another unit than the cells above. Convert them to one "
                'unit, or make the column a "category" in the form field `types`.',
            )
        return Meaning(rule, best, evident=len(best) < len(readings))

    def cell(self, among: Flags) -> str:
        """Describes the first cell that holds one of these values."""
        row = int(np.append(among, False)[self.strings.codes].argmax())
        value = quoted(str(self.strings.values[int(self.strings.codes[row])]))
        return f"At {self.source.place(row)}, column {quoted(self.name)} holds {value}"

    def _stray(self, rule: Rule, strays: Flags, count: int) -> ProblemError:
        noun = rule.noun
        if self.reading.training:
            why, remedy = f"the model takes a {noun} there", ""
        elif self.declared:
            why, remedy = f"`types` says that the column holds {noun}s", ""
        else:
            why = "the rest of the column is"
            remedy = ' If the column holds codes, make it a "category" in the form field `types`.'
        in_first_row = self.strings.codes[0] >= 0 and strays[self.strings.codes[0]]
        if in_first_row and self.source.read.header is not None:
            second = "is a further row of headings or units, remove it"
            first = "names the columns, send `header=true`"
            remedy += f" If this row {second if self.source.read.header else first}."
        others = f" {count - 1:,} more cells are like it." if count > 1 else ""
        return ProblemError(
            "stray_value",
            f"{self.cell(strays)}, which is not a {noun}, though {why}.{others} Correct the cell "
            f"or leave it blank, or say how {noun}s are written in the form field `{rule.option}`."
            + remedy,
        )

    def choose(self, meaning: Meaning, evident: set[str]) -> str:
        """The column's notation, given those that the file's other columns show."""
        rule, differ = meaning.rule, meaning.doubtful
        if not differ.any():
            return next(iter(meaning.readings))
        shown = [notation for notation in meaning.readings if notation in evident]
        if len(shown) == 1:
            return shown[0]
        example = str(self.strings.values[int(differ.argmax())])
        trained = self.reading.training.read if self.reading.training else None
        customary = rule.customary(example, self.source.read, trained)
        if customary and customary in meaning.readings:
            return customary
        raise ProblemError(f"ambiguous_{rule.noun}", f"{self.cell(differ)}, where {rule.ambiguity}")
