"""The reading options, from the text of a form or a command line."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from schemas.datasets import ReadOptions
from schemas.errors import ProblemError


def parse_options(fields: Mapping[str, str | bool | None]) -> ReadOptions:
    # A browser sends the fields that were left empty too.
    given: dict[str, Any] = {name: sent for name, sent in fields.items() if sent not in (None, "")}
    for name in given.keys() & {"types", "missing"}:
        try:
            given[name] = json.loads(given[name])
        except (ValueError, RecursionError):
            raise _invalid_option(name, "It is not JSON") from None
    try:
        return ReadOptions.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise _invalid_option(str(first["loc"][0]), first["msg"]) from None


def _invalid_option(name: str, cause: str) -> ProblemError:
    return ProblemError(
        "invalid_option",
        f"The form field `{name}` is not valid. {cause.removeprefix('Value error, ')}. "
        f"{ReadOptions.model_fields[name].description}",
    )
