"""Problems whose truth is known, because any number of fresh rows can be drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

NOISES = {
    "low": lambda random, x: 0.15 * random.normal(size=len(x)),
    "high": lambda random, x: random.normal(size=len(x)),
    # An exponential: skewness 2, kurtosis 9.
    "skewed": lambda random, x: 0.5 * (random.exponential(size=len(x)) - 1),
}
# How sharply the classes' scores decide, and what is added to the first class's.
BALANCES = {"clear": (4.0, 0.0), "noisy": (1.5, 0.0), "unbalanced": (2.5, 3.5)}


@dataclass(frozen=True)
class Kind:
    name: str
    columns: int
    # A value of about unit variance for each row, or a score for each class but the first.
    signal: Callable
    classes: int = 0
    features: str = "uniform"
    # Never looked at while the methods were tuned.
    held_aside: bool = False


KINDS = [
    Kind("linear", 5, lambda x: x @ [0.7, -0.5, 0.4, 0.3, 0.1], features="normal"),
    Kind("linear, 17 irrelevant", 20, lambda x: x[:, :3] @ [0.7, -0.6, 0.4], features="normal"),
    Kind("wave", 1, lambda x: 1.4 * np.sin(2 * x[:, 0])),
    Kind("product", 4, lambda x: 0.8 * x[:, 0] * x[:, 1] + 0.6 * x[:, 2]),
    Kind("ripple, 3 irrelevant", 6, lambda x: np.sin(x[:, 0] * x[:, 1]) + x[:, 2] ** 2 * 0.8),
    Kind("plane", 6, lambda x: x[:, :3] @ [0.7, -0.6, 0.4], classes=2, features="normal"),
    Kind("ring", 2, lambda x: (np.square(x).sum(axis=1) - 2) * 0.8, classes=2),
    Kind("three classes", 4, lambda x: np.array([x[:, 0], x[:, 1] * x[:, 2]]).T, classes=3),
    Kind(
        "correlated cubic",
        4,
        lambda x: 0.2 * x[:, 0] ** 3 + 0.5 * x[:, 1] - 0.3 * x[:, 2] ** 2,
        features="correlated",
        held_aside=True,
    ),
    Kind(
        "step and bend, 5 irrelevant",
        8,
        lambda x: 1.2 * (x[:, 0] > 0.3) + np.abs(x[:, 1]) + 0.5 * x[:, 2],
        held_aside=True,
    ),
    Kind("growth", 3, lambda x: np.exp(0.5 * (x[:, 0] + x[:, 1])), held_aside=True),
    Kind(
        "checkers, 3 irrelevant",
        5,
        lambda x: x[:, 0] * x[:, 1] + 0.3 * x[:, 0],
        classes=2,
        held_aside=True,
    ),
]


@dataclass(frozen=True)
class Problem:
    kind: Kind
    variant: str

    @property
    def name(self):
        return f"{self.kind.name} ({self.variant})"

    def draw(self, rows, random):
        """The features and the target."""
        kind, shape = self.kind, (rows, self.kind.columns)
        if kind.features == "normal":
            x = random.normal(size=shape)
        else:
            x = random.uniform(-(3**0.5), 3**0.5, shape)
        if kind.features == "correlated":
            x = 0.7 * x + 0.7 * random.uniform(-(3**0.5), 3**0.5, (rows, 1))
        if not kind.classes:
            return x, kind.signal(x) + NOISES[self.variant](random, x)
        sharpness, head_start = BALANCES[self.variant]
        scores = np.column_stack([np.full(rows, head_start), sharpness * kind.signal(x)])
        return x, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


PROBLEMS = [
    Problem(kind, variant) for kind in KINDS for variant in (BALANCES if kind.classes else NOISES)
]
