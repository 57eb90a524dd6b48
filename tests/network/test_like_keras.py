"""Each training path against Keras's `fit`, from the same weights and in the same batch order."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from engine.families.network import FAMILY, routes
from engine.families.network.descent import descending
from engine.families.network.examples import Examples
from engine.families.network.layers import Link, glorot
from engine.families.network.routes import Route
from schemas.candidates import Network

# 75 rows are three batches of 20 and one of 15.
ROWS, BATCH, EPOCHS, RATE, ORDER_SEED = 75, 20, 6, 0.01, 7
# Each link's outputs and λ.
TASKS = {Link.IDENTITY: (1, 2.0), Link.LOGISTIC: (1, 0.0), Link.SOFTMAX: (4, 0.5)}


def problem(link, weighted):
    rng = np.random.default_rng(link)
    inputs = rng.normal(size=(ROWS, 5)).astype(np.float32)
    signal = inputs[:, 0] * inputs[:, 1] + inputs[:, 2]
    cuts = {Link.LOGISTIC: [0], Link.SOFTMAX: [-1, 0, 1]}
    targets = np.digitize(signal, cuts[link]) if link in cuts else signal
    outputs, penalty = TASKS[link]
    spec = Network(learning_rate=RATE, epochs=EPOCHS, batch_size=BATCH, **{"lambda": penalty})
    start = glorot([5, 11, 7, outputs], rng)
    weights = rng.exponential(3, ROWS) if weighted else np.ones(ROWS)
    return spec, start, Examples(inputs, targets, weights, link)


@cache
def keras_weights(link, weighted):
    import keras

    spec, start, examples = problem(link, weighted)
    penalty = keras.regularizers.L2(spec.lambda_ / (2 * examples.row_weights.sum()))
    dense = [
        keras.layers.Dense(len(bias), activation, kernel_regularizer=penalty)
        for (_, bias), activation in zip(start, ["relu", "relu", None], strict=True)
    ]
    model = keras.Sequential([keras.Input([5]), *dense])
    model.set_weights([array for layer in start for array in layer])
    losses = {
        Link.IDENTITY: lambda y, scores: keras.losses.mean_squared_error(y, scores) / 2,
        Link.LOGISTIC: keras.losses.BinaryCrossentropy(from_logits=True),
        Link.SOFTMAX: keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    }
    model.compile(keras.optimizers.Adam(RATE), losses[link], jit_compile=False)
    rng = np.random.default_rng(ORDER_SEED)
    # Keras divides a batch's weighted losses by its size, so its weights must average 1.
    weights = examples.row_weights / examples.row_weights.mean()
    for _ in range(EPOCHS):
        order = rng.permutation(ROWS)
        x, y = examples.inputs[order], examples.targets[order, None]
        model.fit(x, y, sample_weight=weights[order], batch_size=BATCH, shuffle=False, verbose=0)
    return model.get_weights()


def route(path, link):
    return {
        "plain": Route("graph", (5, 11, 7, TASKS[link][0]), BATCH),
        "oneDNN": Route("onednn", (32, 64, 64, 16), 128),
        "padded": routes.COMPILED_AHEAD[0],
        "spare layers": routes.COMPILED_AHEAD[1],
        "compiled on demand": Route("xla", (16, 64, 32, 16), 64),
    }[path]


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("link", Link, ids=lambda link: link.name)
@pytest.mark.parametrize(
    "path", ["plain", "oneDNN", "padded", "spare layers", "compiled on demand"]
)
def test_training_ends_at_the_weights_that_keras_reaches(path, link, weighted):
    spec, start, examples = problem(link, weighted)
    programs, order = FAMILY.fitter().programs, np.random.default_rng(ORDER_SEED)
    with descending(
        programs, spec, start, examples, route(path, link), order, lambda: None
    ) as descent:
        # Calls that end inside an epoch, and calls that span several.
        for steps in (3, 3, 1, descent.schedule.total):
            descent.advance(steps)
        trained = [array for layer in descent.layers() for array in layer]
    assert np.abs(trained[0] - start[0].kernel).max() > 0.1
    for ours, theirs in zip(trained, keras_weights(link, weighted), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.parametrize("path", ["plain", "oneDNN"])
def test_input_scales_learn_as_a_gradient_tape_and_keras_adam_have_them(path):
    import keras
    import tensorflow as tf

    spec, start, examples = problem(Link.IDENTITY, weighted=True)
    spec = spec.replace(input_scales=True, batch_size=ROWS)
    scales = keras.Variable(np.ones(5, np.float32))
    weights = [keras.Variable(array) for layer in start for array in layer]
    for_weights, for_scales = keras.optimizers.Adam(RATE), keras.optimizers.Adam(6 * RATE)
    for _ in range(EPOCHS):
        with tf.GradientTape() as tape:
            values = scales * examples.inputs
            for kernel, bias in zip(weights[:4:2], weights[1:4:2], strict=True):
                values = tf.nn.relu(values @ kernel + bias)
            misses = (values @ weights[4] + weights[5])[:, 0] - examples.targets
            squares = sum(tf.reduce_sum(each**2) for each in [*weights[::2], scales])
            cost = tf.reduce_sum(misses**2 * examples.row_weights) + spec.lambda_ * squares
            cost /= 2 * examples.row_weights.sum()
        *gradients, on_scales = tape.gradient(cost, [*weights, scales])
        for_weights.apply(gradients, weights)
        for_scales.apply([on_scales], [scales])
    expected = [scales.numpy()[:, None] * weights[0].numpy(), *(w.numpy() for w in weights[1:])]

    taken = replace(route(path, Link.IDENTITY), rows=128)
    programs, order = FAMILY.fitter().programs, np.random.default_rng(ORDER_SEED)
    with descending(programs, spec, start, examples, taken, order, lambda: None) as descent:
        descent.advance(EPOCHS)
        trained = [array for layer in descent.layers() for array in layer]
    assert np.abs(scales.numpy() - 1).max() > 0.1
    for ours, theirs in zip(trained, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_kernels_start_uniform_within_glorots_limit():
    ((kernel, bias),) = glorot([400, 200], np.random.default_rng(0))
    assert kernel.dtype == np.float32
    assert np.quantile(kernel, [0, 0.25, 0.5, 1]) == pytest.approx([-0.1, -0.05, 0, 0.1], abs=1e-3)
    assert not bias.any()
