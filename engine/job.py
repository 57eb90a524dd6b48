"""One job, round by round: fit the candidates, export and diagnose the winner, then score it.

Any worker can take any step, because each follows from the plan, the table and the finished units.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine import finish
from engine.context import Context
from engine.data.preparation import Prepared, prepare, read_needed
from engine.defaults import settle
from engine.evaluation import cv_results
from engine.evaluation.findings import before_search
from engine.evaluation.leaderboard import Leaderboard
from engine.export.final_fit import run_export
from engine.search.auto import rounds
from engine.search.budget import TimeBudget
from engine.search.fitting import run_fit
from engine.search.limits import SizeLimits
from engine.search.scoring import Scored
from engine.search.stored_fits import read_fits
from engine.search.units import requested_units
from schemas.errors import ProblemError
from schemas.results import Baseline, Candidate, Result, Rows
from schemas.work import Done, FoldScore, Outcome, Output, Plan, Round, Unit


class JobRunner:
    def __init__(self, plan: Plan, parquet: bytes) -> None:
        self.plan = plan
        self._parquet = parquet
        self._fits: dict[str, list[Scored]] = {}

    @cached_property
    def prepared(self) -> Prepared:
        """Reading it also settles the plan."""
        if self.plan.is_settled:
            prepared = prepare(self.plan, self._parquet)
        else:
            self.plan, prepared = settle(self.plan, read_needed(self.plan, self._parquet))
        self._parquet = b""
        return prepared

    def advance(
        self, previous: Result | None, done: Sequence[Done], context: Context
    ) -> Round | Outcome:
        """What follows the units in `done`. `previous` is the result of their last round."""
        try:
            result = previous or self._outline()
        except ProblemError as error:
            return Outcome(self._result(), error=error.problem)
        data = self.prepared.data
        fits = [fit for each in done for fit in self._read(each, context)]
        board = Leaderboard(result.candidates, fits, data)
        budget = self._budget(context)
        if done and done[-1].unit.kind != "fit":
            return finish.close(self.plan, self.prepared, result, board, done, budget, self._sizes)

        units = [] if done else requested_units(board.singles(), data, budget.limit)
        answers: list[str] = []
        if self.plan.searches:
            step = rounds.next_round(self.plan, board, done, budget, self._sizes)
            board, units, answers = step.board, step.units + units, step.answers
        if not units:
            return finish.choose(self.plan, result, board, done, budget, answers)
        listed = result.model_copy(update={"candidates": board.candidates})
        return Round(listed, units, len(data.folds), None if previous else self.plan)

    def run(self, unit: Unit, context: Context) -> Output:
        prepared, spec, data = self.prepared, self.plan.spec, self.prepared.data
        if unit.kind == "fit":
            alone = len(self.plan.candidates) == 1 and not data.blending
            return run_fit(unit, data, self._budget(context), alone)
        if unit.kind == "export":
            return run_export(unit, prepared, finish.predicted_rows(prepared, spec), context)
        return finish.run_diagnosis(unit, data, spec, self._budget(context), self._sizes)

    def _budget(self, context: Context) -> TimeBudget:
        return TimeBudget.start(self.plan.spec.time_limit or 0.0, self.prepared, context)

    @cached_property
    def _sizes(self) -> SizeLimits:
        plan = self.plan
        return SizeLimits(plan.spec, plan.columns, self.prepared.table.rows, plan.limits)

    def _result(self) -> Result:
        spec = self.plan.spec
        assert spec.task and spec.metric
        return Result(
            task=spec.task,
            metric=spec.metric,
            rows=Rows(train=0, cv=0, test=0),
            baseline=Baseline(train_error=None, cv_error=None),
        )

    def _outline(self) -> Result:
        """All that is known before any fit."""
        prepared = self.prepared
        spec = self.plan.spec
        if not prepared.data.table.columns:
            detail = "No feature varies in the training rows. Add a column that does."
            raise ProblemError("no_features", detail)
        baseline = cv_results.baseline(prepared.data).candidate
        if baseline.state == "failed":
            detail = f"{spec.target!r} is too large to square. Rescale it, or take its logarithm."
            raise ProblemError("target_too_large", detail)
        if spec.split.has_cv and baseline.cv_error is None:
            detail = f"The cv rows hold one class, so they have no {spec.metric}. Use `folds`."
            raise ProblemError("metric_undefined", detail)
        specs = self.plan.listed
        update = {
            "rows": prepared.rows,
            "baseline": Baseline(train_error=baseline.train_error, cv_error=baseline.cv_error),
            "candidates": [Candidate(id=f"c{n}", spec=each) for n, each in enumerate(specs, 1)],
            "findings": [
                *self.plan.findings,
                *prepared.findings,
                *before_search(prepared.data, spec),
            ],
        }
        return self._result().model_copy(update=update)

    def _read(self, done: Done, context: Context) -> list[Scored]:
        unit = done.unit
        if unit.kind == "fit" and done.failure:
            nothing = np.zeros(len(self.prepared.data.block_sizes))
            return [
                Scored(FoldScore(candidate=name, fold=unit.folds[0], failure=done.failure), nothing)
                for name in unit.candidates
            ]
        if not done.scores:
            return []
        if unit.key not in self._fits:
            self._fits[unit.key] = read_fits(done, context.read(unit.key))
        return self._fits[unit.key]
