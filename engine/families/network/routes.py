"""Which backend trains a network, and the work that it takes. Shapes alone decide both.

A plain graph takes any shape but pays for every operation that it dispatches. XLA removes most of
that in small networks, and oneDNN multiplies faster in large ones. Both generate code for each
shape and never free it, so each gets a fixed list of shapes, into which networks are padded.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import ceil
from typing import Literal

from engine.search import costs
from schemas.candidates import Network

Backend = Literal["graph", "xla", "onednn"]

# Graphs of up to this many layers are traced at start-up, or in no time worth counting.
USUAL_DEPTH = 3
# Early stopping seldom lets a fit run for longer.
_EARLY_STOPPING_EPOCHS = 400

# The most that one call into TensorFlow does, so that a cancellation is seen within 0.1 s.
_CALL_PRODUCTS = 2**30
_CALL_LAYERS = 2**12
_CALL_CELLS = 2**19
_CALL_UPDATES = 2**25

# The sizes that oneDNN is given.
_ONEDNN_ROWS = (128, 256, 512)
_ONEDNN_INPUTS = (32, 64, 96, 128, 192, 256, 384, 512)
_ONEDNN_HIDDEN = (64, 128, 256, 512)
_ONEDNN_OUTPUTS = (1, 16, 32)


@dataclass(frozen=True)
class Route:
    backend: Backend
    # The network's widths and the rows of a batch, or those that they are padded to.
    widths: tuple[int, ...]
    rows: int
    # One fit's share of a compilation that it may have to wait for.
    compilations: float = 0.0

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @property
    def weight_count(self) -> int:
        return sum(left * right for left, right in pairwise(self.widths))

    @property
    def steps_per_call(self) -> int:
        most = min(
            _CALL_PRODUCTS // (self.rows * self.weight_count),
            _CALL_LAYERS // self.depth,
            _CALL_CELLS // (self.rows * (self.widths[0] + self.widths[-1])),
            _CALL_UPDATES // self.weight_count,
        )
        return max(1, most)

    def holds(self, widths: Sequence[int], rows: int) -> bool:
        inputs, *hidden, outputs = widths
        spare = len(self.widths) - len(widths)
        if not hidden or spare < 0 or rows > self.rows:
            return False
        # Spare layers must be wide enough to pass on the last hidden layer's values.
        needed = [inputs, *hidden, *[hidden[-1]] * spare, outputs]
        return all(need <= width for need, width in zip(needed, self.widths, strict=True))

    def work(self, steps: float) -> costs.Work:
        products = "network.onednn_product" if self.backend == "onednn" else "network.product"
        traced = 0 if self.backend == "xla" else max(0, self.depth - USUAL_DEPTH)
        return {
            "network.compilation": self.compilations,
            "network.traced_layer": traced,
            f"network.{self.backend}_layer": steps * self.depth,
            products: steps * self.rows * self.weight_count,
            "network.activation": steps * self.rows * sum(self.widths),
            "network.update": steps * self.weight_count,
        }


# Two programs serve every small network, so short fits never wait for a compilation.
COMPILED_AHEAD = [Route("xla", (32, *[32] * hidden, 16), 32) for hidden in (2, 5)]
# These are compiled for the first fit that repays it. Each holds about 5 MB from then on.
_COMPILED_ON_DEMAND = [
    Route("xla", (inputs, *hidden, outputs), rows)
    for hidden in ((128,), (64, 32), (64, 64), (128, 64), (128, 128))
    for inputs, outputs, rows in product((16, 64), (1, 16), (32, 64))
]


def most_steps(spec: Network, rows: int) -> int:
    epochs = min(spec.epochs, _EARLY_STOPPING_EPOCHS) if spec.early_stopping else spec.epochs
    return epochs * ceil(rows / spec.batch_size)


def choose_route(spec: Network, widths: Sequence[int], rows: int, fits: int) -> Route:
    """The quickest way through `fits` fits of about this many rows, whatever is cached."""
    steps = most_steps(spec, rows)
    if spec.early_stopping:
        # The fit may end much sooner, so a compilation must repay itself three times.
        steps = ceil(steps / 3)
    routes = _possible_routes(tuple(widths), min(spec.batch_size, rows), fits)
    if spec.input_scales:
        # Scales would double the number of programs to compile and keep.
        routes = (route for route in routes if route.backend != "xla")
    return min(routes, key=lambda route: costs.seconds(route.work(steps)))


def _possible_routes(widths: tuple[int, ...], batch: int, fits: int) -> Iterator[Route]:
    yield Route("graph", widths, batch)
    yield from (route for route in COMPILED_AHEAD if route.holds(widths, batch))
    for route in _COMPILED_ON_DEMAND:
        if route.holds(widths, batch):
            # The fits spread over workers, two as a rule, and each compiles for itself.
            yield replace(route, compilations=min(1, 2 / fits))

    hidden = [_ONEDNN_HIDDEN] * (len(widths) - 2)
    allowed = [_ONEDNN_ROWS, _ONEDNN_INPUTS, *hidden, _ONEDNN_OUTPUTS]
    pairs = list(zip((batch, *widths), allowed, strict=True))
    if all(size <= sizes[-1] for size, sizes in pairs):
        rows, *rounded = (sizes[bisect_left(sizes, size)] for size, sizes in pairs)
        yield Route("onednn", tuple(rounded), rows)
