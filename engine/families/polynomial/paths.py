"""What the solvers are asked for, and what they give back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.arrays import Floats
from schemas.candidates import Polynomial


@dataclass(frozen=True)
class LambdaPath:
    """Specs that differ in λ alone."""

    degree: int
    tolerance: float | None
    # From the largest λ down, the positions of the specs that have it.
    indices: dict[float, list[int]]


@dataclass(frozen=True)
class Solution:
    indices: Sequence[int]
    degree: int
    # For the unscaled terms, constant first. One row, or with more than two classes one for each.
    coefficients: Floats
    # Of the training residuals, for regression.
    mean_square: float = 0.0


@dataclass(frozen=True)
class Unsolved:
    indices: Sequence[int]
    reason: str


def lambda_paths(specs: Mapping[int, Polynomial]) -> list[LambdaPath]:
    """Lowest degree first."""
    paths: dict[tuple[int, float | None], LambdaPath] = {}
    for index, spec in sorted(specs.items(), key=lambda item: (item[1].degree, -item[1].lambda_)):
        shape = spec.degree, spec.rank_tolerance
        path = paths.setdefault(shape, LambdaPath(*shape, {}))
        path.indices.setdefault(float(spec.lambda_), []).append(index)
    return list(paths.values())
