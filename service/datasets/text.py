"""Telling prose and names from categories and keys."""

import re

from engine.data.encoders.category import MOST_CATEGORIES
from schemas.datasets import FEW_VALUES

# A column is judged by this many of its first distinct values, and by the start of each.
SAMPLE_VALUES = 1_000
_SAMPLE_CHARACTERS = 200
_SENTENCE_SPACES = 5
# Letters on both sides of a space, or a run of a script that has no spaces.
_PHRASE = re.compile(r"[^\W\d_]\S* +\S*[^\W\d_]|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{5}")


def is_text(sample: list[str], present: int, distinct: int, spaces: float) -> bool:
    """`spaces` is the mean count in a value."""
    most = present / (5 if spaces >= _SENTENCE_SPACES else 2)
    if distinct > max(FEW_VALUES, most):
        return True
    # Most of so many titles are too rare to be learnt alone, but they share words.
    return distinct > MOST_CATEGORIES and _most([bool(_PHRASE.search(v)) for v in _starts(sample)])


def are_keys(sample: list[str]) -> bool:
    """Such as `Order 17`, a UUID or an email address, as against a name or a sentence."""
    starts = _starts(sample)
    stems = {re.sub(r"\d+", "", value) for value in starts}
    if len(stems) <= min(FEW_VALUES, len(set(starts)) / 2):
        return True
    one_length = len(set(map(len, starts))) == 1
    return _most([v.isascii() and " " not in v and (one_length or not v.isalpha()) for v in starts])


def _starts(sample: list[str]) -> list[str]:
    return [value[:_SAMPLE_CHARACTERS] for value in sample]


def _most(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
