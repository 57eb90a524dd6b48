"""Trying each action on the cv rows, in place of guessing."""

from collections.abc import Iterator, Sequence

from engine.diagnosis import changes
from engine.diagnosis.evidence import Allows, Contrast, Trial
from engine.diagnosis.experiments import Experiments, Size
from engine.diagnosis.reference import Relevance
from engine.families import family_of
from engine.families.base import Change, Changes
from schemas.candidates import Blend, Single
from schemas.diagnosis import ActionName
from schemas.results import Candidate, Result

# A neighbour in the search settles a question about lambda if it is within this factor.
NEAR = 10.5


def searched(experiments: Experiments, result: Result) -> dict[ActionName, Trial]:
    """The actions that the search has tried already, with a close neighbour that lost."""
    model, error = experiments.model, experiments.winner.cv_error
    if experiments.stand_in:
        return {}
    found: dict[ActionName, Trial] = {}
    losers = [each for each in result.candidates if (each.cv_error or 0) >= error]
    for candidate in sorted(losers, key=lambda each: each.cv_error or 0):
        if (step := _step(model, candidate)) and step[0] not in found:
            after = candidate.cv_error or 0.0
            contrast = Contrast(error, after, 0.0, after)
            found[step[0]] = Trial(step[1].description, step[1].spec, contrast, candidate.id)
    return found


def _step(model: Single, candidate: Candidate) -> tuple[ActionName, Change] | None:
    """The action that leads from the model to this candidate, if a small one does."""
    other = candidate.spec
    if isinstance(other, Blend) or other.family != model.family:
        return None
    family = family_of(model)
    ours, theirs = family.penalty_of(model), family.penalty_of(other)
    if ours != theirs and 0 < max(ours, theirs) <= NEAR * min(ours, theirs):
        change = family.with_penalty(model, theirs)
        if family.with_penalty(other, theirs).spec.key == change.spec.key:
            return "increase_lambda" if theirs > ours else "decrease_lambda", change
    for next_degree in family.higher_degrees(model)[:1]:
        if next_degree.spec.key == other.key:
            return "polynomial_features", next_degree
    return None


def run(
    experiments: Experiments, relevance: Relevance | None, settled: set[ActionName], allows: Allows
) -> Iterator[tuple[ActionName, Trial | str]]:
    """Each action that can be tried, with its best change or the reason why none applies."""
    model, data = experiments.model, experiments.data
    proposals: dict[ActionName, Changes] = {
        "increase_lambda": family_of(model).more_penalty(model, experiments.rows),
        "decrease_lambda": family_of(model).less_penalty(model),
        "more_features": changes.all_columns(model, data),
        "fewer_features": changes.fewer_columns(model, data, relevance),
        "polynomial_features": changes.higher_degree(model, data),
    }
    waiting = []
    for action, proposed in proposals.items():
        if action in settled:
            continue
        if isinstance(proposed, str):
            yield action, proposed
        elif allowed := [change for change in proposed if allows(change.spec)]:
            waiting.append((action, allowed))
        elif proposed:
            yield action, f"With {proposed[0].description} the job would pass the service's limits."
    for position, (action, proposed) in enumerate(waiting):
        # Columns were ranked on the last fold's training rows, which the other folds score on.
        sizes = [
            size for size in experiments.sizes if size.folds == 1 or action != "fewer_features"
        ]
        # A fair share of what is left, or all of it if that buys nothing.
        for share in (1 / min(3, len(waiting) - position), 1.0):
            if trial := _best(experiments, proposed, sizes, share * experiments.left):
                yield action, trial
                break


def _best(
    experiments: Experiments, proposed: Sequence[Change], sizes: Sequence[Size], allowance: float
) -> Trial | None:
    """At the largest size where the likeliest change is affordable, with all others that are."""
    for size in sizes:
        left, affordable = allowance - experiments.entry_seconds(size), list[Change]()
        for change in proposed:
            if (seconds := experiments.seconds([change.spec], size)) <= left:
                left -= seconds
                affordable.append(change)
            elif not affordable:
                break
        if affordable:
            fitted = experiments.fit([change.spec for change in affordable], size)
            trials = [
                Trial(change.description, change.spec, contrast)
                for change, each in zip(affordable, fitted, strict=True)
                if (contrast := experiments.contrast(each, size))
            ]
            return max(trials, key=_merit, default=None)
    return None


def _merit(trial: Trial) -> tuple[bool, float]:
    return trial.contrast.helps, trial.contrast.gain
