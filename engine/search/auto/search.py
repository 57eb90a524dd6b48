"""The rounds of `auto`.

What is proposed follows from the table, the spec and the errors so far. The clock decides only
which proposals there is still time for.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count, islice

import numpy as np

from engine.arrays import Floats
from engine.evaluation.leaderboard import Leaderboard, skipped
from engine.finish import DIAGNOSIS_SHARE_OF_LIMIT, is_hurried
from engine.search.auto import evidence, portfolio
from engine.search.auto.evidence import Run, run_key
from engine.search.auto.pace import Schedule, measure
from engine.search.auto.portfolio import Proposal, Sizer
from engine.search.budget import Clock
from engine.search.fitting import export_share, fit_units, unit_seconds
from schemas.candidates import Auto, Blend, Single
from schemas.results import Candidate
from schemas.spec import Spec
from schemas.work import Done, Unit

# What a proposal may cost, folds and refit together, as a share of the time limit.
FIRST_ANSWER, PROBE, MAIN, LATER = 0.05, 0.13, 0.45, 0.3
# Probes that together cost more than this share of the limit must first do well on one fold.
RACED = 0.3
# A round is full at this share of the limit, or at this many proposals.
ROUND, ROUND_PROPOSALS = 0.9, 6
# The search ends when this many rounds have not lowered the blend's loss by this share.
PATIENCE, GAIN = 2, 0.002
MAX_MEMBERS = 24
BLEND_SECONDS_PER_CELL = 6e-8


class Search:
    """One step: it reads the leaderboard as it stands, and adds to it."""

    def __init__(
        self, auto: Auto, spec: Spec, board: Leaderboard, done: Sequence[Done], clock: Clock
    ) -> None:
        limit = spec.time_limit or 0.0
        self.features, self.limit, self.board, self.done = auto.features, limit, board, done
        self.data = board.data
        self.folds = range(len(self.data.folds))
        self.rounds = sorted({each.round for each in done})
        self.hurried = is_hurried(self.data, spec)
        self.listed = {each.id: each for each in board.listed}
        self.pace = measure(self.data, done, limit - clock.left - clock.closing)
        # The diagnosis runs beside the exports, and often on a worker that they leave idle.
        diagnosis = DIAGNOSIS_SHARE_OF_LIMIT * limit * spec.diagnose / 2
        # The blend is worked out twice, from every fit's predictions.
        blending = BLEND_SECONDS_PER_CELL * self.data.table.rows * max(1, self.data.classes)
        self.left = clock.left - diagnosis / self.pace.workers - blending

    def step(self) -> tuple[Leaderboard, list[Unit]]:
        """The leaderboard with this round's proposals, and their units: none when it is over."""
        if self.hurried:
            only = portfolio.first_answers(self._sizer(MAIN), self.features)
            units = [] if self.done else self._propose(islice(only, 1))
        else:
            units = self._next_round() if self.done else self._first_round()
        if not units:
            self._add_blend()
        return self.board.relisted(list(self.listed.values())), units

    def _first_round(self) -> list[Unit]:
        answers = self._propose(portfolio.first_answers(self._sizer(FIRST_ANSWER), self.features))
        probes = self._propose(portfolio.probes(self._sizer(PROBE), self.features))
        if all(spec.family == "polynomial" for unit in probes for spec in unit.candidates.values()):
            # The table is too large for probes, so the time goes to a tree model and a network.
            larger = portfolio.probes(self._sizer(MAIN), self.features)
            firsts = {each[0].family: each for each in reversed(list(larger)) if each}
            probes += self._propose(firsts.get(name, []) for name in ("boosting", "network"))
        if self._estimate(probes) > RACED * self.limit:
            probes = [unit.model_copy(update={"folds": [0]}) for unit in probes if 0 in unit.folds]
        return answers + probes

    def _propose(self, proposals: Iterable[Proposal]) -> list[Unit]:
        units = []
        for proposal in proposals:
            named = self._named(proposal)
            self._list(named)
            units += fit_units(named, self.data, self.folds)
        return units

    def _next_round(self) -> list[Unit]:
        runs = self._runs(len(self.folds))
        if len(self.rounds) == 1 and len(raced := self._runs(1)) > len(runs):
            runs = raced
        if not runs:
            return []
        weights, loss = evidence.blended(self.board, runs)
        if self._stalled(runs, loss):
            return []
        useful = {run.id: run.spec for run, weight in zip(runs, weights, strict=True) if weight}
        schedule = Schedule(self.pace, self.left, useful)

        replaced, planned = set(), 0.0
        for parent, proposal in self._neighbours(runs, weights):
            named = self._named(proposal)
            units = fit_units(named, self.data, self.folds)
            if schedule.admit(units, instead_of=parent.id if parent.cut_short else None):
                self._list(named)
                replaced |= {parent.id} if parent.cut_short else set()
            if (planned := planned + self._estimate(units)) > ROUND * self.limit:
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
            elif run.id not in useful and evidence.clearly_worse(self.board, run, best):
                self._skip(run, f"It was clearly worse than {best.id} on the first fold.")
            else:
                schedule.admit(fit_units(run.specs, self.data, self.folds[1:]))

    def _neighbours(self, runs: Sequence[Run], weights: Floats) -> Iterator[tuple[Run, Proposal]]:
        """New variations, shared out between the runs by their weight in the blend."""
        sizer = self._sizer(MAIN if len(self.rounds) == 1 else LATER)
        random = np.random.default_rng([self.data.seed, len(self.rounds)])
        tried = {run_key(spec) for spec in self.board.singles().values()}
        turns = np.zeros(len(runs))
        for _ in range(ROUND_PROPOSALS):
            index = int(np.argmax(weights / (2 * turns + 1)))
            turns[index] += 1
            run = runs[index]
            proposal = portfolio.neighbour(run.spec, run.cut_short, sizer, random)
            if proposal and (key := run_key(proposal[0])) not in tried:
                tried.add(key)
                yield run, proposal

    def _runs(self, folds: int) -> list[Run]:
        runs = evidence.runs(self.board, folds)
        return [run for run in runs if run.spec.features == self.features]

    def _stalled(self, runs: Sequence[Run], loss: float) -> bool:
        if len(self.rounds) <= PATIENCE:
            return False
        recent = self.rounds[-PATIENCE]
        known = {name for each in self.done if each.round < recent for name in each.unit.candidates}
        earlier = [run for run in runs if run.id in known]
        return bool(earlier) and loss >= (1 - GAIN) * evidence.blended(self.board, earlier)[1]

    def _add_blend(self) -> None:
        """Members are chosen by their own errors. Choosing by weight would flatter the blend's."""
        runs = self._runs(len(self.folds))
        families = {name: count() for name in {run.spec.family for run in runs}}
        runs.sort(key=lambda run: run.loss)
        # Each family's best comes first, so that weaker but different models are kept.
        runs = sorted(runs, key=lambda run: next(families[run.spec.family]))[:MAX_MEMBERS]
        while len(runs) > 1:
            weights, _ = evidence.blended(self.board, runs)
            if np.count_nonzero(weights) < 2:
                return
            costs = np.array([self.pace.export(run.spec) for run in runs]) * (weights > 0)
            if self.pace.wall(costs.tolist()) <= max(self.left, costs.max()):
                name = f"c{len(self.listed) + 1}"
                blend = Blend(members=[run.spec for run in runs])
                self.listed[name] = Candidate(id=name, spec=blend)
                return
            del runs[int(np.argmax(costs / (weights + 1e-9)))]

    def _sizer(self, share: float) -> Sizer:
        data = self.data
        one_fold = np.mean([len(fold.train) for fold in data.folds]) / len(data.final.train)
        fits = one_fold * (len(self.folds) + export_share(data, saved=len(self.folds) == 1))
        return Sizer(data, share * self.limit / float(fits))

    def _estimate(self, units: Sequence[Unit]) -> float:
        return sum(unit_seconds(unit, self.data) for unit in units)

    def _named(self, proposal: Proposal) -> dict[str, Single]:
        return {f"c{number}": spec for number, spec in enumerate(proposal, len(self.listed) + 1)}

    def _list(self, named: dict[str, Single]) -> None:
        self.listed |= {name: Candidate(id=name, spec=spec) for name, spec in named.items()}

    def _skip(self, run: Run, reason: str) -> None:
        self.listed |= {name: skipped(self.listed[name], reason) for name in run.specs}
