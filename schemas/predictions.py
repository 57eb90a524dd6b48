"""Asking a job's model for predictions."""

from typing import Any, Literal

from pydantic import Field

from schemas.base import Schema
from schemas.labels import Label

WarningCode = Literal["unseen_category", "out_of_range", "unexpected_missing"]

FIRST_ROWS = 10


class NewRows(Schema):
    data: list[dict[str, Any]] = Field(
        description="An object for each row. Columns that the model does not use are ignored.",
    )


class RowWarning(Schema):
    """Cells of one column that are unlike those of the training rows."""

    code: WarningCode
    column: str
    count: int = Field(description="The rows that have such a cell.")
    rows: list[int] = Field(
        description=f"The first {FIRST_ROWS} of them, as positions in `predictions`, from 0."
    )
    message: str


class Predictions(Schema):
    predictions: list[Label] = Field(description="A number or a label for each row, in order.")
    probabilities: list[dict[str, float]] | None = Field(
        default=None, description="For classification only: each row's, keyed by label."
    )
    kept: dict[str, list[Any]] | None = Field(
        default=None, description="With `keep` only: each of those columns, as it was sent."
    )
    warnings: list[RowWarning] = Field(description="Empty for rows like the training rows.")
