"""An uploaded table and its profile.

The rows are one Parquet blob in file order, with a column for each `Column`: numbers are float64,
datetimes are float64 seconds since the epoch (UTC), and categories and text are trimmed strings.
A missing number or date is NaN, and a missing string is null.
"""

import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, StrictFloat, StrictStr, field_validator

from schemas.base import Schema

ColumnType = Literal["number", "category", "datetime", "text"]
# Chooses a column's encoder. A time of day is a number that comes round.
ColumnKind = Literal[ColumnType, "time_of_day"]
Written = Literal["integer", "decimal", "boolean"]
Clock = Literal["time_of_day", "h:mm", "m:ss"]
MissingCells = Annotated[
    list[StrictFloat | Annotated[StrictStr, Field(max_length=1_000)]],
    Field(max_length=100, fail_fast=True),
]

FEW_VALUES = 20
# This many whole numbers may be ratings or class codes.
MOST_CODES = 15


def matching_names(names: Collection[str]) -> Callable[[str], str]:
    """From a name in any letter case to the only one of `names` that it can be, or else itself."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(name.casefold(), []).append(name)
    only = {key: found[0] for key, found in alike.items() if len(found) == 1}
    return lambda name: only.get(name.casefold(), name)


def missing_texts(cells: Iterable[float | str]) -> list[str]:
    """Entries of `missing` as the text of cells."""
    return [c.strip() if isinstance(c, str) else repr(c).removesuffix(".0") for c in cells]


class Column(Schema):
    name: str
    type: ColumnType
    missing: int
    distinct: int = Field(description="Distinct values, blanks aside.")
    identifier: bool = Field(
        default=False, description="The column only tells rows apart: a counter or a unique key."
    )
    written: Written | None = Field(
        default=None,
        description="How the file wrote a number (`1` or `1.0`), or that it held true booleans, "
        "which are stored as the categories `false` and `true`. Labels come back the same way.",
    )
    counts: dict[str, int] | None = Field(
        default=None,
        description=f"The rows that hold each value, where there are at most {FEW_VALUES} values.",
    )
    unit: str | None = Field(
        default=None, description="What the cells had beside their numbers. A duration's is `s`."
    )
    clock: Clock | None = Field(
        default=None,
        description="The numbers are seconds: since midnight, or of a duration in which `12:30` "
        "is `h:mm` or `m:ss`.",
    )
    markers: list[float] = Field(default=[], description="The numbers that are read as missing.")
    may_be_classes: bool = Field(
        default=False, description="The numbers repeat as class codes would, so `task` is needed."
    )
    words: list[str] = Field(
        default=[], description="Some of the few words that keep a column from being numbers."
    )

    @property
    def kind(self) -> ColumnKind:
        return "time_of_day" if self.clock == "time_of_day" else self.type

    @property
    def varies(self) -> bool:
        """A blank is a value."""
        return self.distinct >= (1 if self.missing else 2)


class ReadOptions(Schema):
    """What settles an ambiguous file. All are worked out from the file when left out."""

    header: bool | None = Field(
        default=None, description="Whether the first row holds the column names: true or false."
    )
    separator: str | None = Field(
        default=None, description="The one character between cells, or `tab` or `space`."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark: `.` or `,`."
    )
    encoding: str | None = Field(
        default=None, description="The name of a text encoding, such as `utf-8` or `cp1250`."
    )
    date_format: str | None = Field(
        default=None, max_length=100, description="A strptime pattern, such as `%d/%m/%Y`."
    )
    sheet: str | None = Field(default=None, description="The name of a workbook's sheet.")
    types: dict[str, ColumnType] = Field(
        default={},
        description='JSON such as {"zip": "category"}, with number, category, datetime or text.',
    )
    missing: MissingCells | dict[str, MissingCells] | None = Field(
        default=None,
        description='JSON: the cells that mean no value, such as [-9999, "n.d."], or by column '
        'such as {"age": [99]}. [] says that no number does.',
    )

    def missing_in(self, column: str) -> list[float | str] | None:
        """None where `missing` leaves it to be worked out."""
        return self.missing.get(column) if isinstance(self.missing, dict) else self.missing

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(value or "", value)
        if value is not None and not re.fullmatch(r"[\t !#-/:-@\[-`{-~]", value):
            raise ValueError("It must be one punctuation mark other than a quote")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("No text encoding has this name") from None
        return value

    @field_validator("date_format")
    @classmethod
    def _usable_pattern(cls, value: str | None) -> str | None:
        if value is not None:
            try:
                datetime.strptime(datetime.now(UTC).strftime(value), value)
            except (ValueError, re.error):
                raise ValueError("It cannot be read as a pattern") from None
            if not re.search("%[yYGcx]", value):
                raise ValueError("It has no %Y or %y for the year")
        return value


class Read(ReadOptions):
    """How a file was understood."""

    format: str = Field(description="csv, parquet, xlsx, json or jsonl.")
    skipped_lines: int = Field(default=0, description="Titles and comments above the table.")
    other_sheets: dict[str, list[str]] = Field(
        default={},
        description="Unless `sheet` was given, a workbook's other visible sheets that hold "
        "anything, with their columns' names. A large sheet's are not read.",
    )
    dropped_index: bool = Field(
        default=False, description="The file had a saved row index, which was left out."
    )


class Dataset(Schema):
    id: str
    name: str | None = Field(description="The uploaded file's name.")
    created_at: datetime
    rows: int
    columns: list[Column]
    read: Read
    digest: str = Field(description="Equal for tables with the same content, whatever the format.")


class DatasetPage(Schema):
    items: list[Dataset]
    next_cursor: str | None
