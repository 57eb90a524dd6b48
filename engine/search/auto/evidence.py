"""What the fits so far say: each run's best candidate, and what it adds to a blend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.training_data import TrainingData
from engine.evaluation.leaderboard import Leaderboard
from engine.families import family_of
from engine.search.blending import fit_weights, mean_residual_loss, residual_losses, residuals_of
from schemas.candidates import Blend, Single

# The refit has more rows than a fold, so it bears a longer run: take the longest this close.
NEAR = 1.003


def run_key(spec: Single) -> str:
    """Equal for specs that are proposed together."""
    varied = family_of(spec).shared_parameter
    return spec.replace(**{varied: 1}).key if varied else spec.key


def kind(spec: Single) -> tuple[object, ...]:
    """Equal for specs that tend to make the same mistakes."""
    return spec.family, bool(spec.crossed_columns), bool(spec.paired_columns)


@dataclass(frozen=True)
class Run:
    specs: dict[str, Single]
    # Of its best candidate.
    id: str
    spec: Single
    # Out of fold, on these rows.
    rows: Ints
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

    return [_run(entries, data, rows) for entries in grouped.values()]


def _run(entries: Sequence[tuple[str, Single, Floats]], data: TrainingData, rows: Ints) -> Run:
    losses = np.array([mean_residual_loss(data, rows, residuals) for *_, residuals in entries])
    best, cut_short = int(losses.argmin()), False
    if family_of(entries[0][1]).gains_with_length:
        cut_short = best == len(entries) - 1
        best = int(np.flatnonzero(losses <= NEAR * losses[best])[-1])
    name, spec, residuals = entries[best]
    specs = {name: spec for name, spec, _ in entries}
    return Run(specs, name, spec, rows, residuals, losses[best], cut_short)


def blended(data: TrainingData, members: Sequence[Run]) -> tuple[Floats, float]:
    """Each run's weight in their blend, and the blend's loss."""
    rows, residuals = members[0].rows, np.array([run.residuals for run in members])
    weights = fit_weights(data, rows, residuals)
    return weights, mean_residual_loss(data, rows, weights @ residuals)


def clearly_worse(data: TrainingData, run: Run, best: Run) -> bool:
    """By two standard errors of the rows' paired differences."""
    excess = residual_losses(data, run.residuals) - residual_losses(data, best.residuals)
    excess *= data.weights[run.rows]
    return bool(excess.mean() > 2 * excess.std() / len(excess) ** 0.5)
