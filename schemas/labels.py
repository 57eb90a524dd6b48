"""Class labels and category spellings, as both the worker and the service must read them."""

import json
import unicodedata
from collections.abc import Iterable, Sequence

Label = bool | int | float | str


def label_text(label: Label) -> str:
    """A label as a JSON key or a CSV cell."""
    return label if isinstance(label, str) else json.dumps(label)


def spelling_key(value: str) -> str:
    """Equal for values that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def match_spellings(values: Iterable[str], known: Sequence[str]) -> list[int]:
    """Each value's position in `known`, or -1 where it is not there in any spelling.

    An exact match wins, then the first with the same key: list the commonest first.
    """
    exact = {value: index for index, value in enumerate(known)}
    loose = {spelling_key(value): index for value, index in reversed(exact.items())}
    return [exact[v] if v in exact else loose.get(spelling_key(v), -1) for v in values]
