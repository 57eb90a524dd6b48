"""A column whose cells have been given their type."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from engine.arrays import Array, Floats, Ints
from schemas.datasets import Clock, ColumnType, Written
from service.datasets.spill import Fetch, SpillBuffer


@dataclass(frozen=True)
class Typed:
    """A column, batch by batch: doubles with NaN for missing, or codes into `values` with -1.

    `type` is None for strings that the user has not called a category or text. The pieces of
    `long_text` are its strings.
    """

    name: str
    type: ColumnType | None
    written: Written | None
    pieces: list[Fetch]
    values: Fetch | None = None
    long_text: bool = False
    unit: str | None = None
    clock: Clock | None = None
    markers: Sequence[float] = ()

    def numbers(self, batch: int) -> Floats:
        return np.asarray(self.pieces[batch]())

    def codes(self, batch: int) -> Ints:
        return np.asarray(self.pieces[batch]())

    def all_numbers(self) -> Floats:
        """A fresh copy."""
        return np.concatenate([self.numbers(batch) for batch in range(len(self.pieces))])

    def known_numbers(self) -> Floats:
        values = self.all_numbers()
        return values[~np.isnan(values)]


def in_batches(cells: Array, sizes: Sequence[int], spill: SpillBuffer) -> list[Fetch]:
    spans = pairwise(accumulate(sizes, initial=0))
    return [spill.put(pa.array(cells[start:stop].copy())) for start, stop in spans]
