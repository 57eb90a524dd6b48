"""The rounds of `auto`.

What is proposed follows from the table, the spec and the errors so far. The clock decides only
which proposals there is still time for.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from engine.arrays import Floats
from engine.evaluation.leaderboard import Leaderboard, skipped
from engine.families import FAMILIES, family_of
from engine.search import costs
from engine.search.auto import evidence
from engine.search.auto.evidence import Run, run_key
from engine.search.auto.pace import Pace, Schedule, measure
from engine.search.auto.sizer import Sizer
from engine.search.budget import TimeBudget
from engine.search.limits import SizeLimits
from engine.search.units import export_share, fit_units, unit_seconds
from schemas.candidates import Auto, Blend, Single
from schemas.results import Candidate
from schemas.work import Done, Plan, Unit

# Specs that share one fit, such as a boosting run at several lengths.
Proposal = Sequence[Single]

# What a proposal may cost, folds and refit together, as a share of the time limit.
FIRST_ANSWER, PROBE, MAIN, LATER = 0.05, 0.13, 0.45, 0.3
# Probes that together cost more than this share of the limit must first do well on one fold.
RACED = 0.3
# A round is full at this share of the limit, or at this many proposals.
ROUND, ROUND_PROPOSALS = 0.9, 6
# The search ends when this many rounds have not lowered the blend's loss by this share.
PATIENCE, GAIN = 2, 0.002
MAX_MEMBERS = 24


def fold_count(rows: int, time_limit: float) -> int | None:
    """Fewer folds leave more time for each fit. None means one cv set, and so no refit."""
    rows_a_second = rows / time_limit
    if rows_a_second <= 400:
        return 5
    return 3 if rows_a_second <= 10_000 else None


def next_round(
    plan: Plan, board: Leaderboard, done: Sequence[Done], budget: TimeBudget, sizes: SizeLimits
) -> tuple[Leaderboard, list[Unit]]:
    """The leaderboard with this round's proposals, and their units: none when all is over.

    A job's searches share its time equally, and each ends with a blend of its own.
    """
    listed = {each.id: each for each in board.listed}
    pace = measure(board.data, done, budget.spent)
    # The diagnosis runs beside the exports, and often on a worker that they leave idle.
    diagnosis = budget.for_diagnosis(budget.limit) / 2 / pace.workers if plan.spec.diagnose else 0
    blending = costs.seconds(costs.blending(board.data.table.rows, board.data.classes))
    count = len(plan.searches)
    limit, left = budget.for_fits / count, (budget.left - diagnosis) / count - blending
    searches = [
        Search(each, board, listed, done, sizes, pace, limit, left) for each in plan.searches
    ]
    units = [unit for search in searches for unit in search.propose()]
    if not units:
        for search in searches:
            search.add_blend()
    return board.relisted(list(listed.values())), units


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

    def propose(self) -> list[Unit]:
        return self._later_round() if self.done else self._first_round()

    def _first_round(self) -> list[Unit]:
        families, sizer = FAMILIES.values(), self._sizer(FIRST_ANSWER)
        cheap = [proposal for family in families if (proposal := family.first_answer(sizer))]
        cheap.sort(key=lambda proposal: sizer.cost(proposal[-1]))
        answers = self._propose(cheap)
        probes = self._propose(self._probes())
        if not answers and not probes and not self.listed:
            # The limits allow nothing, and this names the one that stands in the way.
            self.sizes.check(cheap[0][0])
        if self._estimate(probes) > RACED * self.limit:
            probes = [unit.model_copy(update={"folds": [0]}) for unit in probes if 0 in unit.folds]
        return answers + probes

    def _probes(self) -> list[Proposal]:
        sizer = self._sizer(PROBE)
        probes = [each for family in FAMILIES.values() for each in family.probes(sizer) if each]
        if any(family_of(each[0]).suits_large_tables for each in probes):
            return probes
        # The table is too large for those, so the time goes to one longer fit of each.
        sizer = self._sizer(MAIN)
        suited = [family for family in FAMILIES.values() if family.suits_large_tables]
        return probes + [next(filter(None, family.probes(sizer)), []) for family in suited]

    def _propose(self, proposals: Iterable[Proposal]) -> list[Unit]:
        units = []
        for proposal in proposals:
            named = self._named(proposal)
            self._list(named)
            units += fit_units(named, self.data, self.folds)
        return units

    def _later_round(self) -> list[Unit]:
        runs = self._runs(len(self.folds))
        if len(self.rounds) == 1 and len(raced := self._runs(1)) > len(runs):
            runs = raced
        if not runs:
            return []
        weights, loss = evidence.blended(self.data, runs)
        if self._stalled(runs, loss):
            return []
        useful = {run.id: run.spec for run, weight in zip(runs, weights, strict=True) if weight}
        schedule = Schedule(self.pace, self.left, useful)

        replaced, planned = set(), 0.0
        for parent, proposal in self._neighbours(runs, weights):
            if not (named := self._named(proposal)):
                continue
            units = fit_units(named, self.data, self.folds)
            if schedule.admit(units, instead_of=parent.id if parent.cut_short else None):
                self._list(named)
                if parent.cut_short:
                    replaced.add(parent.id)
            planned += self._estimate(units)
            if planned > ROUND * self.limit:
                break
        self._settle_race(runs, useful, replaced, schedule)
        return schedule.units()

    def _settle_race(
        self,
        runs: Sequence[Run],
        useful: Container[str],
        replaced: Container[str],
        schedule: Schedule,
    ) -> None:
        """A run that has had only its first fold is skipped, or gets the rest if there is time."""
        best = min(runs, key=lambda run: run.loss)
        for run in sorted(runs, key=lambda run: run.id not in useful):
            if len(self.board.fits[run.id]) == len(self.folds):
                continue
            if run.id in replaced:
                self._skip(run, "A longer run replaced it after the first fold.")
            elif run.id not in useful and evidence.clearly_worse(self.data, run, best):
                self._skip(run, f"It was clearly worse than {best.id} on the first fold.")
            else:
                schedule.admit(fit_units(run.specs, self.data, self.folds[1:]))

    def _neighbours(self, runs: Sequence[Run], weights: Floats) -> Iterator[tuple[Run, Proposal]]:
        """New variations, shared out between the runs by their weight in the blend."""
        sizer = self._sizer(MAIN if len(self.rounds) == 1 else LATER)
        random = np.random.default_rng([self.data.seed, len(self.rounds)])
        tried = {run_key(spec) for spec in self.board.singles().values()}
        picks = np.zeros(len(runs))
        for _ in range(ROUND_PROPOSALS):
            index = int(np.argmax(weights / (2 * picks + 1)))
            picks[index] += 1
            run = runs[index]
            proposal = family_of(run.spec).neighbour(run.spec, run.cut_short, sizer, random)
            if proposal and (key := run_key(proposal[0])) not in tried:
                tried.add(key)
                yield run, proposal

    def _runs(self, folds: int) -> list[Run]:
        runs = evidence.runs(self.board, folds)
        return [run for run in runs if run.spec.features == self.auto.features]

    def _stalled(self, runs: Sequence[Run], loss: float) -> bool:
        if len(self.rounds) <= PATIENCE:
            return False
        recent = self.rounds[-PATIENCE]
        known = {name for each in self.done if each.round < recent for name in each.unit.candidates}
        earlier = [run for run in runs if run.id in known]
        return bool(earlier) and loss >= (1 - GAIN) * evidence.blended(self.data, earlier)[1]

    def add_blend(self) -> None:
        """Members are chosen by their own errors. Choosing by weight would flatter the blend's."""
        runs = self._runs(len(self.folds))
        runs.sort(key=lambda run: run.loss)
        # Each family's best comes first, so that weaker but different models are kept.
        place_in_family = {name: count() for name in FAMILIES}
        runs = sorted(runs, key=lambda run: next(place_in_family[run.spec.family]))
        runs = runs[: min(MAX_MEMBERS, self.sizes.limits.max_candidates - 1)]
        while len(runs) > 1:
            weights, _ = evidence.blended(self.data, runs)
            if np.count_nonzero(weights) < 2:
                return
            exports = np.array([self.pace.export(run.spec) for run in runs]) * (weights > 0)
            if self.pace.wall(exports.tolist()) <= max(self.left, exports.max()):
                name = f"c{len(self.listed) + 1}"
                blend = Blend(members=[run.spec for run in runs])
                self.listed[name] = Candidate(id=name, spec=blend)
                return
            del runs[int(np.argmax(exports / (weights + 1e-9)))]

    def _sizer(self, share: float) -> Sizer:
        data = self.data
        one_fold = np.mean([len(fold.train) for fold in data.folds]) / len(data.final.train)
        fits = one_fold * (len(self.folds) + export_share(data, saved=len(self.folds) == 1))
        narrowed, rows = data.using(self.auto), len(data.final.train)

        def cost(spec: Single) -> float:
            return costs.seconds(family_of(spec).work(spec, narrowed, rows))

        return Sizer(narrowed, self.auto.features, share * self.limit / float(fits), cost)

    def _estimate(self, units: Sequence[Unit]) -> float:
        return sum(unit_seconds(unit, self.data) for unit in units)

    def _named(self, proposal: Proposal) -> dict[str, Single]:
        """Those of its specs that the operator's limits allow, under the next ids."""
        non_negative = not self.data.classes and bool(self.data.y.min() >= 0)
        specs = (spec.replace(non_negative=non_negative) for spec in proposal)
        allowed = filter(self.sizes.allows, specs)
        return {f"c{number}": spec for number, spec in enumerate(allowed, len(self.listed) + 1)}

    def _list(self, named: dict[str, Single]) -> None:
        self.listed |= {name: Candidate(id=name, spec=spec) for name, spec in named.items()}

    def _skip(self, run: Run, reason: str) -> None:
        self.listed |= {name: skipped(self.listed[name], reason) for name in run.specs}
