"""Ids that sort by age, so that an id is also a page's cursor."""

import re
import secrets
import time
from typing import Any, TypeVar

from sqlalchemy import Column, Select

from schemas.errors import ProblemError

Query = TypeVar("Query", bound=Select[*tuple[Any, ...]])

_ID = re.compile(r"[0-9a-f]{32}")


def new_id() -> str:
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def not_found(kind: str) -> ProblemError:
    detail = f"No {kind} has this id. It may have been deleted: GET /v1/{kind}s lists yours."
    return ProblemError(f"{kind}_not_found", detail, status=404)


def checked(text: str, kind: str) -> str:
    """Keeps from the database any text that it may refuse, such as NUL."""
    if not is_id(text):
        raise not_found(kind)
    return text


def newest_first(query: Query, ids: Column[str], limit: int, cursor: str | None) -> Query:
    """One row more than the page holds, which tells whether another page follows."""
    if cursor is not None:
        if not is_id(cursor):
            detail = "`cursor` must be the `next_cursor` of an earlier page."
            raise ProblemError("invalid_cursor", detail)
        query = query.where(ids < cursor)
    return query.order_by(ids.desc()).limit(limit + 1)
