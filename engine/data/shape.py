"""How large a fit's inputs are: all that costs, memory and limits are worked out from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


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
