"""Any number of rows of [terms, y] boiled down to one square matrix, in either of two forms."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.families.polynomial import moments
from engine.families.polynomial.terms import Terms

# Up to this many rows × terms², NumPy's slower QR ends before SciPy would be imported.
SMALL_QR = 2e8


class Form(Protocol):
    def of_rows(
        self, terms: Terms, y: Floats, rows: Ints, check_cancelled: CancelCheck
    ) -> Floats: ...

    def joined(self, parts: Iterable[Floats]) -> Floats:
        """The summary of all the parts' rows."""

    def changed(self, summary: Floats, change: Floats) -> Floats:
        """A part that stands for the rows times `change`."""


class Gram:
    """AᵀA. It is the cheaper form, and squares the condition number."""

    def of_rows(self, terms: Terms, y: Floats, rows: Ints, check_cancelled: CancelCheck) -> Floats:
        gram, target = np.zeros((terms.width + 1, terms.width + 1)), y[rows]
        repeats = moments.MomentSums(terms) if moments.pay(terms) else None
        for block in terms.blocks(rows, check_cancelled):
            gram[-1, :-1] += block.sums(target[None, block.span])[0]
            if repeats:
                repeats.add(block.dense)
            else:
                block.add_gram(gram[:-1, :-1])
        if repeats:
            gram[:-1, :-1] = repeats.gram()
        gram[-1, -1] = target @ target
        gram[:, -1] = gram[-1]
        return gram

    def joined(self, parts: Iterable[Floats]) -> Floats:
        first, *others = parts
        return sum(others, first)

    def changed(self, summary: Floats, change: Floats) -> Floats:
        return change.T @ summary @ change


class Triangle:
    """R of A = QR, which loses nothing."""

    def of_rows(self, terms: Terms, y: Floats, rows: Ints, check_cancelled: CancelCheck) -> Floats:
        triangle = np.zeros((terms.width + 1, terms.width + 1), order="F")
        small = len(rows) * terms.width**2 <= SMALL_QR
        for block in terms.blocks(rows, check_cancelled):
            more = np.vstack([block.full(), y[rows[block.span]]]).T
            triangle = _extended(triangle, more, small)
        return triangle

    def joined(self, parts: Iterable[Floats]) -> Floats:
        rows = np.vstack(list(parts))
        small = rows.size * rows.shape[1] <= SMALL_QR
        return _extended(np.zeros((rows.shape[1], rows.shape[1])), rows, small)

    def changed(self, summary: Floats, change: Floats) -> Floats:
        return summary @ change


def _extended(triangle: Floats, rows: Floats, small: bool) -> Floats:
    if small:
        return np.asarray(np.linalg.qr(np.vstack([rows, triangle]), "r"))
    from scipy.linalg.lapack import dtpqrt

    panel = min(len(triangle), 8 if len(triangle) < 100 else 16 if len(triangle) < 600 else 32)
    extended: Floats = dtpqrt(0, panel, triangle, rows, overwrite_a=True, overwrite_b=True)[0]
    return extended


GRAM, TRIANGLE = Gram(), Triangle()
