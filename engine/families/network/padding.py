"""A network inside a larger one, which computes and learns just the same.

A ReLU unit with zero weights gives zero and gets no gradient. A spare hidden layer is an identity
matrix that is never updated: what reaches it has been through a ReLU, so it passes unchanged.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.families.network.layers import Layer, Layers, Link

# The score of an outcome whose probability is exactly zero.
NEVER = -1e30


def places(depth: int, padded_depth: int) -> list[int]:
    """Where each of a network's layers goes: the hidden ones first, and the output last."""
    return [*range(depth - 1), padded_depth - 1]


def pad(layers: Layers, widths: Sequence[int], link: Link) -> Layers:
    padded = [
        Layer(np.eye(left, right, dtype=np.float32), np.zeros(right, np.float32))
        for left, right in pairwise(widths)
    ]
    if link is not Link.IDENTITY:
        padded[-1].bias[:] = NEVER
    for place, (kernel, bias) in zip(places(len(layers), len(padded)), layers, strict=True):
        padded[place].kernel[:] = 0
        padded[place].kernel[: len(kernel), : len(bias)] = kernel
        padded[place].bias[: len(bias)] = bias
    return padded


def trim(padded: Layers, widths: Sequence[int]) -> Layers:
    kept = [padded[place] for place in places(len(widths) - 1, len(padded))]
    return [
        Layer(kernel[:left, :right], bias[:right])
        for (kernel, bias), (left, right) in zip(kept, pairwise(widths), strict=True)
    ]
