"""Which rows each training step takes, and how far it moves the weights."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Ints
from schemas.candidates import Network

# Adam's constants, as Keras has them.
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


@dataclass(frozen=True)
class Steps:
    """A line for each step. All have the same length, so a short batch ends in filler rows."""

    rows: Ints
    # One over the batch's size, or zero for filler.
    shares: Array
    # Adam's step size with its bias correction. Zero where the batch goes on in the next step.
    rates: Array


class Schedule:
    """Each epoch is a fresh permutation, cut into batches, and those into steps of `width` rows.

    The batches are the same whatever the width, and however many steps are taken at a time.
    """

    def __init__(self, spec: Network, rows: int, width: int, rng: np.random.Generator) -> None:
        batch = min(spec.batch_size, rows)
        starts = np.add.outer(np.arange(0, rows, batch), np.arange(0, batch, width)).ravel()
        self._starts = starts[starts < rows]
        self._ends = np.append(self._starts[1:], rows)
        self._batches = self._starts // batch
        self._shares = (1 / np.minimum(batch, rows - self._batches * batch)).astype(np.float32)
        self._closes = np.diff(self._batches, append=-1) != 0
        self._offsets = np.arange(width)
        self._rate, self._rows, self._rng = spec.learning_rate, rows, rng
        self._orders = np.empty((0, rows), np.intp)
        self._epochs_drawn = 0
        self.per_epoch = len(self._starts)
        self.total = self.per_epoch * spec.epochs
        self.done = 0

    def take(self, count: int) -> Steps:
        epochs, steps = np.divmod(np.arange(self.done, self.done + count), self.per_epoch)
        self.done += count
        orders = self._orders_of(int(epochs[0]), int(epochs[-1]) + 1)
        positions = self._starts[steps, None] + self._offsets
        real = positions < self._ends[steps, None]
        positions = positions * real + (epochs - epochs[0])[:, None] * self._rows
        updates = epochs * (self._batches[-1] + 1) + self._batches[steps] + 1
        rates = self._rate * np.sqrt(1 - BETA_2**updates) / (1 - BETA_1**updates)
        return Steps(
            orders.take(positions), real * self._shares[steps, None], rates * self._closes[steps]
        )

    def _orders_of(self, first: int, end: int) -> Ints:
        self._orders = self._orders[len(self._orders) - (self._epochs_drawn - first) :]
        if end > self._epochs_drawn:
            fresh = np.tile(np.arange(self._rows), (end - self._epochs_drawn, 1))
            self._orders = np.vstack([self._orders, self._rng.permuted(fresh, axis=1, out=fresh)])
            self._epochs_drawn = end
        return self._orders
