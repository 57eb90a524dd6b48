"""The rounds of one search: first answers, probes, then variations on what has done well.

What is proposed follows from the table, the spec and the errors so far. The clock decides only
which proposals there is still time for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.data.shape import Width
from engine.evaluation.leaderboard import Leaderboard, skipped
from engine.families import FAMILIES, family_of
from engine.search.auto import evidence
from engine.search.auto.evidence import Run, run_key
from engine.search.auto.pace import Pace, Schedule
from engine.search.auto.sizer import Sizer, fitted_width
from engine.search.limits import SizeLimits
from engine.search.units import export_share, fit_units, unit_seconds
from schemas.candidates import Auto, Blend, Single
from schemas.results import Candidate
from schemas.work import Done, Unit

# Specs that share one fit, such as a boosting run at several lengths.
Proposal = Sequence[Single]

# What a proposal may cost, folds and refit together, as a share of the time limit. These and the
# constants below were set by judgement, and checked together by benchmarks/arena on two workers.
FIRST_ANSWER, PROBE, MAIN, LATER = 0.6, 0.13, 0.45, 0.3
# Where none of those fits in the time that is left, it tries these shares of their size.
SHRINKING = (1, 1 / 2, 1 / 4)
# Probes that together cost more than this share of the limit must first do well on one fold.
RACED = 0.5
# One that costs less than this share is not worth racing.
CHEAP = 0.04
# The chance that a probe is among the members that are refitted in the end.
PROBE_JOINS = 0.3
# For each worker, a round is full at this share of the limit, or at this many proposals.
ROUND, ROUND_PROPOSALS = 0.45, 5
# The search ends when this many rounds have not lowered the blend's loss by this share.
PATIENCE, GAIN = 3, 0.001


@dataclass
class Search:
    """One step of one search: it reads the leaderboard as it stands, and adds to `listed`."""

    auto: Auto
    board: Leaderboard
    listed: dict[str, Candidate]
    done: Sequence[Done]
    sizes: SizeLimits
    pace: Pace
    # Its seconds in all, which size its proposals, and those that it has left.
    limit: float
    left: float

    def __post_init__(self) -> None:
        self.data = self.board.data
        self.folds = range(len(self.data.folds))
        self.rounds = sorted({each.round for each in self.done})
        # Short rounds leave workers idle, so the measured number is on the low side.
        self.workers = max(2, round(self.pace.workers))

    def propose(self) -> list[Unit]:
        if not self.rounds:
            return self._first_answers()
        probes_are_due = len(self.rounds) == 1 and len(self._first_proposals) > 1
        if probes_are_due and (probes := self._probe_round()):
            return probes
        return self._later_round()

    def runs(self, folds: int | None = None) -> list[Run]:
        """Those that have been fitted on this many folds, or on all."""
        runs = evidence.runs(self.board, folds or len(self.folds))
        return [run for run in runs if run.spec.features == self.auto.features]

    def list_blend(self, members: Sequence[Run]) -> str:
        name = f"c{len(self.listed) + 1}"
        self.listed[name] = Candidate(id=name, spec=Blend(members=[run.spec for run in members]))
        return name

    def _first_answers(self) -> list[Unit]:
        """They have a round of their own, so that no exploring can take their time.

        Where there is time for only one, the probes join it, in case it does not finish.
        """
        proposals, units = self._first_proposals, []
        for proposal in proposals:
            named = self._named(proposal)
            self._list(named)
            units += fit_units(named, self.data, self.folds)
        if not self.listed:
            # The limits allow none of them, and this names the one that stands in the way.
            self.sizes.check(proposals[0][0])
        return units + self._probe_round() if len(proposals) == 1 else units

    @cached_property
    def _first_proposals(self) -> list[Proposal]:
        sizer = self._sizer(FIRST_ANSWER)
        proposals = [each for family in FAMILIES.values() if (each := family.first_answer(sizer))]
        return sorted(proposals, key=lambda proposal: sizer.cost(proposal[-1]))

    def _probe_round(self) -> list[Unit]:
        probes = [proposal for proposal in self._probes() if self._named(proposal)]
        whole = (fit_units(self._named(each), self.data, self.folds) for each in probes)
        raced = sum(map(self._estimate, whole)) > RACED * self.limit
        schedule = Schedule(self.pace, self.left, {run.id: run.spec for run in self.runs()})
        for proposal in probes:
            named = self._named(proposal)
            units = fit_units(named, self.data, self.folds)
            if raced and self._estimate(units) > CHEAP * self.limit:
                units = fit_units(named, self.data, self.folds[:1])
            # One that there is no time for is listed all the same, and ends as skipped.
            self._list(named)
            schedule.admit(units, chance=PROBE_JOINS)
        return schedule.units()

    def _probes(self) -> list[Proposal]:
        """Each family's likeliest first, so that every kind gets a turn in a short search."""
        sizer = self._sizer(PROBE)
        lists = [[each for each in family.probes(sizer) if each] for family in FAMILIES.values()]
        placed = [(at / len(own), each) for own in lists for at, each in enumerate(own)]
        probes = [each for _, each in sorted(placed, key=lambda pair: pair[0])]
        if any(family_of(each[0]).suits_large_tables for each in probes):
            return probes
        # The table is too large for those, so the time goes to one longer fit of each.
        sizer = self._sizer(MAIN)
        suited = [family for family in FAMILIES.values() if family.suits_large_tables]
        return probes + [next(filter(None, family.probes(sizer)), []) for family in suited]

    def _later_round(self) -> list[Unit]:
        runs, follows_probes = self.runs(), len(self.rounds) <= 2
        if follows_probes and len(raced := self.runs(folds=1)) > len(runs):
            runs = raced
        if not runs:
            return []
        weights, loss = evidence.blended(self.data, runs)
        if self._stalled(runs, loss):
            return []
        useful = {run.id: run.spec for run, weight in zip(runs, weights, strict=True) if weight}
        schedule = Schedule(self.pace, self.left, useful)
        self._settle_race(runs, weights, schedule)
        for shrunk in SHRINKING:
            sizer = self._sizer(shrunk * (MAIN if follows_probes else LATER))
            if self._admit_neighbours(runs, weights, sizer, schedule):
                break
        return schedule.units()

    def _admit_neighbours(
        self, runs: Sequence[Run], weights: Floats, sizer: Sizer, schedule: Schedule
    ) -> bool:
        planned = 0.0
        for parent, proposal in self._neighbours(runs, weights, sizer):
            if not (named := self._named(proposal)):
                continue
            units = fit_units(named, self.data, self.folds)
            if schedule.admit(units, instead_of=parent.id if parent.cut_short else None):
                self._list(named)
                planned += self._estimate(units)
            if planned > ROUND * self.workers * self.limit:
                break
        return planned > 0

    def _settle_race(self, runs: Sequence[Run], weights: Floats, schedule: Schedule) -> None:
        """A run that has had only its first fold gets the rest if it may help, or is skipped."""
        best = min(runs, key=lambda run: run.loss)
        # Those whose other folds were asked for already: they have them, or the time ran out.
        units = (each.unit for each in self.done if each.unit.folds != [0])
        unraced = {name for unit in units for name in unit.candidates}
        for index in np.argsort(-weights, kind="stable"):
            run = runs[index]
            if run.id in unraced or len(self.folds) == 1:
                continue
            rest = fit_units(run.specs, self.data, self.folds[1:])
            if weights[index]:
                schedule.admit(rest)
            elif evidence.clearly_worse(self.data, run, best):
                self._skip(run, f"It was clearly worse than {best.id} on the first fold.")
            else:
                self._skip(run, "It added nothing to the others on the first fold.")

    def _neighbours(
        self, runs: Sequence[Run], weights: Floats, sizer: Sizer
    ) -> Iterator[tuple[Run, Proposal]]:
        """New variations, shared out between the runs by their weight in the blend."""
        random = np.random.default_rng([self.data.seed, len(self.rounds)])
        tried = {run_key(spec) for spec in self.board.singles().values()}
        picks = np.zeros(len(runs))
        for _ in range(ROUND_PROPOSALS * self.workers):
            index = int(np.argmax(weights / (2 * picks + 1)))
            picks[index] += 1
            run = runs[index]
            proposal = family_of(run.spec).neighbour(run.spec, run.cut_short, sizer, random)
            if proposal and (key := run_key(self._bounded(proposal[0]))) not in tried:
                tried.add(key)
                yield run, proposal

    def _stalled(self, runs: Sequence[Run], loss: float) -> bool:
        if len(self.rounds) <= PATIENCE + 1:
            return False
        recent = self.rounds[-PATIENCE]
        known = {name for each in self.done if each.round < recent for name in each.unit.candidates}
        earlier = [run for run in runs if run.id in known]
        return bool(earlier) and loss >= (1 - GAIN) * evidence.blended(self.data, earlier)[1]

    @cached_property
    def _first_runs(self) -> dict[str, Single]:
        return {run.spec.family: run.spec for run in reversed(self.runs())}

    @cached_property
    def _width(self) -> Width:
        return fitted_width(self.data.using(self.auto))

    def _sizer(self, share: float) -> Sizer:
        data = self.data
        one_fold = np.mean([len(fold.train) for fold in data.folds]) / len(data.final.train)
        fits = one_fold * (len(self.folds) + export_share(data, saved=len(self.folds) == 1))
        narrowed, rows = data.using(self.auto), len(data.final.train)

        def cost(spec: Single) -> float:
            return family_of(spec).seconds(spec, narrowed, rows)

        seconds, first = share * self.limit / float(fits), self._first_runs
        return Sizer(narrowed, self._width, self.auto.features, seconds, cost, first)

    def _estimate(self, units: Sequence[Unit]) -> float:
        return sum(unit_seconds(unit, self.data) for unit in units)

    def _named(self, proposal: Proposal) -> dict[str, Single]:
        """Those of its specs that the operator's limits allow, under the next ids."""
        allowed = filter(self.sizes.allows, map(self._bounded, proposal))
        return {f"c{number}": spec for number, spec in enumerate(allowed, len(self.listed) + 1)}

    def _bounded(self, spec: Single) -> Single:
        return spec.replace(non_negative=self._is_never_negative)

    @cached_property
    def _is_never_negative(self) -> bool:
        return not self.data.classes and bool(self.data.y.min() >= 0)

    def _list(self, named: dict[str, Single]) -> None:
        self.listed |= {name: Candidate(id=name, spec=spec) for name, spec in named.items()}

    def _skip(self, run: Run, reason: str) -> None:
        self.listed |= {name: skipped(self.listed[name], reason) for name in run.specs}
