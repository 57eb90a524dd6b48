"""A network's weights, and the arithmetic on them that needs no TensorFlow."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_softmax

from engine.arrays import Array
from engine.context import CancelCheck

# A block of rows keeps its activations in the cache, and is done between two cancellation checks.
_BLOCK_CELLS = 2**17
_FEWEST_BLOCK_ROWS = 64


class Layer(NamedTuple):
    kernel: Array
    bias: Array


Layers = Sequence[Layer]


class Link(IntEnum):
    """From scores to predictions. The loss is half the squared error, or else the log loss."""

    IDENTITY = 0
    LOGISTIC = 1
    SOFTMAX = 2

    @classmethod
    def of(cls, classes: int) -> "Link":
        if not classes:
            return cls.IDENTITY
        return cls.SOFTMAX if classes > 2 else cls.LOGISTIC


def glorot(widths: Sequence[int], rng: np.random.Generator) -> Layers:
    """Keras's default start: kernels uniform within ±√(6 / (inputs + outputs)), biases zero."""
    return [
        Layer(
            (2 * rng.random((left, right), np.float32) - 1) * (6 / (left + right)) ** 0.5,
            np.zeros(right, np.float32),
        )
        for left, right in pairwise(widths)
    ]


def widths_of(layers: Layers) -> tuple[int, ...]:
    return (len(layers[0].kernel), *(len(layer.bias) for layer in layers))


def side_by_side(networks: Sequence[Layers]) -> Layers:
    """One network whose scores are the mean of theirs. No weight joins one's units to another's."""
    layers = []
    for depth, own in enumerate(zip(*networks, strict=True)):
        kernels, biases = zip(*own, strict=True)
        kernel = block_diag(*kernels) if depth else np.hstack(kernels)
        layers.append(Layer(kernel, np.concatenate(biases)))
    last = (np.mean(np.split(each, len(networks), axis=-1), axis=0) for each in layers.pop())
    return [*layers, Layer(*last)]


def forward(layers: Layers, inputs: Array, check_cancelled: CancelCheck) -> Array:
    """The last layer's linear output, in the precision of the inputs."""
    widths = widths_of(layers)
    scores = np.empty((len(inputs), widths[-1]), inputs.dtype)
    block = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(widths))
    for start in range(0, len(inputs), block):
        check_cancelled()
        values = inputs[start : start + block]
        for depth, (kernel, bias) in enumerate(layers):
            if depth:
                np.maximum(values, 0, out=values)
            values = values @ kernel
            values += bias
        scores[start : start + block] = values
    return scores


def log_probabilities(scores: Array) -> Array:
    """A single score is the log odds of the second class."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    logs: Array = log_softmax(scores, axis=1)
    return logs


def row_losses(link: Link, scores: Array, targets: Array) -> Array:
    if link is Link.IDENTITY:
        squares: Array = np.square(scores[:, 0] - targets) / 2
        return squares
    return -log_probabilities(scores)[np.arange(len(targets)), targets]
