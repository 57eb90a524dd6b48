"""Running a fit unit, for as long as the time budget allows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from engine.context import never_cancelled
from engine.data.derived import derive_text
from engine.data.training_data import Fold, TrainingData
from engine.families import family_of
from engine.search import scoring
from engine.search.budget import OutOfTime, TimeBudget
from engine.search.scoring import Scored
from engine.search.stored_fits import FitWriter
from engine.search.units import export_share
from schemas.candidates import Single
from schemas.transforms import CandidateTransforms
from schemas.work import Output, Unit


def run_fit(unit: Unit, data: TrainingData, budget: TimeBudget, alone: bool) -> Output:
    """A candidate that is `alone` in its job wins, and its export stores its transforms."""
    folds = [data.folds[index] for index in unit.folds]
    own_share = export_share(data, saved=data.final in folds) / len(folds)
    reserved = unit.margin or budget.context.reserve
    # A fold's text is learnt once for all candidates, so its time says nothing about these.
    used = data.using(next(iter(unit.candidates.values())))
    with suppress(OutOfTime):
        for fold in folds:
            derive_text(used, fold, budget.keeping(reserved, 0.0).check)
    budget = budget.restarted().keeping(reserved, own_share)
    writer, reserve, elapsed = FitWriter(data), 0.0, 0.0
    for fit, export_seconds in _fits_in_time(unit.candidates, folds, data, budget):
        writer.add(fit)
        reserve, elapsed = max(reserve, export_seconds), budget.elapsed
    if not writer.scores:
        return Output(out_of_time=budget.expired)

    # Made here and not at the close, where their time would grow with the candidates, unchecked.
    last = data.folds[-1].index
    ended = [each.candidate for each in writer.scores if each.fold == last and not each.failure]
    if ended and not alone:
        writer.add_transforms(_transforms({name: unit.candidates[name] for name in ended}, data))
    each_seconds = elapsed / len(writer.scores)
    scores = [score.model_copy(update={"seconds": each_seconds}) for score in writer.scores]
    return Output(scores, writer.blob(), reserve, budget.expired)


def _fits_in_time(
    candidates: Mapping[str, Single], folds: Sequence[Fold], data: TrainingData, budget: TimeBudget
) -> Iterator[tuple[Scored, float]]:
    """Each fit that could still be exported if it won, with the seconds that this would take."""
    with suppress(OutOfTime):
        budget.check()
        for fit in scoring.score(candidates, folds, data, budget.check):
            share = 0.0 if fit.score.failure else export_share(data, fit.saved is not None)
            seconds = share * budget.elapsed / len(folds)
            if seconds and seconds > budget.left + budget.closing:
                return
            yield fit, seconds


def _transforms(candidates: Mapping[str, Single], data: TrainingData) -> CandidateTransforms:
    specs = list(candidates.values())
    used = derive_text(data.using(specs[0]), data.final, never_cancelled).data
    made = family_of(specs[0]).fitter().transforms(specs, used)
    found = CandidateTransforms.of(dict(zip(candidates, made, strict=True)))
    return found.model_copy(
        update={"distinct": [each.with_bound_of(specs[0]) for each in found.distinct]}
    )
