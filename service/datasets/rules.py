"""A rule for each kind of cell that stands for a quantity. Upload and predict share them."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import pyarrow as pa

from engine.arrays import Flags, Floats, Ints
from schemas.datasets import Read, ReadOptions
from service.datasets import dates, numbers
from service.datasets.formats.source import Reading


class Rule(ABC):
    """A kind of cell may have several notations, such as decimal marks or date patterns."""

    type: Literal["number", "datetime"]
    noun: str
    # The form field that states the notation.
    option: str
    # Ends the refusal of a cell on which the notations disagree.
    ambiguity: str

    @abstractmethod
    def resembles(self, cell: str, options: ReadOptions) -> bool:
        """Asked of a column's first few values, to rule out most categories cheaply."""

    @abstractmethod
    def read(self, values: pa.Array, reading: Reading, declared: bool) -> dict[str, Floats]:
        """The values in each notation, with NaN for those that do not fit it."""

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        """The notation to assume where the file shows none, if that is safe."""
        return None

    def are_codes(self, values: pa.Array, rows: Ints, numbers: Floats) -> bool:
        return False

    def in_another_unit(self, values: pa.Array, numbers: Floats) -> Flags:
        return np.zeros(len(values), bool)


class Numbers(Rule):
    type, noun, option = "number", "number", "decimal"
    ambiguity = (
        "the mark may come before decimals or between thousands, and nothing else in the file "
        'tells which. Set the form field `decimal` to the decimal mark: "." or ",".'
    )
    are_codes = staticmethod(numbers.are_codes)
    in_another_unit = staticmethod(numbers.in_another_unit)

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return numbers.is_number(cell)

    def read(self, values: pa.Array, reading: Reading, declared: bool) -> dict[str, Floats]:
        return {mark: numbers.read_numbers(values, mark) for mark in numbers.MARKS}

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        # Semicolons go with decimal commas, so there a point may well stand between thousands.
        usual = "," if read.separator == ";" else "."
        if trained and trained.decimal:
            # Another separator means another program, which need not share the mark.
            alike = trained.separator == read.separator or trained.decimal == usual
            return trained.decimal if alike else None
        return None if usual == "," or "," in example else "."


class Dates(Rule):
    type, noun, option = "datetime", "date", "date_format"
    ambiguity = (
        "the day or the month may come first, and nothing else in the file tells which. Set the "
        f"form field `date_format` to {dates.DAY_FIRST} or {dates.MONTH_FIRST}, or make the "
        'column a "category" in `types`.'
    )

    def resembles(self, cell: str, options: ReadOptions) -> bool:
        return bool(options.date_format) or dates.is_date(cell)

    def read(self, values: pa.Array, reading: Reading, declared: bool) -> dict[str, Floats]:
        patterns = [dates.DAY_FIRST, dates.MONTH_FIRST]
        if reading.date_format:
            patterns.insert(0, reading.date_format)
        elif declared:
            patterns.insert(0, "%Y%m%d")
        return dates.read_dates(values, list(dict.fromkeys(patterns)))

    def customary(self, example: str, read: Read, trained: Read | None) -> str | None:
        if trained and trained.date_format:
            return trained.date_format
        # No country puts the month first between dots.
        return dates.DAY_FIRST if example[:6].count(".") == 2 else None


# The first that fits a column gives its type.
RULES = (Numbers(), Dates())
