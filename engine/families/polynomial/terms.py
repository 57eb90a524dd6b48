"""A table's rows as polynomial terms, before the last scaling.

In here the terms go: the constant, categories, other indicators, hinges, then powers by degree.
Every lower degree is then a leading part of a higher one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.encoders import encoder_of
from engine.data.table import Table
from engine.families.polynomial import monomials
from engine.families.polynomial.blocks import Block, one_hot
from schemas.transforms import FittedColumn, NumberColumn

BLOCK_CELLS = 2**19
# One entry of a sparse matrix costs about as much as this many dense ones.
SPARSE_COST = 12
# With fewer rows × indicators than this, importing SciPy costs more than it saves.
LEAST_SPARSE_CELLS = 2**21


@dataclass(frozen=True)
class OneHot:
    name: str
    # For each of the table's values, its position among this column's `width` terms, or beyond.
    positions: Ints
    width: int


@dataclass(frozen=True, eq=False)
class Terms:
    table: Table
    numbers: Sequence[NumberColumn]
    categories: Sequence[OneHot]
    # The first scaling, of the numbers.
    mean: Floats
    scale: Floats
    # For each hinge, which of the numbers it bends, and where.
    bent: Ints
    knots: Floats
    degree: int = 1

    def up_to(self, degree: int) -> "Terms":
        return self if degree == self.degree else replace(self, degree=degree)

    @cached_property
    def category_spans(self) -> list[slice]:
        ends = np.cumsum([1, *(each.width for each in self.categories)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def indicators_start(self) -> int:
        return 1 + sum(each.width for each in self.categories)

    @cached_property
    def hinges_start(self) -> int:
        return self.indicators_start + DenseInputs.load(self.numbers).width.indicators

    @cached_property
    def powers_start(self) -> int:
        return self.hinges_start + len(self.knots)

    @property
    def width(self) -> int:
        """How many terms there are, with the constant."""
        return self.powers_start + monomials.count(len(self.numbers), self.degree)

    @cached_property
    def dense_start(self) -> int:
        """The terms before this one are held sparse."""
        wide = self.indicators_start
        pays = wide >= SPARSE_COST * (len(self.categories) + 1)
        return wide if pays and wide * self.table.rows >= LEAST_SPARSE_CELLS else 0

    @property
    def cells(self) -> int:
        """What a row costs to multiply, counted in dense terms."""
        sparse = SPARSE_COST * (len(self.categories) + 1) if self.dense_start else 0
        return self.width - self.dense_start + sparse

    def blocks(self, rows: Ints, check_cancelled: CancelCheck) -> Iterator[Block]:
        """Each block's memory is reused for the next."""
        height = self.width - self.dense_start
        most = max(BLOCK_CELLS // (height + len(self.categories) + 8), min(2 * self.width, 1024))
        size = -(-len(rows) // max(1, -(-len(rows) // most)))
        memory = np.empty(height * size)
        for start in range(0, len(rows), max(1, size)):
            check_cancelled()
            part = rows[start : start + size]
            dense = memory[: height * len(part)].reshape(height, len(part))
            self._fill_numbers(dense[self.indicators_start - self.dense_start :], part)
            span, hot = slice(start, start + len(part)), self._hot(part)
            if self.dense_start:
                yield Block(span, dense, one_hot(hot, self.dense_start))
            else:
                dense[1 : self.indicators_start] = 0
                dense[0] = 1
                if self.categories:
                    memory[hot * len(part) + np.arange(len(part))] = 1
                yield Block(span, dense)

    def scores(
        self, weights: Sequence[Floats], rows: Ints, check_cancelled: CancelCheck
    ) -> list[Floats]:
        """Each matrix of weights times the terms of its degree, in one pass over the rows."""
        scores = [np.empty((len(each), len(rows))) for each in weights]
        with np.errstate(all="ignore"):
            for block in self.blocks(rows, check_cancelled):
                for each, out in zip(weights, scores, strict=True):
                    out[:, block.span] = block.scores(each)
        return scores

    @cached_property
    def _term_of_value(self) -> list[Ints]:
        """A value with no indicator points at the constant, which is 1 already."""
        return [
            np.where(each.positions < each.width, each.positions + span.start, 0)
            for each, span in zip(self.categories, self.category_spans, strict=True)
        ]

    def _hot(self, rows: Ints) -> Ints:
        hot = np.empty((len(self.categories), len(rows)), np.intp)
        for out, each, term in zip(hot, self.categories, self._term_of_value, strict=True):
            out[:] = term.take(self.table.category(each.name).codes.take(rows))
        return hot

    def _fill_numbers(self, out: Floats, rows: Ints) -> None:
        variables, first = len(self.numbers), self.indicators_start
        hinges = out[self.hinges_start - first : self.powers_start - first]
        powers = out[self.powers_start - first :]
        values = DenseInputs.load(self.numbers).matrix(self.table, rows).T
        out[: self.hinges_start - first] = values[variables:]
        np.subtract(values[:variables], self.mean[:, None], out=powers[:variables])
        powers[:variables] /= self.scale[:, None]
        if len(hinges):
            np.subtract(powers[self.bent], self.knots[:, None], out=hinges)
            np.maximum(hinges, 0, out=hinges)
        monomials.expand(powers, variables, self.degree)


def one_hots(fitted: Sequence[FittedColumn], table: Table) -> list[OneHot]:
    """Spellings are matched here, once, and not for every block."""
    encoded = []
    for column in fitted:
        if hot := encoder_of(column).one_hot(table):
            encoded.append(OneHot(column.name, hot.positions, hot.width))
    return encoded
