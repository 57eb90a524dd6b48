"""How often the intervals, ties and advice are right, on problems where the truth is known.

python -m benchmarks.trust [intervals] [ties] [advice] [real_splits] [real_advice]
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from benchmarks import trust_advice, trust_splits
from benchmarks.timing import print_header, print_row
from benchmarks.trust_problems import PROBLEMS, Problem
from engine.context import never_cancelled
from engine.data.training_data import Fold
from engine.evaluation.cv_results import trial
from engine.evaluation.metrics import metrics_for
from schemas.candidates import AnySingle
from tests import errors
from tests.errors import error_interval
from tests.inline import rows_of, run_inline
from tests.training_data import make_data

FRESH_ROWS = 20_000
TEST_ROWS = (40, 200, 2_000)
TABLE_ROWS = (100, 300, 1_000, 5_000, 20_000)
CANDIDATE = TypeAdapter(AnySingle)


@dataclass(frozen=True)
class Check:
    claim: str
    problem: Problem
    holds: bool


class Run:
    """A whole job on a fresh table, and the means to learn any candidate's true error."""

    def __init__(self, problem, rows, seed, **spec):
        random = np.random.default_rng([PROBLEMS.index(problem), rows, seed])
        # The job's table, the rows that `more_data` would add, and the rows that tell the truth.
        x, y = problem.draw(4 * rows + FRESH_ROWS, random)
        columns = {f"x{index}": values[:rows] for index, values in enumerate(x.T)}
        outcome = run_inline(columns | {"y": y[:rows]}, target="y", **spec)
        self.result, self.rows = outcome.result, rows
        self.train = np.flatnonzero(rows_of(outcome)["part"] == "train")
        self.fresh = np.arange(4 * rows, len(y))
        # A fit's seed follows from its fold's index, and after k folds the refit's is k.
        self.index = spec.get("split", {}).get("folds") or 0
        self.world = make_data(x, y, metric=self.result.metric)

    def truth(self, specs, more_rows=0):
        """Each candidate, fitted as the job would fit it and scored on the fresh rows."""
        train = np.concatenate([self.train, self.rows + np.arange(more_rows)])
        fold = Fold(self.index, train, self.fresh)
        return trial(specs, [fold], replace(self.world, folds=[fold]), never_cancelled)


def metrics_of(problem):
    return metrics_for("classification" if problem.kind.classes else "regression")


def grid(problem):
    top = 2 if problem.kind.columns > 6 else 3 if problem.kind.columns > 2 else 6
    return [{"family": "polynomial", "degree": list(range(1, top + 1)), "lambda": [0.01, 1, 100]}]


def intervals(problems=PROBLEMS, winners=2, draws=25):
    """Each winner meets many test sets, drawn as a job draws them: stratified for classes."""
    for problem in problems:
        for seed in range(winners):
            run = Run(
                problem, (200, 2_000)[seed % 2], seed, candidates=grid(problem), diagnose=False
            )
            y = run.world.y[run.fresh]
            predicted = run.truth({"winner": run.result.selected.spec})["winner"].cv_predictions
            yield from covered(problem, y, predicted, draws, np.random.default_rng(seed))


def covered(problem, y, predicted, draws, random):
    for metric in metrics_of(problem):
        truth = errors.error(metric, y, predicted)
        for size in TEST_ROWS:
            for _ in range(draws):
                rows = random.integers(len(y), size=5 * size)
                if problem.kind.classes:
                    rows = rows[y[rows].argsort(kind="stable")]
                rows = rows[random.integers(5) :: 5]
                if interval := error_interval(metric, y[rows], predicted[rows], None, False):
                    holds = interval[0] <= truth <= interval[1]
                    yield Check(f"The interval holds the truth: {size:,} test rows", problem, holds)
                    yield Check(f"The interval holds the truth: {metric}", problem, holds)


