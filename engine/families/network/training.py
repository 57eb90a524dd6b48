"""Fitting one network on one fold."""

from itertools import product

import numpy as np

from engine.arrays import Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.families.network.descent import descending
from engine.families.network.examples import Coding, Examples
from engine.families.network.inputs import Inputs
from engine.families.network.layers import Link, glorot
from engine.families.network.model import NetworkModel
from engine.families.network.planning import route_for
from engine.families.network.program import program_for
from engine.families.network.routes import COMPILED_AHEAD, Plain, compiled_route
from engine.families.network.stopping import run_to_end, stop_early
from schemas.candidates import Network

_ASIDE_SHARE = 0.1
_MOST_ASIDE_ROWS = 10_000


def train(
    spec: Network, fold: Fold, data: TrainingData, inputs: Inputs, check_cancelled: CancelCheck
) -> NetworkModel:
    seed = data.seed_for(spec, fold)
    rng = np.random.default_rng(seed)
    coding = Coding.fit(data.y[fold.train], data.classes)
    parts = _set_aside(fold, data, seed) if spec.early_stopping else (fold.train, NO_ROWS)
    taught, aside = (
        Examples(
            inputs.for_training(data.table, rows, check_cancelled),
            coding.encode(data.y[rows]),
            coding.link,
        )
        for rows in parts
    )
    widths = [inputs.ramps.inputs, *spec.hidden, coding.outputs]
    start = glorot(widths, rng)
    # Nothing can be learnt about a constant input. With zero weights and zero values it gets no
    # gradient, and so has no effect on rows where it differs.
    constant = np.ptp(taught.inputs, axis=0) == 0
    taught.inputs[:, constant] = start[0].kernel[constant] = 0
    route = route_for(spec, widths, coding.link, data, len(fold.train))
    with descending(spec, start, taught, route, rng, check_cancelled) as descent:
        layers = (
            stop_early(descent, start, aside) if len(aside.targets) else run_to_end(descent, start)
        )
    return NetworkModel(inputs, layers, coding, data.classes)


def _set_aside(fold: Fold, data: TrainingData, seed: int) -> tuple[Ints, Ints]:
    share = min(_ASIDE_SHARE, _MOST_ASIDE_ROWS / len(fold.train))
    rest, aside = data.set_aside(fold.train, share, seed)
    if not data.classes:
        return rest, aside
    # A class that only the rows set aside have could never be learnt, so it goes back.
    unseen = ~np.isin(data.y[aside], data.y[rest])
    return np.union1d(rest, aside[unseen]), aside[~unseen]


def prepare_programs() -> None:
    """Compile the smallest buckets, and trace the graphs for two hidden layers."""
    rng = np.random.default_rng(0)
    examples = Examples(np.zeros((1, 1), np.float32), np.zeros(1, np.float32), Link.IDENTITY)
    for bucket in COMPILED_AHEAD:
        start, route = glorot([1, 1, 1], rng), compiled_route(bucket)
        with descending(Network(), start, examples, route, rng, never_cancelled) as descent:
            descent.advance(1)
            descent.layers()
    for link, large in product(Link, (False, True)):
        program_for(Plain(depth=3, link=link, penalised=False, large=large))
