"""Rough seconds on one core, from shapes alone. They choose between routes, and never time them.

`cells` is what a row costs in dense terms, which is below `width` where indicators are sparse.
"""


def expansion(rows: int, cells: int) -> float:
    return 5e-5 + rows * (cells + 30) * 5e-10


def gram(rows: int, cells: int, width: int) -> float:
    return 5e-5 + rows * cells * (cells + 25) * 2.2e-11 + width**2 * 2e-9


def cholesky(width: int) -> float:
    return 3e-5 + width**2 * (width + 600) * 8e-12


def eigen(width: int) -> float:
    return 1e-4 + width**2 * (width + 400) * 9e-11


def logistic_step(rows: int, cells: int, outputs: int) -> float:
    return 1e-4 + rows * (cells * (2 + outputs) * 9e-11 + outputs * 5e-9)


def sharing_pays(width: int, cells: int, rows: int) -> bool:
    """Whether a fold's change of basis costs clearly less than its own pass over the rows."""
    return 2 * (3e-4 + width**3 * 9e-11) < expansion(rows, cells) + gram(rows, cells, width)
