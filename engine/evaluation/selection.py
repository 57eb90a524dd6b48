"""Choosing the winner, by cv error alone."""

from collections.abc import Container, Sequence
from statistics import NormalDist

from engine.evaluation.cv_results import CvResult
from engine.evaluation.leaderboard import Leaderboard
from engine.evaluation.sampling import mean_error
from engine.evaluation.ties import standard_error, tied
from engine.families import family_of
from engine.wording import figure
from schemas.candidates import Blend
from schemas.results import Selected
from schemas.spec import Spec

# Errors this close, relative to their size or to the baseline's, differ only by rounding.
ROUNDING = 1e-10
# In standard errors of the paired difference from its best member.
BLEND_MARGIN = 1.25


def select(
    board: Leaderboard, spec: Spec, baseline: CvResult, answers: Container[str]
) -> tuple[CvResult, Selected]:
    """`answers` holds the id of what each search of `auto` ended with."""
    fitted = board.fitted
    if len(fitted) == 1:
        return _chosen(fitted[0], "It is the only candidate that was fitted.")
    eligible = [each for each in fitted if _earns_its_place(each, board)]
    lowest = min(each.cv_error for each in eligible)
    floor = ROUNDING ** (board.data.metric.miss_power / board.data.metric.root)
    level = _within(eligible, lowest * (1 + ROUNDING) + floor * baseline.cv_error)
    winner = min(level, key=lambda each: (_size(each), each.candidate.train_error or 0.0))
    error = f"cv error ({figure(lowest)})"

    if spec.selection == "one_standard_error":
        near = _within(eligible, winner.cv_error + (standard_error(winner, board.data) or 0.0))
        simplest = min(
            near, key=lambda each: (_size(each), -_penalty(each), each is not winner, each.cv_error)
        )
        reason = f"It is the simplest candidate within one standard error of the lowest {error}."
        return _chosen(simplest, reason)
    # The lowest of a search's many cv errors is partly luck, which its blend has not had.
    searched = [each for each in fitted if each.candidate.id in answers]
    answer = min(searched, key=lambda each: each.cv_error, default=winner)
    exact = lowest <= floor * baseline.cv_error
    if answer is not winner and not exact:
        if answer.cv_error <= lowest:
            return _chosen(answer, f"It has the lowest cv error ({figure(answer.cv_error)}).")
        if answer.candidate.id in tied(winner, fitted, board.data):
            reason = f"The search ended with it, and the lowest {error} is not clearly better."
            return _chosen(answer, reason)
    if len(level) > 1:
        tiebreak = "the fewest parameters"
        if sum(_size(each) == _size(winner) for each in level) > 1:
            tiebreak += ", then the lowest train error"
        reason = f"Of the {len(level)} candidates with the lowest {error}, it has {tiebreak}."
    elif any(each.cv_error < lowest for each in fitted):
        reason = f"It has the lowest {error} but for a blend that is not clearly better."
    else:
        reason = f"It has the lowest {error} of the {len(fitted)} candidates fitted."
    return _chosen(winner, reason)


def _within(cv_results: Sequence[CvResult], error: float) -> list[CvResult]:
    return [each for each in cv_results if each.cv_error <= error]


def _size(cv_result: CvResult) -> int:
    return cv_result.candidate.parameters or 0


def _penalty(cv_result: CvResult) -> float:
    spec = cv_result.candidate.spec
    return 0.0 if isinstance(spec, Blend) else family_of(spec).penalty_of(spec)


def _earns_its_place(cv_result: CvResult, board: Leaderboard) -> bool:
    """A blend must beat its best listed member by more than chance would."""
    if not isinstance(cv_result.candidate.spec, Blend):
        return True
    names = {name for name, _ in board.members(cv_result.candidate)}
    members = [each for each in board.fitted if each.candidate.id in names]
    if not members:
        return True
    best = min(members, key=lambda each: each.cv_error)
    gains, sizes = best.losses - cv_result.losses, board.data.block_sizes
    # The best of several equal members owes part of its error to luck (Blom's expected maximum),
    # which the blend, scored on rows that did not set its weights, has had to make up already.
    equals = 1 + len(tied(best, [each for each in members if each is not best], board.data))
    luck = NormalDist().inv_cdf((equals - 0.375) / (equals + 0.25))
    needed = max(0.0, BLEND_MARGIN - luck)
    clear = len(sizes) > 1 and gains.sum() / sizes.sum() > needed * mean_error(gains, sizes)
    return cv_result.cv_error < best.cv_error * (1 - ROUNDING) and bool(clear)


def _chosen(winner: CvResult, reason: str) -> tuple[CvResult, Selected]:
    candidate = winner.candidate
    return winner, Selected(
        id=candidate.id,
        spec=candidate.spec,
        train_error=candidate.train_error,
        cv_error=candidate.cv_error,
        weights=candidate.weights,
        reason=reason,
    )
