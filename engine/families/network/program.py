"""The training loop as one TensorFlow graph: many steps of backpropagation and Adam in a call.

The gradients are written out in raw operations. That takes fewer of them than a gradient tape
does, and traces in milliseconds.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Array
from engine.families.network.layers import Layer, Layers, Link
from engine.families.network.routes import Bucket, Plain
from engine.families.network.runtime import tf
from engine.families.network.schedule import BETA_1, BETA_2, EPSILON

Tensor = Any
ops = tf.raw_ops

_LINKS: dict[Link, Callable[[Tensor], Tensor]] = {
    Link.IDENTITY: lambda scores: scores,
    Link.LOGISTIC: lambda scores: ops.Sigmoid(x=scores),
    Link.SOFTMAX: lambda scores: ops.Softmax(logits=scores),
}


class Feed(NamedTuple):
    """What one call trains on. The first four have a line for each step."""

    inputs: Tensor
    targets: Tensor
    shares: Tensor
    rates: Tensor
    steps: Tensor
    # λ/m, the gradient of the penalty for each unit of weight.
    decay: Tensor
    # A bucket serves every link and depth, so it is told the link and which layers learn.
    link: Tensor
    learning: Tensor


_FEED = [
    *[tf.TensorSpec([None] * rank, tf.float32) for rank in (3, 3, 3, 1)],
    tf.TensorSpec([], tf.int32),
    tf.TensorSpec([], tf.float32),
    tf.TensorSpec([], tf.int32),
    tf.TensorSpec([None], tf.float32),
]


class Program:
    """Holds one network at a time, with its Adam moments."""

    def __init__(self, kind: Plain | Bucket) -> None:
        self._lock = Lock()
        self._plain = kind if isinstance(kind, Plain) else None
        in_pieces = self._plain is not None and self._plain.in_pieces
        shapes = [[None, None], [None]] * kind.depth
        self._empty = [np.zeros([0] * len(shape), np.float32) for shape in shapes]
        # Each list alternates kernels and biases. The sums are for batches that come in pieces.
        self._weights, self._means, self._squares, self._sums = (
            [
                tf.Variable(empty, shape=shape)
                for empty, shape in zip(self._empty, shapes, strict=True)
            ]
            if needed
            else []
            for needed in (True, True, True, in_pieces)
        )
        self._start = _traced(self._assign, [tf.TensorSpec(shape) for shape in shapes])
        self._read = _traced(lambda: _values(self._weights), [])
        large = self._plain is not None and self._plain.large
        self._train = _traced(self._loop, _FEED, compiled=self._plain is None, large=large)

    @contextmanager
    def holding(self, layers: Layers) -> Iterator[None]:
        """Start from these weights. A worker warms up in a thread of its own, hence the lock."""
        with self._lock:
            self._start(*[array for layer in layers for array in layer])
            try:
                yield
            finally:
                self._start(*self._empty)

    def train(self, feed: Feed) -> None:
        self._train(*feed)

    def layers(self) -> Layers:
        arrays = self._read()
        return list(map(Layer, arrays[::2], arrays[1::2]))

    def _assign(self, *weights: Tensor) -> list[Tensor]:
        _write(self._weights, weights)
        for state in (self._means, self._squares, self._sums):
            _write(state, [ops.ZerosLike(x=weight) for weight in weights[: len(state)]])
        return []

    def _loop(self, *tensors: Tensor) -> list[Tensor]:
        feed = Feed(*tensors)

        def step(index: Tensor) -> list[Tensor]:
            inputs, targets, shares, rate = (
                ops.Gather(params=each, indices=index) for each in feed[:4]
            )
            weights = _values(self._weights)
            *activations, scores = _forward(weights, inputs)
            # For each link with its own loss, this is the gradient at the scores.
            residuals = (self._predict(scores, feed) - targets) * shares
            gradients = _backward(weights, activations, residuals)
            self._update(weights, gradients, rate, feed)
            return [index + 1]

        tf.while_loop(lambda index: index < feed.steps, step, [0], parallel_iterations=1)
        return []

    def _predict(self, scores: Tensor, feed: Feed) -> Tensor:
        if self._plain:
            return _LINKS[self._plain.link](scores)
        return tf.switch_case(feed.link, [lambda link=link: _LINKS[link](scores) for link in Link])

    def _update(
        self, weights: Sequence[Tensor], gradients: list[Tensor], rate: Tensor, feed: Feed
    ) -> None:
        zero, beta1, beta2, epsilon = map(tf.constant, (0.0, BETA_1, BETA_2, EPSILON))
        if self._sums:
            # Until a batch's last piece, the gradients are kept and Adam stands still: its rate is
            # zero and its betas are one. A `tf.cond` here would deadlock on a single thread.
            unfinished = tf.cast(tf.equal(rate, 0), tf.float32)
            gradients = [old + new for old, new in zip(_values(self._sums), gradients, strict=True)]
            _write(self._sums, [unfinished * each for each in gradients])
            beta1, beta2 = tf.maximum(beta1, unfinished), tf.maximum(beta2, unfinished)
        if self._plain is None or self._plain.penalised:
            for kernel in range(0, len(weights), 2):
                gradients[kernel] += feed.decay * weights[kernel]
        # Once nothing else needs the old weights, they are updated in place and not copied.
        with tf.control_dependencies(gradients):
            for index, gradient in enumerate(gradients):
                ops.ResourceApplyAdam(
                    var=self._weights[index].handle,
                    m=self._means[index].handle,
                    v=self._squares[index].handle,
                    # The rate already holds the bias correction.
                    beta1_power=zero,
                    beta2_power=zero,
                    lr=rate if self._plain else rate * feed.learning[index // 2],
                    beta1=beta1,
                    beta2=beta2,
                    epsilon=epsilon,
                    grad=gradient,
                )


def _values(variables: Sequence[Tensor]) -> list[Tensor]:
    return [ops.ReadVariableOp(resource=each.handle, dtype=tf.float32) for each in variables]


def _write(variables: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        ops.AssignVariableOp(resource=variable.handle, value=value)


def _forward(weights: Sequence[Tensor], inputs: Tensor) -> list[Tensor]:
    """Each layer's input, then the scores."""
    values = [inputs]
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        linear = ops.BiasAdd(value=ops.MatMul(a=values[-1], b=kernel), bias=bias)
        values.append(linear if bias is weights[-1] else ops.Relu(features=linear))
    return values


