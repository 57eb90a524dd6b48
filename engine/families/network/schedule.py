"""Which rows each training step takes, and how far it moves the weights."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from engine.arrays import Floats, Ints
from schemas.candidates import Network

# Adam's constants, as Keras has them.
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


@dataclass(frozen=True)
class Steps:
    """A line for each step. All have the same length, so a short batch ends in filler rows."""

    rows: Ints
    # One over the batch's size, or zero for filler.
    shares: Floats
    # Adam's step size with its bias correction.
    rates: Floats


class BatchSchedule:
    """Each epoch is a fresh permutation, cut into batches, however many are taken at a time."""

    def __init__(self, spec: Network, rows: int, rng: np.random.Generator) -> None:
        self._rate, self._rows, self._rng = spec.learning_rate, rows, rng
        self.batch = min(spec.batch_size, rows)
        self.per_epoch = ceil(rows / self.batch)
        self.total = self.per_epoch * spec.epochs
        self.done = 0
        # The batches that have been drawn and not yet taken. Filler is -1.
        self._waiting = np.empty((0, self.batch), np.intp)

    def take(self, count: int) -> Steps:
        if count > len(self._waiting):
            epochs = ceil((count - len(self._waiting)) / self.per_epoch)
            self._waiting = np.vstack([self._waiting, self._draw(epochs)])
        rows, self._waiting = self._waiting[:count], self._waiting[count:]
        updates = self.done + np.arange(1, count + 1)
        self.done += count
        real = rows >= 0
        shares = np.where(real, 1 / real.sum(axis=1, keepdims=True), 0)
        rates = self._rate * np.sqrt(1 - BETA_2**updates) / (1 - BETA_1**updates)
        # Filler repeats a row of its own batch.
        return Steps(np.where(real, rows, rows[:, :1]), shares, rates)

    def _draw(self, epochs: int) -> Ints:
        orders = np.full((epochs, self.per_epoch * self.batch), -1)
        in_order = np.tile(np.arange(self._rows), (epochs, 1))
        orders[:, : self._rows] = self._rng.permuted(in_order, axis=1)
        return orders.reshape(-1, self.batch)
