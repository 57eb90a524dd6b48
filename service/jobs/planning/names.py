"""The names in a spec, spelt as the table spells them."""

from collections.abc import Collection
from typing import Any

from schemas.base import Schema
from schemas.datasets import matching_names
from schemas.spec import Spec

# The fields that hold names of columns, or objects with such fields.
_OF_SPEC = {"target", "features", "exclude", "weights", "exposure", "split", "candidates"}
_OF_PARTS = {"column", "features", "members"}


def with_table_names(spec: Spec, columns: Collection[str]) -> Spec:
    """A name that fits no column, or several, stays as it is, to be refused in its place."""
    table_name = matching_names(columns)

    def renamed(value: Any, fields: Collection[str] = _OF_PARTS) -> Any:
        if isinstance(value, str):
            return table_name(value)
        if isinstance(value, list):
            return [renamed(each) for each in value]
        if isinstance(value, Schema):
            given = {name: renamed(each) for name, each in value if name in fields and each}
            return value.model_copy(update=given)
        return value

    result: Spec = renamed(spec, _OF_SPEC)
    return result
