"""The boosting runs that `auto` tries. `python -m benchmarks.portfolio` ranks such settings.

A run's distance is its rate times its iterations: how far it goes. More time buys smaller steps.
"""

from collections.abc import Iterator

import numpy as np

from engine.search.auto.sizer import Sizer, pick
from schemas.candidates import Boosting

# The shares of a run's length that are scored, and the range of learning rates.
STAGES = (0.12, 0.22, 0.38, 0.62, 1.0)
SLOWEST_RATE, FASTEST_RATE = 0.02, 0.3
FEWEST_ITERATIONS = 8
PLAIN = Boosting()
PLAIN_DISTANCE = PLAIN.learning_rate * PLAIN.iterations
# A probe goes this many times as far as the plain run went on gaining: smaller trees need more.
FURTHER = 3.5


def first_answer(sizer: Sizer) -> list[Boosting]:
    """The family's defaults, in fewer and larger steps if those would take too long."""
    plain = PLAIN.replace(features=sizer.features)
    return _sized(plain, sizer, PLAIN_DISTANCE, slowest=PLAIN.learning_rate)


def probes(sizer: Sizer) -> Iterator[list[Boosting]]:
    first = sizer.first_answers.get(PLAIN.family)
    distance = FURTHER * (_distance(first) if isinstance(first, Boosting) else PLAIN_DISTANCE)
    deep = int(np.clip(sizer.rows / 300, 12, 64))
    usual = PLAIN.replace(
        features=sizer.features, max_leaves=deep, min_leaf_rows=5, lambda_=2.0, tree_features=0.7
    )
    yield _sized(usual, sizer, distance)
    narrow = usual.replace(max_leaves=max(8, deep // 2), min_leaf_rows=10, lambda_=5.0)
    yield _crossed(narrow, sizer, 0.8 * distance)
    yield _sized(usual.replace(min_leaf_rows=3, random_thresholds=4), sizer, 1.2 * distance)
    if paired := sizer.paired(usual, 8):
        share = 0.3 if paired.paired_columns <= 4 else 0.15
        yield _sized(paired.replace(tree_features=share), sizer, distance)
    yield _sized(usual.replace(max_leaves=4, random_thresholds=30), sizer, 1.6 * distance)
    smooth = usual.replace(max_leaves=8, min_leaf_rows=2, lambda_=0.5, random_thresholds=12)
    yield _sized(smooth.replace(tree_features=0.5), sizer, 1.2 * distance)


def _crossed(spec: Boosting, sizer: Sizer, distance: float) -> list[Boosting]:
    """With as many crossed columns as leave time for a fair number of iterations."""
    # Few rows cannot tell many combinations apart.
    most = 9 if sizer.rows >= 10_000 else 5
    while crossed := sizer.crossed(spec, most):
        share = 0.3 if crossed.crossed_columns <= 6 else 0.15
        proposal = _sized(crossed.replace(tree_features=share), sizer, distance)
        if proposal and proposal[-1].learning_rate < FASTEST_RATE:
            return proposal
        most = crossed.crossed_columns - 1
    return []


def neighbour(
    spec: Boosting, cut_short: bool, sizer: Sizer, random: np.random.Generator
) -> list[Boosting]:
    varied = spec.replace(
        max_leaves=int(np.clip(round(spec.max_leaves * pick(random, 0.6, 1, 1, 1.5)), 2, 512)),
        min_leaf_rows=pick(random, 2, 3, 5, 10),
        lambda_=pick(random, 0.5, 1.0, 3.0, 8.0),
    )
    if spec.crossed_columns or spec.paired_columns:
        varied = varied.replace(tree_features=pick(random, 0.06, 0.1, 0.15, 0.25))
    elif spec.random_thresholds:
        thresholds = min(100, max(1, round(spec.random_thresholds * pick(random, 0.5, 1, 2))))
        varied = varied.replace(random_thresholds=thresholds)
        varied = varied.replace(tree_features=pick(random, 0.5, 0.65, 0.8))
    else:
        varied = varied.replace(random_thresholds=pick(random, 0, 0, 60))
        varied = varied.replace(tree_features=pick(random, 0.35, 0.5, 0.65, 0.8))
    proposal = _sized(varied, sizer, _distance(spec) * (3 if cut_short else 1.8))
    if not proposal:
        return []
    # A much coarser run than the one that it varies adds nothing, unless it must go further.
    coarse = proposal[0].learning_rate > max(0.12, 1.5 * spec.learning_rate)
    further = cut_short and _distance(proposal[-1]) > 1.5 * _distance(spec)
    return [] if coarse and not further else proposal


def _distance(spec: Boosting) -> float:
    return spec.learning_rate * spec.iterations


def _sized(
    spec: Boosting, sizer: Sizer, distance: float, slowest: float = SLOWEST_RATE
) -> list[Boosting]:
    iterations = sizer.affordable(spec, "iterations", max(20, round(distance / slowest)))
    if iterations < FEWEST_ITERATIONS:
        return []
    rate = float(f"{min(FASTEST_RATE, distance / iterations):.2g}")
    counts = sorted({max(1, round(share * iterations)) for share in STAGES})
    return [spec.replace(learning_rate=rate, iterations=count) for count in counts]
