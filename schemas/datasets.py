"""An uploaded table and its profile.

The rows are one Parquet blob in file order, with a column for each `Column`: numbers are float64,
datetimes are float64 seconds since the epoch (UTC), categories and text are trimmed strings, and a
missing cell is null.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from schemas.base import Schema

ColumnType = Literal["number", "category", "datetime", "text"]

FEW_VALUES = 20


class Column(Schema):
    name: str
    type: ColumnType
    missing: int
    distinct: int = Field(description="Distinct values, blanks aside.")
    identifier: bool = Field(
        default=False, description="The column only tells rows apart: a counter or a unique key."
    )
    written: Literal["integer", "decimal", "boolean"] | None = Field(
        default=None,
        description="How the file wrote a number (`1` or `1.0`), or that it held true booleans, "
        "which are stored as the categories `false` and `true`. Labels come back the same way.",
    )
    counts: dict[str, int] | None = Field(
        default=None,
        description=f"The rows that hold each value, where there are at most {FEW_VALUES} values.",
    )


class ReadOptions(Schema):
    """What settles an ambiguous file. All are worked out from the file when left out."""

    header: bool | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    types: dict[str, ColumnType] = {}


class Read(ReadOptions):
    """How a file was understood."""

    format: str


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
