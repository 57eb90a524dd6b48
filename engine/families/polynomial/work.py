"""The operations that a fit takes, counted from shapes. They also choose between its routes."""

from collections import Counter
from math import comb
from typing import NamedTuple

from engine.data.shape import Shape, Width
from engine.search import costs
from engine.search.costs import Work
from schemas.candidates import Polynomial

# One entry of a sparse matrix costs about as much as this many dense ones.
SPARSE_COST = 12


class MatrixSize(NamedTuple):
    rows: int
    # With the constant.
    terms: int
    # What a row costs to multiply, in dense terms. Fewer than `terms` where some are sparse.
    cells: int

    @classmethod
    def of(cls, spec: Polynomial, shape: Shape) -> "MatrixSize":
        terms = 1 + term_count(spec, shape.width)
        return cls(shape.rows, terms, terms - sparse_saving(shape.width))


def term_count(spec: Polynomial, width: Width) -> int:
    """Powers and hinges of the numbers, then each indicator once."""
    powers = comb(width.numbers + spec.degree, spec.degree) - 1
    return powers + width.numbers * spec.knots + width.indicators


def sparse_saving(width: Width) -> int:
    """The cells of a row that are saved by holding the constant and one-hot terms sparse."""
    return max(0, 1 + width.one_hot - SPARSE_COST * (1 + width.one_hot_groups))


def total(*parts: tuple[float, Work]) -> Work:
    """Each piece of work, so many times."""
    counts: Counter[str] = Counter()
    for times, part in parts:
        counts.update({operation: times * count for operation, count in part.items()})
    return counts


def expansion(size: MatrixSize) -> Work:
    return {"polynomial.call": 1, "polynomial.term": size.rows * size.cells}


def gram(size: MatrixSize) -> Work:
    """Of the terms, or of the rows if those are fewer."""
    side = min(size.rows, size.terms)
    products = size.rows * size.cells * min(size.rows, size.cells)
    return {**expansion(size), "polynomial.product": products, "polynomial.entry": side**2}


def cholesky(side: int) -> Work:
    return {"polynomial.call": 1, "polynomial.entry": side**2, "polynomial.cholesky": side**3}


def eigen(side: int) -> Work:
    return {"polynomial.call": 2, "polynomial.entry": 15 * side**2, "polynomial.eigen": side**3}


def gradient(size: MatrixSize, outputs: int) -> Work:
    """One pass of logistic regression over the rows."""
    return {
        "polynomial.call": 2,
        "polynomial.gradient": size.rows * size.cells * (2 + outputs),
        "polynomial.probability": size.rows * outputs,
    }


def hessian(size: MatrixSize, outputs: int, coupled: bool) -> Work:
    """With its factors. A `coupled` one is a single matrix for all classes."""
    if coupled:
        pairs = max(1, comb(outputs, 2))
        return total((pairs, gram(size)), (1, cholesky(size.terms * outputs)))
    return total((outputs, gram(size)), (outputs, cholesky(size.terms)))


def sharing_pays(size: MatrixSize) -> bool:
    """Whether a fold's change of basis costs clearly less than its own pass over the rows."""
    change = {"polynomial.call": 6, "polynomial.product": 4 * size.terms**3}
    return 2 * costs.seconds(change) < costs.seconds(gram(size))


def refit_pays(size: MatrixSize) -> bool:
    """Whether solving a grid on all rows, from the folds' sums, costs less than a new pass."""
    return 2 * costs.seconds(eigen(size.terms)) < costs.seconds(gram(size))


def fit(spec: Polynomial, shape: Shape) -> Work:
    size = MatrixSize.of(spec, shape)
    side = min(size.rows, size.terms)
    encoding = {
        "polynomial.fit": 1,
        "polynomial.call": shape.columns,
        "polynomial.cell": shape.rows * shape.columns,
        "polynomial.sorted_cell": shape.rows * shape.width.numbers if spec.knots else 0,
    }
    if not shape.classes:
        return total((1, encoding), (1, expansion(size)), (1, gram(size)), (2, cholesky(side)))
    # With these counts, the estimates fit the tables of benchmarks/calibrate.py.
    passes = total((min(40, 6 + shape.outputs), gradient(size, shape.outputs)))
    hessians = total((2, hessian(size._replace(terms=side), shape.outputs, coupled=False)))
    # The descent puts off Hessians that cost more than its passes, and takes more passes.
    rest = min(hessians, total((5, passes)), key=costs.seconds)
    return total((1, encoding), (3, expansion(size)), (1, passes), (1, rest))
