"""How wide raw columns become, which the service must know to check a spec against its limits."""

from collections.abc import Iterable

from schemas.datasets import Column

MAX_CATEGORIES = 100
DAY = 86_400.0
PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)


def output_count(classes: int) -> int:
    """A model's raw scores for a row: one for regression or two classes, else one for each."""
    return classes if classes > 2 else 1


def widths(columns: Iterable[Column]) -> tuple[int, int]:
    """At most how many numeric columns and indicators these become."""
    numeric = indicators = 0
    for column in columns:
        blanks = column.missing > 0
        if column.type in ("category", "text"):
            indicators += min(column.distinct + blanks, MAX_CATEGORIES + 1)
        else:
            numeric += 1
            indicators += blanks + (2 * len(PERIODS) if column.type == "datetime" else 0)
    return numeric, indicators
