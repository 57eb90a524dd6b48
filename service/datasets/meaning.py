"""What a column of strings means: the quantities of some rule, or just strings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.wording import listed, quoted
from schemas.datasets import Clock, ColumnType
from schemas.errors import ProblemError
from service.datasets import numbers
from service.datasets.formats.source import Reading, Source
from service.datasets.gathering import Strings
from service.datasets.rules import RULES, Cells, Readings, Rule
from service.datasets.units import unit_key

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
    unit: str | None = None
    clock: Clock | None = None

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
        trained = self.reading.trained(self.name)
        rules = [rule for rule in RULES if self.declared in (None, rule.type)]
        rules = [rule for rule in rules if trained is None or rule.suits(trained)]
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

        cells = Cells(self.name, values, rows, self.declared is not None, self.reading)
        if self.declared:
            return self._best(*self._closest(rules, cells), rows)

        for rule in rules:
            unlike = np.zeros(len(values), bool)
            unlike[: len(first)] = [not rule.resembles(value, options) for value in first]
            if unlike[: len(first)].all() or not self._fits(unlike, votes):
                continue
            if (found := rule.read(cells)) is None:
                continue
            if rule.are_codes(cells, _in_any_notation(self._allowed(rule, found))):
                return None
            # Judged on all notations, so that a wrong option cannot turn numbers into text.
            if self._fits(np.isnan(_in_any_notation(found.notations)), votes):
                return self._best(rule, found, rows)
        return None

    def _closest(self, rules: Sequence[Rule], cells: Cells) -> tuple[Rule, Readings]:
        """The first rule that reads every cell, or else the one that reads the most."""
        tried = []
        for rule in rules:
            if found := rule.read(cells):
                unread = cells.rows[np.isnan(_in_any_notation(found.notations))].sum()
                if not unread:
                    return rule, found
                tried.append((unread, rule, found))
        return min(tried, key=lambda each: each[0])[1:]

    def _allowed(self, rule: Rule, found: Readings) -> Mapping[str, Floats]:
        stated = getattr(self.reading.options, rule.option) if rule.option else None
        return {stated: found.notations[stated]} if stated else found.notations

    def _fits(self, strays: Flags, rows: Ints) -> bool:
        stray_rows, total = rows[strays].sum(), rows.sum()
        if total - stray_rows >= NEARLY_ALL * total:
            return True
        # In a small table a single typo is already more than 5%, and so are the two further
        # rows of headings that a survey's export has.
        one_typo = stray_rows == 1
        first_two_are_stray = strays[:2].tolist() == [True, True]
        two_heading_rows = first_two_are_stray and stray_rows == 2 and rows[:2].sum() == 2
        return bool((one_typo or two_heading_rows) and stray_rows < total / 4)

    def _best(self, rule: Rule, found: Readings, rows: Ints) -> Meaning:
        readings = self._allowed(rule, found)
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
        unit = self._unit(found, rows)
        return Meaning(rule, best, len(best) < len(readings), unit, found.clock)

    def _unit(self, found: Readings, rows: Ints) -> str | None:
        """The one unit that the column has, which must be the model's if that has one."""
        held = {unit: flags & (rows > 0) for unit, flags in found.units.items()}
        held = {unit: flags for unit, flags in held.items() if flags.any()}
        if not held:
            return None
        trained = self.reading.trained(self.name)
        if trained and trained.unit:
            usual = trained.unit
            why = f"the model was trained on {quoted(usual)}. Convert the column to that unit"
        else:
            usual = max(held, key=lambda unit: rows[held[unit]].sum())
            why = f"the column mixes {listed(held)}. Convert it to one unit"
            why += "" if trained else ', or make it a "category" in the form field `types`'
        if foreign := [flags for unit, flags in held.items() if unit_key(unit) != unit_key(usual)]:
            cell = self.cell(np.any(foreign, axis=0))
            raise ProblemError("stray_value", f"{cell}, which is in another unit: {why}.")
        return usual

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
            why, remedy = f"`types` makes the column a {rule.type}", ""
        else:
            why = "the rest of the column is"
            remedy = ' If the column holds codes, make it a "category" in the form field `types`.'
        in_first_row = self.strings.codes[0] >= 0 and strays[self.strings.codes[0]]
        if in_first_row and self.source.read.header is not None:
            second = "is a further row of headings or units, remove it"
            first = "names the columns, send `header=true`"
            remedy += f" If this row {second if self.source.read.header else first}."
        written = f", or say how {noun}s are written in `{rule.option}`" if rule.option else ""
        others = f" {count - 1:,} more cells are like it." if count > 1 else ""
        return ProblemError(
            "stray_value",
            f"{self.cell(strays)}, which is not a {noun}, though {why}.{others} Correct the cell, "
            f"or leave it blank, or list it in the form field `missing`{written}.{remedy}",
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
