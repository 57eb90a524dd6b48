"""Which program trains a network, and what that costs. Shapes alone decide both.

A plain graph takes any shape but pays for every operation that it dispatches. XLA removes most of
that in small networks, and oneDNN multiplies faster in large ones. Both generate code for each
shape and never free it, so each gets a fixed list of shapes, into which networks are padded.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import ceil

from engine.families.network.layers import Link
from schemas.candidates import Network

# Seconds on one core, measured. Only their ratios bear on the choice of a program.
FLOP_SECONDS = 1 / 200e9
_UPDATE_SECONDS = 0.4e-9
_CELL_SECONDS = 0.3e-9
_PLAIN_LAYER_SECONDS = 7.5e-6
_LARGE_LAYER_SECONDS = 16e-6
_COMPILED_LAYER_SECONDS = 2e-6
_COMPILE_SECONDS = 0.6
# Early stopping seldom lets a fit run for longer.
_EARLY_STOPPING_EPOCHS = 400

# One call into TensorFlow runs for about this long at most, on this many cells of input.
_CALL_SECONDS = 0.04
_CALL_CELLS = 2**19

# The sizes that oneDNN is given, and its time as a share of the plain graph's.
_LARGE_ROWS = (128, 256, 512)
_LARGE_INPUTS = (32, 64, 96, 128, 192, 256, 384, 512)
_LARGE_HIDDEN = (64, 128, 256, 512)
_LARGE_OUTPUTS = (1, 16, 32)
_LARGE_SHARE = 0.8


def _likely_epochs(spec: Network) -> int:
    return min(spec.epochs, _EARLY_STOPPING_EPOCHS) if spec.early_stopping else spec.epochs


def _weight_count(widths: Sequence[int]) -> int:
    return sum(left * right for left, right in pairwise(widths))


def _step_seconds(widths: Sequence[int], rows: int, layer_seconds: float) -> float:
    # A weight is multiplied and added three times a row: forward, backward, and for its gradient.
    each_weight = 6 * rows * FLOP_SECONDS + _UPDATE_SECONDS
    passes = rows * sum(widths) * _CELL_SECONDS
    return (len(widths) - 1) * layer_seconds + _weight_count(widths) * each_weight + passes


@dataclass(frozen=True)
class Plain:
    """A graph for every network of this depth."""

    depth: int
    link: Link
    penalised: bool
    # A batch comes in several pieces, whose gradients add up.
    in_pieces: bool = False
    # TensorFlow's full executor costs more for each operation than its single-threaded one, but
    # only there does it multiply with oneDNN.
    large: bool = False


@dataclass(frozen=True)
class Bucket:
    """A compiled program for every network and batch that can be padded to these sizes."""

    widths: tuple[int, ...]
    rows: int

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @property
    def steps(self) -> int:
        return _CALL_CELLS // (self.rows * self.widths[0])

    def holds(self, widths: Sequence[int], rows: int) -> bool:
        inputs, *hidden, outputs = widths
        if not 0 < len(hidden) < self.depth or rows > self.rows:
            return False
        # Spare layers must be wide enough to pass on the last hidden layer's values.
        needed = [inputs, *hidden, *hidden[-1:] * (len(self.widths) - len(widths)), outputs]
        return all(need <= width for need, width in zip(needed, self.widths, strict=True))


# Two programs serve every small network, so short fits never wait for a compilation.
COMPILED_AHEAD = [Bucket((32, *[32] * hidden, 16), 32) for hidden in (2, 5)]
# These are compiled for the first fit that repays it. Each holds about 5 MB from then on.
BUCKETS = COMPILED_AHEAD + [
    Bucket((inputs, *hidden, outputs), rows)
    for hidden in ((128,), (64, 32), (64, 64), (128, 64), (128, 128))
    for inputs, outputs, rows in product((16, 64), (1, 16), (32, 64))
]


@dataclass(frozen=True)
class Route:
    program: Plain | Bucket
    # The network's, or those that it is padded to.
    widths: tuple[int, ...]
    # The rows of one step, and the most steps in one call.
    rows: int
    steps: int
    step_seconds: float
    # One fit's share of a compilation that it may have to wait for.
    setup_seconds: float = 0.0

    def seconds(self, rows: int, spec: Network) -> float:
        steps = _likely_epochs(spec) * ceil(rows / min(spec.batch_size, self.rows))
        return self.setup_seconds + steps * self.step_seconds


def plain_route(spec: Network, widths: Sequence[int], link: Link, rows: int) -> Route:
    batch = min(spec.batch_size, rows)
    # A huge batch is cut up, so that neither memory nor the time between pulses grows with it.
    affordable = _CALL_SECONDS / (6 * FLOP_SECONDS * _weight_count(widths))
    pieces = ceil(batch / max(64, min(affordable, 8 * _CALL_CELLS / max(widths))))
    piece = ceil(batch / pieces)
    seconds = _step_seconds(widths, piece, _PLAIN_LAYER_SECONDS)
    steps = min(_CALL_SECONDS / seconds, 2 * _CALL_CELLS / (piece * (widths[0] + widths[-1])))
    program = Plain(len(widths) - 1, link, spec.lambda_ > 0, pieces > 1)
    return Route(program, tuple(widths), piece, ceil(steps), seconds)


def large_route(plain: Route) -> Route | None:
    """The same graph on oneDNN, if the sizes can be rounded up to those that it is given."""
    assert isinstance(plain.program, Plain)
    allowed = [
        _LARGE_ROWS,
        _LARGE_INPUTS,
        *[_LARGE_HIDDEN] * (len(plain.widths) - 2),
        _LARGE_OUTPUTS,
    ]
    pairs = list(zip((plain.rows, *plain.widths), allowed, strict=True))
    if any(size > sizes[-1] for size, sizes in pairs):
        return None
    rows, *widths = (sizes[bisect_left(sizes, size)] for size, sizes in pairs)
    seconds = _LARGE_SHARE * _step_seconds(widths, rows, _LARGE_LAYER_SECONDS)
    return Route(replace(plain.program, large=True), tuple(widths), rows, plain.steps, seconds)


def compiled_route(bucket: Bucket, fits: int = 1) -> Route:
    seconds = _step_seconds(bucket.widths, bucket.rows, _COMPILED_LAYER_SECONDS)
    # The fits spread over workers, each of which compiles for itself.
    setup = 0.0 if bucket in COMPILED_AHEAD else _COMPILE_SECONDS * min(1, 2 / fits)
    return Route(bucket, bucket.widths, bucket.rows, bucket.steps, seconds, setup)


def choose_route(spec: Network, widths: Sequence[int], link: Link, rows: int, fits: int) -> Route:
    """The quickest way through `fits` fits of about this many rows, whatever is cached."""
    batch = min(spec.batch_size, rows)
    routes = [compiled_route(bucket, fits) for bucket in BUCKETS if bucket.holds(widths, batch)]
    # Early stopping may end a fit much sooner, so a compilation must repay itself three times.
    likely = spec.replace(epochs=ceil(_likely_epochs(spec) / 3)) if spec.early_stopping else spec
    plain = plain_route(spec, widths, link, rows)
    possible = filter(None, [plain, large_route(plain), *routes])
    return min(possible, key=lambda route: route.seconds(rows, likely))
