"""The Gram matrix of high powers, with each distinct entry summed only once.

x²y·z³ and xz²·xyz are the same moment: ten columns at degree 3 have 8,008 among 41,041 entries.
With its factors sorted, a moment above the degree splits one way into a monomial that ends in some
variable and a monomial of the top degree that starts no earlier. That is one thin matrix product
for each variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, prod

import numpy as np

from engine.arrays import Floats, Ints
from engine.families.polynomial import monomials
from engine.families.polynomial.terms import Terms

_PRIMES = [n for n in range(2, 200) if all(n % divisor for divisor in range(2, n))]
# With fewer rows in the table, laying the moments out takes longer than it saves.
LEAST_ROWS = 10_000


def pay(terms: Terms) -> bool:
    variables, powers = len(terms.numbers), terms.width - terms.powers_start
    return (
        terms.degree >= 3
        and terms.table.rows >= LEAST_ROWS
        and not terms.dense_start
        and max(100, 2 * terms.powers_start) <= powers <= 2_000
        and _PRIMES[variables - 1] ** (2 * terms.degree) < 2**63
    )


@dataclass(frozen=True)
class _Layout:
    # For each variable, the monomials that end in it, and how many top ones start at or after it.
    pairs: Sequence[tuple[Ints, int]]
    # For each entry of the Gram matrix, its place among the low moments and then the products.
    places: Ints


@lru_cache(maxsize=4)
def _layout(variables: int, degree: int) -> _Layout:
    listed = list(monomials.factors(variables, degree))
    last = np.array([monomial[-1] for monomial in listed])
    pairs = [
        (np.flatnonzero(last == variable), comb(variables - variable + degree - 1, degree))
        for variable in range(variables)
    ]
    # With a prime for each variable, equal moments have equal products.
    keys = np.array([prod(_PRIMES[variable] for variable in monomial) for monomial in listed])
    summed = np.concatenate([keys, *(np.outer(keys[a], keys[-b:]).ravel() for a, b in pairs)])
    order = np.argsort(summed)
    return _Layout(pairs, order[np.searchsorted(summed[order], np.outer(keys, keys))])


class MomentSums:
    def __init__(self, terms: Terms) -> None:
        self._start = terms.powers_start
        self._layout = _layout(len(terms.numbers), terms.degree)
        self._leading = np.zeros((self._start, terms.width))
        self._products = [np.zeros((len(left), right)) for left, right in self._layout.pairs]

    def add(self, dense: Floats) -> None:
        self._leading += dense[: self._start] @ dense.T
        powers = dense[self._start :]
        for total, (left, right) in zip(self._products, self._layout.pairs, strict=True):
            total += powers[left] @ powers[-right:].T

    def gram(self) -> Floats:
        # The constant's row holds the moments up to the degree.
        mixed = self._leading[:, self._start :]
        summed = np.concatenate([mixed[0], *(total.ravel() for total in self._products)])
        return np.vstack([self._leading, np.hstack([mixed.T, summed[self._layout.places]])])
