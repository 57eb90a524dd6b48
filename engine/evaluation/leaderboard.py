"""Every candidate of a job, with all that its finished units say about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult, cv_result
from engine.search.blending import blend
from engine.search.scoring import Scored
from schemas.candidates import Blend, Single
from schemas.results import Candidate

OUT_OF_TIME = "The time limit came first."


class Leaderboard:
    def __init__(
        self, listed: Sequence[Candidate], fits: Iterable[Scored], data: TrainingData
    ) -> None:
        """Of `listed`, only ids, specs and skips count. The rest follows from the fits."""
        self.data = data
        self.listed = [
            each if each.state == "skipped" else Candidate(id=each.id, spec=each.spec)
            for each in listed
        ]
        self.fits: dict[str, list[Scored]] = defaultdict(list)
        for fit in sorted(fits, key=lambda fit: fit.score.fold):
            self.fits[fit.score.candidate].append(fit)

    def relisted(self, listed: Sequence[Candidate]) -> "Leaderboard":
        return Leaderboard(listed, chain.from_iterable(self.fits.values()), self.data)

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {each.spec.key: each.id for each in reversed(self.listed)}

    def members(self, candidate: Candidate) -> list[tuple[str, Single]]:
        """The fits behind a candidate. A blend's member borrows an equal candidate's."""
        if not isinstance(candidate.spec, Blend):
            return [(candidate.id, candidate.spec)]
        return [
            (self._ids.get(spec.key, f"{candidate.id}m{position}"), spec)
            for position, spec in enumerate(candidate.spec.parts(), 1)
        ]

    def weights(self, candidate: Candidate) -> dict[str, float]:
        """The weight of each member that has any."""
        weights: dict[str, float] = {}
        members = self.members(candidate)
        for (name, _), weight in zip(members, candidate.weights or [1.0], strict=True):
            if weight:
                weights[name] = weights.get(name, 0.0) + weight
        return weights

    def singles(self) -> dict[str, Single]:
        """All that must be fitted."""
        return dict(member for each in self.listed for member in self.members(each))

    @cached_property
    def cv_results(self) -> list[CvResult]:
        return [self.cv_result(candidate) for candidate in self.listed]

    def cv_result(self, candidate: Candidate) -> CvResult:
        data = self.data
        if candidate.state == "skipped":
            return cv_result(candidate, [], data.folds, data)
        if not isinstance(candidate.spec, Blend):
            return cv_result(candidate, self.fits[candidate.id], data.folds, data)
        members = [self.fits[name] for name, _ in self.members(candidate)]
        for position, fits in enumerate(members, 1):
            if failure := next((fit.score.failure for fit in fits if fit.score.failure), None):
                update = {"state": "failed", "reason": f"Member {position} failed. {failure}"}
                return cv_result(candidate.model_copy(update=update), [], data.folds, data)
        if any(len(fits) < len(data.folds) for fits in members):
            return cv_result(candidate, [], data.folds, data)
        return blend(candidate, members, data)

    @property
    def fitted(self) -> list[CvResult]:
        return [each for each in self.cv_results if each.candidate.state == "fitted"]

    @property
    def candidates(self) -> list[Candidate]:
        return [each.candidate for each in self.cv_results]


def skipped(candidate: Candidate, reason: str = OUT_OF_TIME) -> Candidate:
    return Candidate(id=candidate.id, spec=candidate.spec, state="skipped", reason=reason)
