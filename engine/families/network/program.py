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
from engine.families.network.routes import Backend, Route
from engine.families.network.runtime import tf
from engine.families.network.schedule import BETA_1, BETA_2, EPSILON

Tensor = Any
ops = tf.raw_ops

_GRAPHS_KEPT = 32
# The inputs' scales learn this much faster than the weights, as in RealMLP (Holzmüller, 2024).
_SCALES_RATE = 6.0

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
    # λ over the rows' total weight: the penalty's gradient for each unit of a kernel.
    decay: Tensor
    # An XLA program serves every link and depth, so it is told the link and which layers learn.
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

    def __init__(self, backend: Backend, depth: int, link: Link | None, scaled: bool) -> None:
        """With no `link`, each call names its own. If `scaled`, each input learns a scale."""
        self._lock = Lock()
        self._backend, self._link, self._scaled = backend, link, scaled
        # Each list alternates kernels and biases, and ends with any scales.
        shapes = [[None, None], [None]] * depth
        self._empty = [np.zeros([0] * len(shape), np.float32) for shape in shapes]
        held = [*self._empty, self._empty[0]] if scaled else self._empty
        self._weights, self._means, self._squares = (
            [tf.Variable(empty, shape=[None] * empty.ndim) for empty in held] for _ in range(3)
        )
        self._start = _traced(self._assign, [tf.TensorSpec(shape) for shape in shapes], "graph")
        self._read = _traced(lambda: self._folded(_values(self._weights)), [], "graph")
        self._train = _traced(self._loop, _FEED, backend)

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
        if self._scaled:
            weights = (*weights, ops.OnesLike(x=weights[0][:, :1]))
        _write(self._weights, weights)
        for moments in (self._means, self._squares):
            _write(moments, [ops.ZerosLike(x=weight) for weight in weights])
        return []

    def _folded(self, weights: list[Tensor]) -> list[Tensor]:
        """A plain network's kernels and biases: an input's scale multiplies its first weights."""
        if not self._scaled:
            return weights
        first, *others, scales = weights
        return [first * scales, *others]

    def _loop(self, *tensors: Tensor) -> list[Tensor]:
        feed = Feed(*tensors)

        def step(index: Tensor) -> list[Tensor]:
            inputs, targets, shares, rate = (
                ops.Gather(params=each, indices=index) for each in feed[:4]
            )
            weights = _values(self._weights)
            folded = self._folded(weights)
            *activations, scores = _forward(folded, inputs)
            # For each link with its own loss, this is the gradient at the scores.
            residuals = (self._predict(scores, feed) - targets) * shares
            gradients = _backward(folded, activations, residuals)
            if self._scaled:
                gradients.append(tf.reduce_sum(gradients[0] * weights[0], axis=1, keepdims=True))
                gradients[0] *= weights[-1]
            self._update(weights, gradients, rate, feed)
            return [index + 1]

        tf.while_loop(lambda index: index < feed.steps, step, [0], parallel_iterations=1)
        return []

    def _predict(self, scores: Tensor, feed: Feed) -> Tensor:
        if self._link is not None:
            return _LINKS[self._link](scores)
        return tf.switch_case(feed.link, [lambda link=link: _LINKS[link](scores) for link in Link])

    def _update(
        self, weights: Sequence[Tensor], gradients: list[Tensor], rate: Tensor, feed: Feed
    ) -> None:
        zero, beta1, beta2, epsilon = map(tf.constant, (0.0, BETA_1, BETA_2, EPSILON))
        # The penalty falls on kernels and scales, and not on biases.
        for index in range(0, len(weights), 2):
            gradients[index] += feed.decay * weights[index]
        rates = [rate] * len(weights)
        if self._backend == "xla":
            rates = [rate * feed.learning[index // 2] for index in range(len(weights))]
        if self._scaled:
            rates[-1] = rate * _SCALES_RATE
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
                    lr=rates[index],
                    beta1=beta1,
                    beta2=beta2,
                    epsilon=epsilon,
                    grad=gradient,
                )


class Programs:
    """The programs that a process has made, kept from one job to the next."""

    def __init__(self) -> None:
        # XLA keeps what it has compiled for good, so dropping its program would free nothing.
        self._compiled = cache(Program)
        self._graphs = lru_cache(_GRAPHS_KEPT)(Program)

    def get(self, route: Route, link: Link, scaled: bool) -> Program:
        if route.backend == "xla":
            return self._compiled(route.backend, route.depth, None, scaled)
        return self._graphs(route.backend, route.depth, link, scaled)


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
    function: Callable[..., list[Tensor]], signature: Sequence[Any], backend: Backend
) -> Callable[..., list[Array]]:
    """The function as a graph, from arrays to arrays."""
    # The full executor costs more for each operation, but only it multiplies with oneDNN.
    executor = "" if backend == "onednn" else "SINGLE_THREADED_EXECUTOR"
    with tf.experimental.function_executor_type(executor):
        traced = tf.function(function, signature, autograph=False, jit_compile=backend == "xla")
        graph = traced.get_concrete_function()

    def run(*arrays: Array) -> list[Array]:
        with tf.experimental.function_executor_type(executor):
            return [tensor.numpy() for tensor in graph(*map(tf.constant, arrays))]

    return run
