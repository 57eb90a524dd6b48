"""One network's training under way: it feeds the schedule's rows to the route's program."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from engine.context import CancelCheck
from engine.families.network.examples import Examples
from engine.families.network.layers import Layers, Link, widths_of
from engine.families.network.padding import pad, places, trim
from engine.families.network.program import Feed, Program, program_for
from engine.families.network.routes import Bucket, Route
from engine.families.network.schedule import Schedule
from schemas.candidates import Network


@dataclass(frozen=True)
class Descent:
    program: Program
    route: Route
    schedule: Schedule
    examples: Examples
    widths: tuple[int, ...]
    decay: float
    check_cancelled: CancelCheck

    def advance(self, steps: int) -> None:
        """Take this many steps, or all that are left."""
        end = min(self.schedule.total, self.schedule.done + steps)
        while left := end - self.schedule.done:
            self.check_cancelled()
            self.program.train(self._feed(min(left, self.route.steps)))

    def layers(self) -> Layers:
        return trim(self.program.layers(), self.widths)

    def _feed(self, count: int) -> Feed:
        steps, kind = self.schedule.take(count), self.route.program
        lines, widths = kind.steps if isinstance(kind, Bucket) else count, self.route.widths
        inputs, targets, shares = (
            np.zeros((lines, self.route.rows, width), np.float32)
            for width in (widths[0], widths[-1], 1)
        )
        inputs[:count, :, : self.widths[0]] = self.examples.inputs.take(steps.rows, axis=0)
        wanted = self.examples.targets.take(steps.rows)[..., None]
        if self.examples.link is Link.SOFTMAX:
            np.put_along_axis(targets[:count], wanted, 1, axis=2)
        else:
            targets[:count, :, :1] = wanted
        shares[:count, :, 0] = steps.shares
        rates, learning = np.zeros(lines, np.float32), np.zeros(kind.depth, np.float32)
        rates[:count] = steps.rates
        learning[places(len(self.widths) - 1, kind.depth)] = 1
        settings = np.int32(count), np.float32(self.decay), np.int32(self.examples.link)
        return Feed(inputs, targets, shares, rates, *settings, learning)


@contextmanager
def descending(
    spec: Network,
    start: Layers,
    examples: Examples,
    route: Route,
    rng: np.random.Generator,
    check_cancelled: CancelCheck,
) -> Iterator[Descent]:
    """`rng` draws each epoch's order."""
    program, widths, rows = program_for(route.program), widths_of(start), len(examples.targets)
    schedule = Schedule(spec, rows, route.rows, rng)
    padded = start if route.widths == widths else pad(start, route.widths, examples.link)
    with program.holding(padded):
        yield Descent(
            program, route, schedule, examples, widths, spec.lambda_ / rows, check_cancelled
        )
