"""Fitting networks on folds."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from engine.arrays import Arrays, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.families.fits import Failure, Fit
from engine.families.network.descent import descending
from engine.families.network.examples import Coding, Examples
from engine.families.network.inputs import Inputs
from engine.families.network.keras_file import keras_file
from engine.families.network.layers import Layers, Link, glorot, side_by_side
from engine.families.network.model import NetworkModel
from engine.families.network.planning import route_for
from engine.families.network.program import Programs
from engine.families.network.routes import COMPILED_AHEAD, USUAL_DEPTH, Route
from engine.families.network.runtime import keras
from engine.families.network.stopping import DivergenceError, run_to_end, stop_early
from schemas.candidates import Network
from schemas.transforms import Transforms

_ASIDE_SHARE = 0.1
_MOST_ASIDE_ROWS = 10_000
# TensorFlow caches about 0.5 MB of kernels for each shape of model that Keras saves. Clearing them
# costs each program's next fit up to 0.04 s, so it is done once in this many final models.
_MODELS_PER_CLEARING = 32


class NetworkFitter:
    def __init__(self) -> None:
        self.programs = Programs()
        self._final_models = 0

    def warm_up(self, compile_ahead: bool) -> None:
        """Take a step through each of the usual programs, and have Keras save a model."""
        if not compile_ahead:
            return
        rng = np.random.default_rng(0)
        start = glorot([1] * (USUAL_DEPTH + 1), rng)
        widths = (32, *[64] * (USUAL_DEPTH - 1), 1)
        routes = [Route("graph", widths, 128), Route("onednn", widths, 128), *COMPILED_AHEAD]
        for route, link in product(routes, Link):
            row = Examples(np.zeros((1, 1), np.float32), np.zeros(1, np.intp), np.ones(1), link)
            with descending(
                self.programs, Network(), start, row, route, rng, never_cancelled
            ) as descent:
                descent.advance(1)
                descent.layers()
        keras_file(start)

    def score(
        self,
        specs: Sequence[Network],
        folds: Sequence[Fold],
        data: TrainingData,
        check_cancelled: CancelCheck,
    ) -> Iterator[Fit | Failure]:
        for fold in folds:
            inputs = _inputs_by_knots(specs, fold, data, check_cancelled)
            for index, spec in enumerate(specs):
                try:
                    model = self._train(spec, fold, data, inputs[spec.knots], check_cancelled)
                except DivergenceError as error:
                    yield Failure(index, fold, str(error))
                    continue
                on_train = model.predict(data.table, fold.train, check_cancelled)
                on_cv = model.predict(data.table, fold.cv, check_cancelled)
                saved = model.save() if fold is data.final else None
                yield from Fit.of(fold, data, on_train, on_cv, model.parameters, saved).at(index)

    def fit(
        self, spec: Network, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
    ) -> NetworkModel:
        self._final_models += 1
        if self._final_models % _MODELS_PER_CLEARING == 0:
            keras.backend.clear_session(free_memory=False)
        if saved is not None:
            return NetworkModel.load(saved, len(spec.hidden) + 1, data.classes)
        inputs = Inputs.fit(data, _counted_rows(data.final, data), spec.knots, check_cancelled)
        return self._train(spec, data.final, data, inputs, check_cancelled)

    def transforms(self, specs: Sequence[Network], data: TrainingData) -> list[Transforms]:
        inputs = _inputs_by_knots(specs, data.final, data, never_cancelled)
        return [inputs[spec.knots].transforms for spec in specs]

    def _train(
        self,
        spec: Network,
        fold: Fold,
        data: TrainingData,
        inputs: Inputs,
        check_cancelled: CancelCheck,
    ) -> NetworkModel:
        coding = Coding.fit(data.y[fold.train], data.weights[fold.train], data.classes)
        first = data.seed_for(spec, fold)
        networks = [
            self._train_one(spec, fold, data, inputs, coding, seed, check_cancelled)
            for seed in range(first, first + spec.networks)
        ]
        return NetworkModel(inputs, side_by_side(networks), coding, data.classes)

    def _train_one(
        self,
        spec: Network,
        fold: Fold,
        data: TrainingData,
        inputs: Inputs,
        coding: Coding,
        seed: int,
        check_cancelled: CancelCheck,
    ) -> Layers:
        """The seed draws its first weights, its batches and the rows that it sets aside."""
        rng, counted = np.random.default_rng(seed), _counted_rows(fold, data)
        parts = _set_aside(counted, data, seed) if spec.early_stopping else (counted, NO_ROWS)
        train, aside = (
            Examples(
                inputs.for_training(data.table, rows, check_cancelled),
                coding.encode(data.y[rows]),
                data.weights[rows],
                coding.link,
            )
            for rows in parts
        )
        widths = [inputs.ramps.inputs, *spec.hidden, coding.outputs]
        start = glorot(widths, rng)
        # Nothing can be learnt about a constant input. With zero weights and zero values it gets no
        # gradient, and so has no effect on rows where it differs.
        constant = np.ptp(train.inputs, axis=0) == 0
        train.inputs[:, constant] = start[0].kernel[constant] = 0
        route = route_for(spec, widths, data, len(fold.train))
        with descending(self.programs, spec, start, train, route, rng, check_cancelled) as descent:
            if len(aside.targets):
                return stop_early(descent, start, aside)
            return run_to_end(descent, start)


def _counted_rows(fold: Fold, data: TrainingData) -> Ints:
    """A row of no weight is left out, or it would take a place in a batch."""
    return fold.train[data.weights[fold.train] > 0]


def _inputs_by_knots(
    specs: Sequence[Network], fold: Fold, data: TrainingData, check_cancelled: CancelCheck
) -> dict[int, Inputs]:
    rows, distinct = _counted_rows(fold, data), {spec.knots for spec in specs}
    return {knots: Inputs.fit(data, rows, knots, check_cancelled) for knots in distinct}


def _set_aside(rows: Ints, data: TrainingData, seed: int) -> tuple[Ints, Ints]:
    share = min(_ASIDE_SHARE, _MOST_ASIDE_ROWS / len(rows))
    rest, aside = data.set_aside(rows, share, seed)
    if not data.classes:
        return rest, aside
    # A class that only the rows set aside have could never be learnt, so it goes back.
    unseen = ~np.isin(data.y[aside], data.y[rest])
    return np.union1d(rest, aside[unseen]), aside[~unseen]
