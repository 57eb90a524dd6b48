"""The blend that a search ends with: one that can be refitted in time, and served."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from engine.data.derived import stored_bytes
from engine.evaluation.leaderboard import Leaderboard
from engine.families import family_of
from engine.search.auto import evidence
from engine.search.auto.evidence import Run
from engine.search.auto.pace import Pace

MOST_MEMBERS = 32
# Of `model.onnx`, by an estimate that may be a little low.
MOST_BYTES = 42e6


def blend_members(
    runs: Sequence[Run], board: Leaderboard, pace: Pace, left: float, most: int
) -> list[Run]:
    """Members are chosen by their own errors. Choosing by weight would flatter the blend's.

    Where one run would take all the weight, it is the only member.
    """
    # Each kind's best comes first, so that weaker but different models are kept.
    places: dict[object, count[int]] = defaultdict(count)
    members = sorted(runs, key=lambda run: run.loss)
    members = sorted(members, key=lambda run: next(places[evidence.kind(run.spec)]))
    members = members[: max(1, min(MOST_MEMBERS, most))]
    while len(members) > 1:
        weights, _ = evidence.blended(board.data, members)
        if np.count_nonzero(weights) == 1:
            return [members[int(weights.argmax())]]
        used = weights > 0
        seconds = np.array([pace.export(run.spec) for run in members]) * used
        sizes = np.array([_bytes(run, board) for run in members]) * used
        # Derived columns are stored once, however many members have them.
        derived = max(stored_bytes(run.spec, board.data) for run in np.array(members)[used])
        if pace.wall(seconds.tolist()) > max(left, seconds.max()):
            del members[int(np.argmax(seconds / (weights + 1e-9)))]
        elif sizes.sum() + derived > MOST_BYTES:
            del members[int(np.argmax(sizes / (weights + 1e-9)))]
        else:
            break
    return members


def _bytes(run: Run, board: Leaderboard) -> float:
    """Of the refit, which has more rows than a fold and may be larger by as much."""
    data, parameters = board.data, max(fit.score.parameters for fit in board.fits[run.id])
    growth = len(data.final.train) / len(data.folds[-1].train)
    return growth * parameters * family_of(run.spec).parameter_bytes
