"""A table's rows as polynomial terms, before the last scaling.

In here the terms go: the constant, one-hot groups, other indicators, hinges, then powers by degree.
Every lower degree is then a leading part of a higher one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.encoders.base import OneHot
from engine.data.shape import Width
from engine.data.table import Table
from engine.families.polynomial import monomials, work
from engine.families.polynomial.blocks import Block, sparse_ones

BLOCK_CELLS = 2**19
# With fewer rows × one-hot terms than this, SciPy's overhead outweighs what sparseness saves.
LEAST_SPARSE_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Terms:
    table: Table
    inputs: DenseInputs
    # By position in `inputs`, the encoders that give one-hot indicators and nothing else.
    one_hots: dict[int, OneHot]
    # The first scaling, of the numbers.
    mean: Floats
    scale: Floats
    # For each hinge, which of the numbers it bends, and where.
    bent: Ints
    knots: Floats
    degree: int = 1

    def up_to(self, degree: int) -> "Terms":
        return self if degree == self.degree else replace(self, degree=degree)

    def on(self, table: Table) -> "Terms":
        """The same terms of another table's rows."""
        return replace(self, table=table, one_hots=one_hots(self.inputs, table))

    @cached_property
    def others(self) -> DenseInputs:
        """The inputs that are not one-hot."""
        encoders = enumerate(self.inputs.encoders)
        return DenseInputs([each for at, each in encoders if at not in self.one_hots])

    @cached_property
    def one_hot_spans(self) -> list[slice]:
        ends = np.cumsum([1, *(each.width for each in self.one_hots.values())]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @cached_property
    def indicators_start(self) -> int:
        return 1 + sum(each.width for each in self.one_hots.values())

    @cached_property
    def hinges_start(self) -> int:
        return self.indicators_start + self.others.width.indicators

    @property
    def powers_start(self) -> int:
        return self.hinges_start + len(self.knots)

    @property
    def width(self) -> int:
        """How many terms there are, with the constant."""
        return self.powers_start + monomials.count(len(self.mean), self.degree)

    @property
    def dense_start(self) -> int:
        """The terms before this one are held sparse."""
        return self.indicators_start if self._sparse_saving else 0

    def size(self, rows: int) -> work.MatrixSize:
        return work.MatrixSize(rows, self.width, self.width - self._sparse_saving)

    def blocks(self, rows: Ints, check_cancelled: CancelCheck) -> Iterator[Block]:
        """Each block's memory is reused for the next."""
        height = self.width - self.dense_start
        # Very many terms still need enough rows for BLAS to work well.
        most = max(BLOCK_CELLS // (height + len(self.one_hots) + 8), min(2 * self.width, 1024))
        if not len(rows):
            return
        size = ceil(len(rows) / ceil(len(rows) / most))
        memory = np.empty(height * size)
        for start in range(0, len(rows), size):
            check_cancelled()
            part = rows[start : start + size]
            dense = memory[: height * len(part)].reshape(height, len(part))
            self._fill_others(dense[self.indicators_start - self.dense_start :], part)
            span, ones = slice(start, start + len(part)), self._ones(part)
            if self.dense_start:
                yield Block(span, dense, sparse_ones(ones, self.dense_start))
            else:
                dense[0] = 1
                dense[1 : self.indicators_start] = 0
                dense[ones, np.arange(len(part))] = 1
                yield Block(span, dense)

    def scores(
        self, coefficients: Sequence[Floats], rows: Ints, check_cancelled: CancelCheck
    ) -> list[Floats]:
        """Each matrix of coefficients times the terms of its degree, in one pass over the rows."""
        scores = [np.empty((len(each), len(rows))) for each in coefficients]
        with np.errstate(all="ignore"):
            for block in self.blocks(rows, check_cancelled):
                for each, out in zip(coefficients, scores, strict=True):
                    out[:, block.span] = block.scores(each)
        return scores

    @cached_property
    def _sparse_saving(self) -> int:
        if self.indicators_start * self.table.rows < LEAST_SPARSE_CELLS:
            return 0
        one_hot = Width(one_hot=self.indicators_start - 1, one_hot_groups=len(self.one_hots))
        return work.sparse_saving(one_hot)

    def _ones(self, rows: Ints) -> Ints:
        """For each group, each row's term. A row with none points at the constant, which is 1."""
        ones = np.empty((len(self.one_hots), len(rows)), np.intp)
        for out, group, span in zip(ones, self.one_hots.values(), self.one_hot_spans, strict=True):
            positions = group.positions.take(group.cells.take(rows))
            out[:] = np.where(positions < group.width, positions + span.start, 0)
        return ones

    def _fill_others(self, out: Floats, rows: Ints) -> None:
        variables, first = len(self.mean), self.indicators_start
        hinges = out[self.hinges_start - first : self.powers_start - first]
        powers = out[self.powers_start - first :]
        values = self.others.matrix(self.table, rows).T
        out[: self.hinges_start - first] = values[variables:]
        np.subtract(values[:variables], self.mean[:, None], out=powers[:variables])
        powers[:variables] /= self.scale[:, None]
        np.maximum(powers[self.bent] - self.knots[:, None], 0, out=hinges)
        monomials.expand(powers, variables, self.degree)


def one_hots(inputs: DenseInputs, table: Table) -> dict[int, OneHot]:
    groups = {}
    for position, encoder in enumerate(inputs.encoders):
        if not encoder.width.numbers and (group := encoder.one_hot(table)):
            groups[position] = group
    return groups
