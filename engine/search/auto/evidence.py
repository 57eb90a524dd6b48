"""What the fits so far say: each run's best candidate, and what it adds to a blend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.evaluation.leaderboard import Leaderboard
from engine.search.blending import fit_weights, residual_losses, residuals_of
from schemas.candidates import Blend, Single

# The refit has more rows than a fold, so it bears a longer run: take the longest this close.
NEAR = 1.003
_WITHIN_A_RUN = {"boosting": "iterations", "polynomial": "lambda_"}


def run_key(spec: Single) -> str:
    """Equal for specs that are proposed together."""
    varied = _WITHIN_A_RUN.get(spec.family)
    return spec.replace(**{varied: 1}).key if varied else spec.key


@dataclass(frozen=True)
class Run:
    specs: dict[str, Single]
    # Of its best candidate.
    id: str
    spec: Single
    residuals: Floats
    loss: float
    cut_short: bool


def runs(board: Leaderboard, folds: int) -> list[Run]:
    """The runs that have been fitted on the first `folds` folds, judged on those."""
    data = board.data
    rows = np.concatenate([fold.cv for fold in data.folds[:folds]])
    grouped: dict[str, list[tuple[str, Single, Floats]]] = {}
    for candidate in board.listed:
        if isinstance(candidate.spec, Blend) or candidate.state == "skipped":
            continue
        fits = [fit for fit in board.fits[candidate.id] if fit.score.fold < folds]
        kept = [fit.cv_predictions for fit in fits if fit.cv_predictions is not None]
        if len(kept) == folds:
            residuals = residuals_of(data, rows, np.concatenate(kept))
            entry = (candidate.id, candidate.spec, residuals)
            grouped.setdefault(run_key(candidate.spec), []).append(entry)

    found = []
    for entries in grouped.values():
        losses = np.array([residual_losses(data, residuals).mean() for *_, residuals in entries])
        best = int(losses.argmin())
        cut_short = entries[0][1].family == "boosting" and best == len(entries) - 1
        if entries[0][1].family == "boosting":
            best = int(np.flatnonzero(losses <= NEAR * losses[best])[-1])
        specs = {name: spec for name, spec, _ in entries}
        found.append(Run(specs, *entries[best], losses[best], cut_short))
    return found


def blended(board: Leaderboard, members: Sequence[Run]) -> tuple[Floats, float]:
    """Each run's weight in their blend, and the blend's loss."""
    residuals = np.array([run.residuals for run in members])
    weights = fit_weights(board.data, residuals)
    return weights, float(residual_losses(board.data, weights @ residuals).mean())


def clearly_worse(board: Leaderboard, run: Run, best: Run) -> bool:
    """By two standard errors of the rows' paired differences."""
    excess = residual_losses(board.data, run.residuals) - residual_losses(
        board.data, best.residuals
    )
    return bool(excess.mean() > 2 * excess.std() / len(excess) ** 0.5)
