"""The query parameters that every list takes."""

from typing import Annotated

from fastapi import Query

PageSize = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
Cursor = Annotated[
    str | None, Query(max_length=200, description="The `next_cursor` of the page before.")
]
