"""Products of numeric columns, by degree and then in scikit-learn's order."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from engine.arrays import Floats


def count(variables: int, degree: int) -> int:
    """How many have a degree from 1 to `degree`."""
    return comb(variables + degree, degree) - 1


def factors(variables: int, degree: int) -> Iterator[tuple[int, ...]]:
    for each in range(1, degree + 1):
        yield from combinations_with_replacement(range(variables), each)


def recipe(variables: int, degree: int) -> list[tuple[int, slice, slice]]:
    """Steps (variable, source, target) that build every degree above the first.

    The monomials that start with a variable are that variable times the last ones of the degree
    below, so each step is one product of contiguous rows.
    """
    steps, start = [], variables
    for below in range(1, degree):
        end = start
        for variable in range(variables):
            size = comb(variables - variable + below - 1, below)
            steps.append((variable, slice(end - size, end), slice(start, start + size)))
            start += size
    return steps


def expand(powers: Floats, variables: int, degree: int) -> None:
    """Fill a row for each monomial, given the variables in the first rows."""
    for variable, source, target in recipe(variables, degree):
        np.multiply(powers[source], powers[variable], out=powers[target])


def substitution(slopes: Floats, shifts: Floats, degree: int) -> Floats:
    """T with [1, monomials of slopes·u + shifts] = [1, monomials of u] @ T."""
    variables = len(slopes)
    exponents = np.zeros((1 + count(variables, degree), variables), np.intp)
    for row, monomial in enumerate(factors(variables, degree), 1):
        for variable in monomial:
            exponents[row, variable] += 1
    # (a·u + b)ᵐ = Σₖ C(m, k)·aᵏ·bᵐ⁻ᵏ·uᵏ, and a monomial's coefficients are products of these.
    m, k = np.ogrid[: degree + 1, : degree + 1]
    choices = np.array([[comb(i, j) for j in range(degree + 1)] for i in range(degree + 1)], float)
    change = np.ones((len(exponents), len(exponents)))
    for slope, shift, powers in zip(slopes, shifts, exponents.T, strict=True):
        change *= (choices * slope**k * shift ** (m - k).clip(min=0))[:, powers][powers]
    return change.T
