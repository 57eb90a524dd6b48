"""One network's training under way: it feeds the schedule's rows to the route's program."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.context import CancelCheck
from engine.families.network.examples import Examples
from engine.families.network.layers import Layers, Link, widths_of
from engine.families.network.padding import pad, places, trim
from engine.families.network.program import Feed, Program, Programs
from engine.families.network.routes import Route
from engine.families.network.schedule import BatchSchedule
from schemas.candidates import Network


@dataclass(frozen=True)
class AdamDescent:
    program: Program
    route: Route
    schedule: BatchSchedule
    examples: Examples
    widths: tuple[int, ...]
    # They average 1, so that a batch's mean of weight × loss estimates the weighted mean loss.
    relative_weights: Floats
    decay: float
    check_cancelled: CancelCheck

    def advance(self, steps: int) -> None:
        """Take this many steps, or all that are left."""
        end = min(self.schedule.total, self.schedule.done + steps)
        while left := end - self.schedule.done:
            self.check_cancelled()
            self.program.train(self._feed(min(left, self.route.steps_per_call)))

    def layers(self) -> Layers:
        return trim(self.program.layers(), self.widths)

    def _feed(self, count: int) -> Feed:
        route, examples, steps = self.route, self.examples, self.schedule.take(count)
        # XLA would compile again for another number of lines.
        lines = route.steps_per_call if route.backend == "xla" else count
        inputs, targets, shares = (
            np.zeros((lines, route.rows, width), np.float32)
            for width in (route.widths[0], route.widths[-1], 1)
        )
        used = np.s_[:count, : self.schedule.batch]
        inputs[used][..., : self.widths[0]] = examples.inputs.take(steps.rows, axis=0)
        wanted = examples.targets.take(steps.rows)[..., None]
        if examples.link is Link.SOFTMAX:
            np.put_along_axis(targets[used], wanted, 1, axis=2)
        else:
            targets[used][..., :1] = wanted
        shares[used][..., 0] = steps.shares * self.relative_weights.take(steps.rows)
        rates, learning = np.zeros(lines, np.float32), np.zeros(route.depth, np.float32)
        rates[:count] = steps.rates
        learning[places(len(self.widths) - 1, route.depth)] = 1
        settings = np.int32(count), np.float32(self.decay), np.int32(examples.link)
        return Feed(inputs, targets, shares, rates, *settings, learning)


@contextmanager
def descending(
    programs: Programs,
    spec: Network,
    start: Layers,
    examples: Examples,
    route: Route,
    rng: np.random.Generator,
    check_cancelled: CancelCheck,
) -> Iterator[AdamDescent]:
    """`rng` draws each epoch's order."""
    program, widths = programs.get(route, examples.link, spec.input_scales), widths_of(start)
    schedule, weights = BatchSchedule(spec, len(examples.targets), rng), examples.row_weights
    relative, decay = weights / weights.mean(), spec.lambda_ / weights.sum()
    padded = start if route.widths == widths else pad(start, route.widths, examples.link)
    with program.holding(padded):
        yield AdamDescent(
            program, route, schedule, examples, widths, relative, decay, check_cancelled
        )
