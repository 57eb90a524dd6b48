"""What `auto` tries first, and what it tries next to a candidate that has earned its place.

A proposal is a list of specs that share one fit: a boosting run at several lengths, or a
polynomial at several lambdas. Each is sized to a number of seconds by its family's estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from engine.data.columns import fit_columns, matrix_widths
from engine.data.training_data import TrainingData
from engine.families import family
from schemas.candidates import Boosting, Forest, Network, Polynomial, Single

Proposal = Sequence[Single]
Value = TypeVar("Value")

MAX_TERMS = 1_500
MAX_RAMPS = 400
LAMBDAS = (0.1, 3.0, 30.0, 300.0, 3_000.0)
STAGES = (0.12, 0.22, 0.38, 0.62, 1.0)
SLOWEST_RATE, FASTEST_RATE = 0.02, 0.3
FEWEST_STEPS = 300


@dataclass(frozen=True)
class Sizer:
    data: TrainingData
    # For one fit on `data.final`.
    seconds: float

    @property
    def rows(self) -> int:
        return len(self.data.final.train)

    def cost(self, spec: Single) -> float:
        return family(spec.family).seconds(spec, self.data.using(spec), self.rows)

    def affordable(self, spec: Single, length: str, most: float) -> int:
        """How many iterations, trees or epochs fit in the time."""
        one, more = (self.cost(spec.replace(**{length: count})) for count in (1, 101))
        return int(min(most, 1 + (self.seconds - one) * 100 / max(more - one, 1e-9)))

    def widths(self, spec: Single) -> tuple[int, int]:
        table = self.data.using(spec).table
        return matrix_widths(fit_columns(table, self.data.folds[0].train_sample))

    def polynomial(self, spec: Polynomial) -> Proposal:
        terms = spec.terms(*self.widths(spec))
        if terms > min(MAX_TERMS, self.rows) or self.cost(spec) > self.seconds:
            return []
        return [spec.replace(lambda_=each) for each in LAMBDAS]

    def boosting(self, spec: Boosting, path: float) -> list[Boosting]:
        """`path` is rate × iterations: how far to go. More time buys smaller steps."""
        iterations = self.affordable(spec, "iterations", max(20, path / SLOWEST_RATE))
        if iterations < 8:
            return []
        rate = float(f"{min(FASTEST_RATE, path / iterations):.2g}")
        counts = sorted({max(1, round(share * iterations)) for share in STAGES})
        return [spec.replace(learning_rate=rate, iterations=count) for count in counts]

    def forest(self, spec: Forest, most: int) -> Proposal:
        trees = self.affordable(spec, "trees", most)
        return [spec.replace(trees=trees)] if trees >= 20 else []

    def network(self, spec: Network, most: int) -> Proposal:
        batch = int(np.clip(2 ** round(np.log2(self.rows / 64)), 32, 256))
        numeric, _ = self.widths(spec)
        knots = min(spec.knots, MAX_RAMPS // max(1, numeric), self.rows // 40)
        spec = spec.replace(batch_size=batch, early_stopping=True, knots=knots)
        epochs = self.affordable(spec, "epochs", most)
        return [spec.replace(epochs=epochs)] if epochs * self.rows >= FEWEST_STEPS * batch else []


def first_answers(sizer: Sizer, features: list[str] | None) -> Iterator[Proposal]:
    """Cheap enough that there is always an answer."""
    line = Polynomial(features=features)
    yield sizer.polynomial(line) or [line.replace(lambda_=LAMBDAS[1])]
    yield sizer.boosting(_boosting(12, 10, 0, features), path=10)


def probes(sizer: Sizer, features: list[str] | None) -> Iterator[Proposal]:
    """One of each kind of model, to learn which kinds suit the table."""
    deep = int(np.clip(sizer.rows / 200, 12, 64))
    yield sizer.boosting(_boosting(deep, 5, 0, features), path=22)
    yield sizer.boosting(_boosting(deep, 3, 4, features), path=30)
    yield sizer.boosting(_boosting(4, 5, 30, features), path=40)
    network = Network(hidden=[128, 64], learning_rate=0.005, features=features)
    yield sizer.network(network.replace(knots=24, lambda_=1.0), 150)
    yield sizer.network(network, 150)
    share = 0.5 if sizer.data.classes else 0.7
    yield sizer.forest(Forest(extra_random=True, max_features=share, features=features), 150)
    yield sizer.polynomial(Polynomial(knots=6, features=features))
    yield sizer.polynomial(Polynomial(degree=2, knots=3, features=features))


def _boosting(leaves: int, leaf_rows: int, thresholds: int, features: list[str] | None) -> Boosting:
    spec = Boosting(max_leaves=leaves, min_leaf_rows=leaf_rows, random_thresholds=thresholds)
    return spec.replace(lambda_=2.0, tree_features=0.7, features=features)


def neighbour(spec: Single, cut_short: bool, sizer: Sizer, random: np.random.Generator) -> Proposal:
    """A variation. `cut_short` says that the spec was the longest of its run, and still gaining."""

    def pick(*values: Value) -> Value:
        return values[random.integers(len(values))]

    if isinstance(spec, Boosting):
        path = spec.learning_rate * spec.iterations * (3 if cut_short else 1.8)
        thresholds = spec.random_thresholds
        varied = spec.replace(
            max_leaves=int(np.clip(round(spec.max_leaves * pick(0.6, 1, 1, 1.5)), 2, 512)),
            min_leaf_rows=pick(2, 3, 5, 10),
            lambda_=pick(0.5, 1.0, 3.0, 8.0),
            tree_features=pick(0.5, 0.65, 0.8),
            random_thresholds=min(100, max(1, round(thresholds * pick(0.5, 1, 2))))
            if thresholds
            else pick(0, 0, 60),
        )
        proposal = sizer.boosting(varied, path)
        # A much coarser run than the one that it varies would add nothing.
        coarse = proposal and proposal[0].learning_rate > max(0.12, 1.5 * spec.learning_rate)
        return [] if coarse and not cut_short else proposal
    if isinstance(spec, Network):
        network = spec.replace(
            hidden=pick([128, 64], [128, 128], [256, 128]),
            learning_rate=pick(0.003, 0.005),
            knots=spec.knots and pick(8, 16, 32, 64),
            lambda_=spec.lambda_ * pick(0.3, 1, 3) if spec.lambda_ else pick(0.0, 0.1, 1.0),
        )
        return sizer.network(network.replace(lambda_=float(f"{network.lambda_:.1g}")), 300)
    if isinstance(spec, Forest):
        share, leaf_rows = pick(0.3, 0.5, 0.8), pick(1, 2, 5)
        forest = spec.replace(max_features=share, min_leaf_rows=leaf_rows)
        return sizer.forest(forest.replace(extra_random=pick(True, True, False)), 300)
    degree = max(1, spec.degree + pick(0, 0, 1))
    return sizer.polynomial(spec.replace(degree=degree, knots=pick(0, 2, 4, 10, 16)))
