"""One step of a job's searches: they share its time equally, and each ends with its own answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.evaluation.leaderboard import Leaderboard
from engine.search import costs
from engine.search.auto.answer import blend_members
from engine.search.auto.pace import measure
from engine.search.auto.search import Search
from engine.search.budget import TimeBudget
from engine.search.limits import SizeLimits
from schemas.work import Done, Plan, Unit


@dataclass(frozen=True)
class Step:
    # With this round's proposals.
    board: Leaderboard
    units: list[Unit]
    # Once there are no more units, the id of each search's answer.
    answers: list[str]


def fold_count(rows: int, time_limit: float) -> int | None:
    """Fewer folds leave more time for each fit. None means one cv set, and so no refit."""
    rows_a_second = rows / time_limit
    if rows_a_second <= 150:
        return 5
    return 3 if rows_a_second <= 10_000 else None


def next_round(
    plan: Plan, board: Leaderboard, done: Sequence[Done], budget: TimeBudget, sizes: SizeLimits
) -> Step:
    listed = {each.id: each for each in board.listed}
    pace = measure(board.data, done, budget.spent)
    # The diagnosis runs beside the exports.
    diagnosis = budget.for_diagnosis(budget.limit) / pace.workers if plan.spec.diagnose else 0
    blending = costs.seconds(costs.blending(board.data.table.rows, board.data.classes))
    count = len(plan.searches)
    limit, left = budget.for_fits / count, budget.left / count
    # Until there is an answer, no time is kept for blending it or for its diagnosis.
    if done:
        left -= diagnosis / count + blending
    searches = [
        Search(each, board, listed, done, sizes, pace, limit, left) for each in plan.searches
    ]
    units, answers = [unit for search in searches for unit in search.propose()], []
    for search in searches if not units else ():
        members = blend_members(search.runs(), board, pace, left, sizes.limits.max_candidates - 1)
        if members:
            answers.append(members[0].id if len(members) == 1 else search.list_blend(members))
    return Step(board.relisted(list(listed.values())), units, answers)