def _backward(
    weights: Sequence[Tensor], activations: Sequence[Tensor], slope: Tensor
) -> list[Tensor]:
    gradients: list[Tensor] = []
    for depth, inputs in reversed(list(enumerate(activations))):
        gradients[:0] = [
            ops.MatMul(a=inputs, b=slope, transpose_a=True),
            ops.BiasAddGrad(out_backprop=slope),
        ]
        if depth:
            slope = ops.MatMul(a=slope, b=weights[2 * depth], transpose_b=True)
            slope = ops.ReluGrad(gradients=slope, features=inputs)
    return gradients


def _traced(
    function: Callable[..., list[Tensor]],
    signature: Sequence[Any],
    compiled: bool = False,
    large: bool = False,
) -> Callable[..., list[Array]]:
    """The function as a graph, from arrays to arrays."""
    executor = "" if large else "SINGLE_THREADED_EXECUTOR"
    with tf.experimental.function_executor_type(executor):
        traced = tf.function(function, signature, autograph=False, jit_compile=compiled)
        graph = traced.get_concrete_function()

    def run(*arrays: Array) -> list[Array]:
        with tf.experimental.function_executor_type(executor):
            return [tensor.numpy() for tensor in graph(*map(tf.constant, arrays))]

    return run


# XLA keeps what it has compiled for good, so dropping a bucket's program would free nothing.
_compiled = cache(Program)
_plain = lru_cache(maxsize=32)(Program)


def program_for(kind: Plain | Bucket) -> Program:
    return _plain(kind) if isinstance(kind, Plain) else _compiled(kind)
