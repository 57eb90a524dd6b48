"""`auto`: proposes candidates round by round. It owns no fitting code."""

from collections.abc import Sequence

from schemas.candidates import Auto, Blend, Boosting, Forest, Polynomial
from schemas.results import Candidate
from schemas.spec import Spec
from schemas.work import Done, Unit
from worker.engine.clock import Clock
from worker.engine.fitting import fit_units
from worker.engine.leaderboard import Leaderboard


def search(
    auto: Auto, spec: Spec, board: Leaderboard, done: Sequence[Done], clock: Clock
) -> tuple[Leaderboard, list[Unit]]:
    if done:
        return board, []
    specs = [Polynomial().replace(lambda_=1.0), Boosting(), Forest(extra_random=True)]
    specs = [each.replace(features=auto.features) for each in specs]
    start = len(board.listed) + 1
    new = [
        Candidate(id=f"c{n}", spec=s) for n, s in enumerate([*specs, Blend(members=specs)], start)
    ]
    units = fit_units({c.id: c.spec for c in new[:-1]}, board.study, range(len(board.study.folds)))
    fits = [fit for fits in board.fits.values() for fit in fits]
    return Leaderboard([*board.listed, *new], fits, board.study), units
