"""Asking a job's model for predictions."""

from typing import Any

from pydantic import Field

from schemas.base import Schema
from schemas.labels import Label


class NewRows(Schema):
    data: list[dict[str, Any]] = Field(
        min_length=1,
        description="An object for each row. Columns that the model does not use are ignored.",
    )


class Predictions(Schema):
    predictions: list[Label] = Field(description="A number or a label for each row, in order.")
    probabilities: list[dict[str, float]] | None = Field(
        default=None, description="For classification only: each row's, keyed by label."
    )
