"""How fast this job's workers really are, and so what still fits in the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.data.training_data import TrainingData
from engine.search.units import export_share, fit_seconds, unit_seconds
from schemas.candidates import Single
from schemas.work import Done, Unit

# A new run adds less than its longest export: a shorter stage may win, or it displaces a member.
JOINING = 0.6


@dataclass(frozen=True)
class Pace:
    data: TrainingData
    # By family, measured seconds for each estimated one.
    slowness: dict[str, float]
    # How many units have run at once.
    workers: float

    def unit(self, unit: Unit) -> float:
        return unit_seconds(unit, self.data) * self.slowness.get(_family(unit), 1.0)

    def export(self, spec: Single) -> float:
        share = export_share(self.data, saved=len(self.data.folds) == 1)
        return fit_seconds(spec, self.data) * self.slowness.get(spec.family, 1.0) * share

    def wall(self, seconds: Sequence[float]) -> float:
        """The time to work through units of these lengths, longest first."""
        return max([sum(seconds) / self.workers, *seconds])


class Schedule:
    """A round's units, admitted while they and the winning blend's exports still fit."""

    def __init__(self, pace: Pace, left: float, members: Mapping[str, Single]) -> None:
        self._pace, self._left = pace, left
        self._exports = {name: pace.export(spec) for name, spec in members.items()}
        self._units: list[tuple[Unit, float]] = []

    def admit(
        self, units: Sequence[Unit], instead_of: str | None = None, chance: float = JOINING
    ) -> bool:
        """One run's units. It may join the blend, perhaps in another member's place."""
        exports = {name: cost for name, cost in self._exports.items() if name != instead_of}
        if exports.keys().isdisjoint(units[0].candidates):
            name, longest = list(units[0].candidates.items())[-1]
            exports[name] = chance * self._pace.export(longest)
        timed = self._units + [(unit, self._pace.unit(unit)) for unit in units]
        fitting = self._pace.wall([seconds for _, seconds in timed])
        if fitting + self._pace.wall(list(exports.values())) > self._left:
            return False
        self._units, self._exports = timed, exports
        return True

    def units(self) -> list[Unit]:
        # A little less than planned, so that a fit that is nearly done is not thrown away.
        margin = 0.85 * self._pace.wall(list(self._exports.values()))
        return [unit.model_copy(update={"margin": margin}) for unit, _ in self._units]


def measure(data: TrainingData, done: Sequence[Done], elapsed: float) -> Pace:
    measured: dict[str, float] = {}
    estimated: dict[str, float] = {}
    for each in done:
        if len(each.scores) == len(each.unit.candidates) * len(each.unit.folds):
            name = _family(each.unit)
            measured[name] = measured.get(name, 0.0) + sum(score.seconds for score in each.scores)
            estimated[name] = estimated.get(name, 0.0) + unit_seconds(each.unit, data)
    slowness = {name: measured[name] / max(estimated[name], 1e-6) for name in measured}
    return Pace(data, slowness, max(1.0, sum(measured.values()) / max(elapsed, 1e-3)))


def _family(unit: Unit) -> str:
    return next(iter(unit.candidates.values())).family