def ties(problems=PROBLEMS, sizes=(100, 200, 300, 500, 1_000, 5_000, 5_000)):
    for number, problem in enumerate(problems):
        for seed, rows in enumerate(sizes):
            metric = metrics_of(problem)[(number + seed) % len(metrics_of(problem))]
            split = {"folds": 5} if rows == 200 else {}
            spec = {"metric": metric, "candidates": grid(problem), "split": split}
            run = Run(problem, rows, seed, diagnose=False, **spec)
            fitted = {
                each.id: each.spec for each in run.result.candidates if each.state == "fitted"
            }
            errors = {name: each.cv_error for name, each in run.truth(fitted).items()}
            kept, best = {run.result.selected.id, *run.result.tied}, min(errors.values())
            holds = any(errors[name] == best for name in kept)
            yield Check("The truly best candidate is selected or tied", problem, holds)
            for name, error in errors.items() if run.result.rows.cv == 1_000 else ():
                if error >= 1.25 * best:
                    yield Check(
                        "1,000 cv rows reject one 25% worse or more", problem, name not in kept
                    )
                if 1.25 * best <= error < 1.5 * best:
                    yield Check("Of those, the ones 25% to 50% worse", problem, name not in kept)


def first_attempts(problem, rows):
    """Searches that leave something to advise: too plain, too rich, too damped, and trees."""
    wide, narrow = problem.kind.columns > 6, problem.kind.columns < 3
    rich = {"family": "polynomial", "degree": 2 if wide else 8 if narrow else 3, "lambda": 0.001}
    attempts = [
        [{"family": "polynomial", "lambda": 0.001}],
        [rich],
        [{"family": "polynomial", "degree": 2, "lambda": rows / 2}],
        grid(problem),
    ]
    if rows <= 1_000:
        attempts += [
            [{"family": "boosting", "iterations": 40}],
            [{"family": "forest", "trees": 20}],
        ]
    return attempts


def advice(problems=PROBLEMS, sizes=(100, 300, 300, 300, 1_000, 1_000, 1_000, 5_000, 20_000)):
    for number, problem in enumerate(problems):
        for seed, rows in enumerate(sizes):
            attempts, choices = first_attempts(problem, rows), metrics_of(problem)
            # Half of the jobs use the default metric.
            metric = choices[(number + seed) // 2 % len(choices) if (number + seed) % 2 else 0]
            spec = {
                "metric": metric,
                "candidates": attempts[(number // 3 + 2 * number + seed) % len(attempts)],
                "split": {"folds": 5} if seed % 4 == 2 else {},
            }
            yield from judged(problem, Run(problem, rows, seed, **spec))


def judged(problem, run):
    more_data, *others = run.result.diagnosis.actions
    winner = {"winner": run.result.selected.spec}
    tried = {
        each.action: CANDIDATE.validate_python(each.spec["candidates"][0])
        for each in others
        if each.advice == "try" and each.spec
    }
    errors = {name: each.cv_error for name, each in run.truth(winner | tried).items()}
    for action in tried:
        yield Check("A `try` lowers the true error", problem, errors[action] < errors["winner"])
    if run.rows >= 300:
        yield Check("`more_data` answers, from 300 rows", problem, more_data.advice != "unknown")
    if more_data.advice != "unknown":
        fall = 1 - run.truth(winner, 3 * len(run.train))["winner"].cv_error / errors["winner"]
        right = fall >= 0.02 if more_data.advice == "try" else fall <= 0.10
        yield Check("`more_data` is right", problem, right)


def shares(checks, key=lambda check: check.claim):
    """For each key, the share of the checks that hold, and their number."""
    grouped = defaultdict(list)
    for check in checks:
        grouped[key(check)].append(check.holds)
    return {name: (fmean(holds), len(holds)) for name, holds in grouped.items()}


def report(checks):
    for claim in shares(checks):
        own = [check for check in checks if check.claim == claim]
        apart = shares(own, lambda check: check.problem.kind.held_aside)
        by_problem = shares(own, lambda check: check.problem.name)
        worst = min(by_problem, key=lambda name: by_problem[name][0])
        cells = [shares(own)[claim], apart.get(False), apart.get(True), by_problem[worst]]
        texts = [f"{cell[0]:.1%} of {cell[1]:,}" if cell else "none" for cell in cells]
        print_row(claim, *texts[:3], f"{texts[3]}: {worst}")


if __name__ == "__main__":
    cases = {"intervals": intervals, "ties": ties, "advice": advice}
    real = {"real_splits": trust_splits.main, "real_advice": trust_advice.main}
    print_header("Claim", "All", "Tuned on", "Held aside", "Worst problem")
    with threadpool_limits(1):
        for case in sys.argv[1:] or [*cases, *real]:
            if case in real:
                real[case]()
            else:
                report(list(cases[case]()))
