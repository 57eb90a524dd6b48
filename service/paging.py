"""The query parameters that lists take. One that is left blank counts as left out."""

from typing import Annotated

from fastapi import Query
from pydantic import BeforeValidator

PAGE_SIZE = 50
BLANK_IS_NONE = BeforeValidator(lambda text: text or None)

PageSize = Annotated[
    int,
    Query(ge=1, le=1000, description="The most items on a page."),
    BeforeValidator(lambda text: text or PAGE_SIZE),
]
Cursor = Annotated[
    str | None,
    Query(max_length=200, description="The `next_cursor` of the page before."),
    BLANK_IS_NONE,
]
