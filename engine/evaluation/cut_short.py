"""Whether the search lost out to the clock."""

from collections.abc import Callable, Sequence

from engine.evaluation.follow_up import next_job
from engine.evaluation.leaderboard import OUT_OF_TIME
from schemas.candidates import Single
from schemas.results import Candidate, Finding
from schemas.work import Plan

# `auto` means to fill its time, and its last round often overruns. It is cut short when the clock
# takes this share of the estimated work that it did not itself give up on.
LOST_SHARE = 0.4
MORE_TIME = 4


def search_cut_short(
    plan: Plan, candidates: Sequence[Candidate], seconds: Callable[[list[Single]], float]
) -> Finding | None:
    """`candidates` holds those that the spec lists, and then those that `auto` proposed."""
    requested, proposed = candidates[: len(plan.listed)], candidates[len(plan.listed) :]
    singles = [(each, each.spec) for each in proposed if isinstance(each.spec, Single)]
    lost = seconds([spec for each, spec in singles if each.reason == OUT_OF_TIME])
    fitted = seconds([spec for each, spec in singles if each.state == "fitted"])
    starved = lost > LOST_SHARE * (lost + fitted)
    if not starved and not _lost(requested):
        return None
    limit, most = plan.spec.time_limit or 0.0, plan.limits.max_time_limit
    message = (
        f"The time limit of {limit:g} s came before {_lost(candidates):,} of the "
        f"{len(candidates):,} candidates were fitted, and one of them may be much better. "
    )
    if limit >= most:
        message += (
            "The service allows no more, so run the job when it is less busy, or ask for less."
        )
        return Finding(code="search_cut_short", message=message)
    longer = min(MORE_TIME * limit, most)
    message += f"Raise `time_limit` to {longer:g}, or run the job when the machine is less busy."
    job = next_job(plan.spec, time_limit=longer)
    return Finding(code="search_cut_short", message=message, spec=job)


def _lost(candidates: Sequence[Candidate]) -> int:
    return sum(each.reason == OUT_OF_TIME for each in candidates)
