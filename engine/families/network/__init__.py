"""ReLU layers and a linear output, trained with Adam in TensorFlow."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from engine.data.shape import Shape
from engine.data.training_data import TrainingData
from engine.families.base import SINGLE, Excess, Family, FitBatch, Fitter
from engine.families.network import planning
from engine.families.network.planning import input_count, parameter_count
from engine.search.auto.sizer import Sizer, pick
from engine.search.costs import Work
from schemas.candidates import Network
from schemas.limits import Limits

if TYPE_CHECKING:
    from engine.families.network.fitting import NetworkFitter

# Weights, gradients, Adam's two moments, the best weights so far, and the exports in doubles.
PARAMETER_COPIES = 11
# For `auto`.
MOST_RAMPS = 400
FEWEST_STEPS = 300
# In the widest layer of networks side by side, whose stored size grows with the square of this.
MOST_UNITS = 512


class NetworkFamily(Family[Network]):
    always_named = ("hidden",)
    suits_large_tables = True
    # TensorFlow hangs.
    survives_fork = False

    @cached_property
    def _fitter(self) -> "NetworkFitter":
        """One for the family's life, since its programs take longer to make than many jobs."""
        from engine.families.network.fitting import NetworkFitter

        return NetworkFitter()

    def fitter(self) -> Fitter[Network]:
        return self._fitter

    def warm_up(self, compile_ahead: bool) -> None:
        self._fitter.warm_up(compile_ahead)

    def batches(self, specs: Sequence[Network], data: TrainingData) -> list[FitBatch]:
        return planning.batches(specs, data)

    def work(self, spec: Network, data: TrainingData, rows: int) -> Work:
        return planning.work(spec, data, rows)

    def memory(self, spec: Network, shape: Shape) -> int:
        inputs = input_count(spec, shape.width)
        state = PARAMETER_COPIES * parameter_count(spec, inputs, shape.outputs)
        activations = 2 * min(spec.batch_size, shape.rows) * (inputs + sum(spec.hidden))
        return SINGLE * (shape.rows * inputs + state + activations)

    def excess(self, spec: Network, shape: Shape, limits: Limits) -> Excess | None:
        parameters = parameter_count(spec, input_count(spec, shape.width), shape.outputs)
        if parameters <= limits.max_network_parameters:
            return None
        fact = f"This network has {parameters:,} parameters"
        remedy = "Lower `networks`" if spec.networks > 1 else "Make `hidden` narrower"
        return Excess("max_network_parameters", fact, remedy)

    def probes(self, sizer: Sizer) -> Iterator[list[Network]]:
        plain = Network(hidden=[128, 64], learning_rate=0.005, features=sizer.features)
        scaled = plain.replace(input_scales=True)
        yield _sized(scaled.replace(knots=24, lambda_=0.3), sizer, most_epochs=150)
        yield _sized(plain.replace(hidden=[128, 128], knots=8, lambda_=3.0), sizer, most_epochs=150)
        yield _sized(scaled.replace(lambda_=1.0), sizer, most_epochs=150)

    def neighbour(
        self, spec: Network, cut_short: bool, sizer: Sizer, random: np.random.Generator
    ) -> list[Network]:
        varied = spec.replace(
            hidden=pick(random, [128, 64], [128, 128], [256, 128]),
            learning_rate=pick(random, 0.003, 0.005),
            knots=pick(random, 8, 16, 32, 64) if spec.knots else 0,
        )
        if spec.lambda_:
            penalty = float(f"{spec.lambda_ * pick(random, 0.3, 1, 3):.1g}")
        else:
            penalty = pick(random, 0.0, 0.1, 1.0)
        return _sized(varied.replace(lambda_=penalty), sizer, most_epochs=300)


def _sized(spec: Network, sizer: Sizer, most_epochs: int) -> list[Network]:
    batch = int(np.clip(2 ** round(np.log2(sizer.rows / 64)), 32, 256))
    knots = min(spec.knots, MOST_RAMPS // max(1, sizer.width.numbers), sizer.rows // 40)
    spec = spec.replace(batch_size=batch, early_stopping=True, knots=knots, networks=1)
    # One network must be in time even if it never stops early. Others take the time likely left.
    epochs = sizer.affordable(spec.replace(early_stopping=False), "epochs", most_epochs)
    if epochs * sizer.rows < FEWEST_STEPS * batch:
        return []
    spec = spec.replace(epochs=epochs)
    networks = min(MOST_UNITS // max(spec.hidden), int(sizer.seconds / sizer.cost(spec)))
    return [spec.replace(networks=max(1, networks))]


FAMILY = NetworkFamily()
