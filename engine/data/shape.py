"""How large a fit's inputs are: all that costs, memory and limits are worked out from."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

from schemas.candidates import BaseCandidate, Single

# With more than two classes, a value's scores are principal components of its class shares.
MOST_TARGET_SCORES = 3
# A text column gives a score for each class, up to this many, and then its topics.
MOST_TEXT_SCORES = 32
TEXT_TOPICS = 16


class Width(NamedTuple):
    """What raw columns become."""

    # For dense models. Numbers may be scaled, bent and raised to powers; indicators enter once.
    numbers: int = 0
    indicators: int = 0
    # Of the indicators, those in one-hot groups, and how many groups there are.
    one_hot: int = 0
    one_hot_groups: int = 0
    # For trees.
    tree_inputs: int = 0

    @classmethod
    def total(cls, widths: Iterable["Width"]) -> "Width":
        return cls(*map(sum, zip(*widths, strict=True)))

    @property
    def dense(self) -> int:
        return self.numbers + self.indicators


@dataclass(frozen=True)
class Shape:
    rows: int
    # Zero for regression.
    classes: int
    # The raw columns, and at most what they become.
    columns: int
    width: Width

    @property
    def outputs(self) -> int:
        return output_count(self.classes)


def output_count(classes: int) -> int:
    """A model's raw scores for a row: one for regression or two classes, else one for each."""
    return classes if classes > 2 else 1


def derived_width(spec: BaseCandidate, columns: int, width: Width, classes: int) -> Width:
    """At most what a candidate's derived columns add to raw columns of this width."""
    if not isinstance(spec, Single):
        return Width()
    crossed, paired = min(spec.crossed_columns, columns), min(spec.paired_columns, width.numbers)
    combinations = comb(crossed, 2) + comb(crossed, 3) + (columns if spec.counts else 0)
    count = combinations * (1 + target_scores(classes)) + 4 * comb(paired, 2)
    # A ratio is missing where its divisor is zero.
    return Width(numbers=count, indicators=4 * comb(paired, 2), tree_inputs=count)


def text_scores(classes: int) -> int:
    return min(MOST_TEXT_SCORES, output_count(classes))


def target_scores(classes: int) -> int:
    """At most how many numbers stand for a value's mean target."""
    return min(MOST_TARGET_SCORES, max(1, classes - 1))
