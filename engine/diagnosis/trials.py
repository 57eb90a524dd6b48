"""Trying each action on the cv rows, in place of guessing.

Changes are screened on as many rows as the budget allows. A gain that rests on few cv rows, or on
one member of a blend, is then checked on every fold before it becomes advice.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from engine.diagnosis import changes
from engine.diagnosis.evidence import ONE_MEMBER, PROMISING, SIMPLER, Allows, Contrast, Trial
from engine.diagnosis.experiments import Experiments, Size
from engine.diagnosis.reference import Reference
from engine.evaluation.cv_results import CvResult
from engine.families import family_of
from engine.families.base import Change, Changes
from schemas.candidates import Blend, Single
from schemas.diagnosis import ActionName
from schemas.results import Candidate, Result

# A neighbour in the search settles a question about lambda if it is within this factor.
NEAR = 10.5
# With this many rows for each parameter, a sample is as good as the whole.
AMPLE_ROWS = 50
# Fewer of the job's cv rows than this cannot even rule a change out.
FEWEST_CV_ROWS = 100

FEW_ROWS = "which is too little evidence to rely on"
SAMPLE_BIAS = "but a sample favours the simpler model"
LUCK = "which may be the luck of the cv rows"


def searched(experiments: Experiments, result: Result) -> dict[ActionName, Trial]:
    """The actions that the search has tried already, with a close neighbour that lost."""
    if experiments.stand_in:
        return {}
    error, found = experiments.winner.cv_error, dict[ActionName, Trial]()
    scored = [(each.cv_error, each) for each in result.candidates if each.cv_error is not None]
    for after, candidate in sorted(scored, key=lambda pair: pair[0]):
        if after >= error and (step := _step(experiments.model, candidate)):
            action, change = step
            name = f"{change.description} (candidate {candidate.id})"
            trial = Trial(name, change.spec, Contrast(error, after, score=0.0), cv_error=after)
            found.setdefault(action, trial)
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


@dataclass(frozen=True)
class Screened:
    action: ActionName
    change: Change
    size: Size
    fitted: CvResult
    trial: Trial

    @property
    def deserves_check(self) -> bool:
        looks_good = self.trial.contrast.helps or self.trial.gain > PROMISING
        return looks_good and not self.trial.helps


@dataclass(frozen=True)
class Trials:
    experiments: Experiments
    # It ranks the columns.
    reference: Reference | None
    allows: Allows

    def run(self, settled: Container[ActionName]) -> Iterator[tuple[ActionName, Trial | str]]:
        """Each action's best change, or why none applies. A checked one comes a second time."""
        waiting = []
        for action, proposed in self._proposals().items():
            if action in settled:
                continue
            if isinstance(proposed, str):
                yield action, proposed
            elif allowed := [change for change in proposed if self.allows(change.spec)]:
                waiting.append((action, allowed))
            elif proposed:
                first = proposed[0].description
                yield action, f"With {first} the job would pass the service's limits."

        screened = []
        for position, (action, proposed) in enumerate(waiting):
            # A fair share of what is left, or all of it if that buys nothing.
            left = self.experiments.left
            fair = left / min(3, len(waiting) - position)
            if best := self._screen(action, proposed, fair) or self._screen(action, proposed, left):
                screened.append(best)
                yield action, best.trial
        for each in sorted(screened, key=lambda each: -each.trial.gain):
            if each.deserves_check:
                yield each.action, self._check(each)

    def _proposals(self) -> dict[ActionName, Changes]:
        model, data = self.experiments.model, self.experiments.data
        relevance = self.reference.mean_relevance() if self.reference else None
        return {
            "increase_lambda": family_of(model).more_penalty(model, self.experiments.rows),
            "decrease_lambda": family_of(model).less_penalty(model),
            "more_features": changes.all_columns(model, data),
            "fewer_features": changes.fewer_columns(model, data, relevance),
            "polynomial_features": changes.higher_degree(model, data),
        }

    def _screen(
        self, action: ActionName, proposed: Sequence[Change], allowance: float
    ) -> Screened | None:
        """At the largest size where the likeliest change is affordable, with all that are."""
        for size in self.experiments.sizes:
            if affordable := self._affordable(proposed, size, allowance):
                tried = [
                    Screened(action, change, size, fitted, trial)
                    for change, fitted in zip(affordable, self._fit(affordable, size), strict=True)
                    if (trial := self._trial(action, change, fitted, size))
                ]
                return max(tried, key=_merit, default=None)
        return None

    def _affordable(self, proposed: Sequence[Change], size: Size, allowance: float) -> list[Change]:
        if self._seconds(proposed[:1], size) > allowance:
            return []
        affordable = [proposed[0]]
        for change in proposed[1:]:
            if self._seconds([*affordable, change], size) <= allowance:
                affordable.append(change)
        return affordable

    def _check(self, screened: Screened) -> Trial:
        """The trial on every fold, or as it was if that would cost too much."""
        experiments, change, fitted = self.experiments, screened.change, screened.fitted
        size = experiments.whole if experiments.stand_in else experiments.thorough
        if size != screened.size:
            if not experiments.can_overdraw(self._seconds([change], size)):
                return screened.trial
            (fitted,) = self._fit([change], size)
        if experiments.stand_in:
            # It must beat the blend by itself. The suggested blend can give it all the weight.
            contrast = experiments.against_winner(fitted)
            if contrast and contrast.helps:
                return Trial(change.description, change.spec, contrast)
        checked = self._trial(screened.action, change, fitted, size) or screened.trial
        if screened.size == experiments.whole:
            return replace(checked, cv_error=screened.trial.cv_error)
        return checked

    def _seconds(self, proposed: Sequence[Change], size: Size) -> float:
        experiments, specs = self.experiments, [change.spec for change in proposed]
        seconds = experiments.entry_seconds(size) + experiments.seconds(specs, size)
        if self.reference and isinstance(proposed[0], changes.Narrowing):
            seconds += self.reference.seconds(size)
        return seconds

    def _fit(self, proposed: Sequence[Change], size: Size) -> list[CvResult]:
        narrowings = [change for change in proposed if isinstance(change, changes.Narrowing)]
        if narrowings:
            return [self._fit_narrowed(change.share, size) for change in narrowings]
        return self.experiments.fit([change.spec for change in proposed], size)

    def _fit_narrowed(self, share: float, size: Size) -> CvResult:
        assert self.reference
        model, part = self.experiments.model, self.experiments.part(size)
        rankings = [self.reference.relevance(fold, size) for fold in part.folds]
        specs = [changes.without_weakest(model, part, each, share).spec for each in rankings]
        return self.experiments.fit_each_fold(specs, size)

    def _trial(
        self, action: ActionName, change: Change, fitted: CvResult, size: Size
    ) -> Trial | None:
        experiments = self.experiments
        if not (contrast := experiments.against_control(fitted, size)):
            return None
        is_simpler = action in SIMPLER or change.spec.family != experiments.model.family
        if contrast.helps:
            doubt = self._doubt_of_gain(contrast, size, is_simpler)
        else:
            doubt = self._doubt_of_no_gain(contrast, size)
            is_starved = size.rows < AMPLE_ROWS * (fitted.candidate.parameters or 0)
            if not doubt and contrast.sample and is_starved and not is_simpler:
                doubt = SAMPLE_BIAS
        own_rows = size == experiments.whole and not experiments.stand_in
        cv_error = contrast.after if own_rows else None
        return Trial(change.description, change.spec, contrast, doubt, cv_error)

    def _doubt_of_gain(self, contrast: Contrast, size: Size, is_simpler: bool) -> str | None:
        experiments = self.experiments
        if experiments.stand_in:
            return ONE_MEMBER
        if size != experiments.thorough and not experiments.has_many_cv_rows(size):
            return FEW_ROWS
        if contrast.sample and is_simpler and contrast.after > experiments.winner.cv_error:
            return SAMPLE_BIAS
        return None

    def _doubt_of_no_gain(self, contrast: Contrast, size: Size) -> str | None:
        experiments = self.experiments
        if contrast.gain > PROMISING:
            return LUCK
        few = size.folds * experiments.cv_rows(size) < FEWEST_CV_ROWS
        if few and not experiments.is_representative(size):
            return FEW_ROWS
        return None


def _merit(screened: Screened) -> tuple[bool, float]:
    return screened.trial.contrast.helps, screened.trial.gain
