"""A finished job, put in the order in which a reader wants it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from engine.diagnosis.advice import NOT_TRIED
from engine.diagnosis.verdict import MUTED
from engine.evaluation.metrics import METRICS
from engine.wording import counted, listing
from schemas.candidates import Blend, Single
from schemas.diagnosis import Action, Advice
from schemas.jobs import Job
from schemas.results import Candidate, Finding, Result, Selected
from schemas.spec import Spec
from service.reports.headline import Headline, headline
from service.reports.wording import ACTIONS, EXPLANATIONS, REPAIRS, parameters

MOST_DRAWN_FEATURES = 2

# These put the result itself in doubt, so they are shown wherever the test error is.
_CAUTIONS = (*MUTED, "test_reused")
_STATE_ORDER = ("fitted", "failed", "skipped", "pending")
_ADVICE_ORDER = ("try", "unknown", "skip")


@dataclass(frozen=True)
class Place:
    """A line of the leaderboard. Only a fitted candidate has a rank."""

    rank: int | None
    candidate: Candidate
    selected: bool
    tied: bool

    @property
    def tag(self) -> str:
        if self.selected or self.tied:
            return "selected" if self.selected else "tied"
        return "" if self.rank else self.candidate.state


@dataclass(frozen=True)
class AdvisedStep:
    advice: Advice
    title: str
    evidence: str
    spec: dict[str, Any] | None


@dataclass(frozen=True)
class Summary:
    spec: Spec
    result: Result
    selected: Selected

    @classmethod
    def of(cls, job: Job) -> "Summary":
        assert job.result is not None and job.result.selected is not None
        return cls(job.spec, job.result, job.result.selected)

    @property
    def metric(self) -> str:
        return METRICS[self.result.metric].label

    @property
    def split(self) -> str:
        rows, split = self.result.rows, self.spec.split
        parts = [f"{count:,} {part}" for part, count in rows if count]
        method = f"{split.method} split" + (f" by {split.column}" if split.column else "")
        folds = f", {split.folds} folds" if split.folds else ""
        return f"{' / '.join(parts)} rows, {method}{folds}"

    @property
    def tally(self) -> str:
        """Such as `40 candidates, 3 tied, 1 failed`."""
        tags = Counter(place.tag for place in self.places)
        counts = [f"{tags[tag]:,} {tag}" for tag in ("tied", "failed", "skipped") if tags[tag]]
        return ", ".join([counted(len(self.places), "candidate"), *counts])

    @cached_property
    def places(self) -> list[Place]:
        """Every candidate, lowest cv error first, and those that were not fitted last."""

        def order(each: Candidate) -> tuple[int, float, bool]:
            error = inf if each.cv_error is None else each.cv_error
            return _STATE_ORDER.index(each.state), error, each.id != self.selected.id

        winner, tied = self.selected.id, set(self.result.tied) - {self.selected.id}
        return [
            Place(
                rank if each.state == "fitted" else None, each, each.id == winner, each.id in tied
            )
            for rank, each in enumerate(sorted(self.result.candidates, key=order), 1)
        ]

    def leaders(self, count: int) -> list[Place]:
        """The first places, and the winner's: `one_standard_error` may choose from far down."""
        return [each for at, each in enumerate(self.places) if at < count or each.selected]

    @property
    def members(self) -> list[tuple[float, Single]]:
        """A winning blend's members with their weights, heaviest first."""
        if not isinstance(self.selected.spec, Blend) or not self.selected.weights:
            return []
        pairs = zip(self.selected.weights, self.selected.spec.members, strict=True)
        return sorted((pair for pair in pairs if pair[0] > 0), key=lambda pair: -pair[0])

    @property
    def winner(self) -> str:
        """What to say of it after its family."""
        if self.members:
            return f"a weighted mean of {counted(len(self.members), 'model')}"
        return parameters(self.selected.spec)

    @property
    def features(self) -> list[str]:
        """The columns that the winner was given."""
        spec = self.selected.spec
        members = [member for _, member in self.members] or spec.parts()
        usual = spec.features or self.spec.features or ()
        return list(dict.fromkeys(name for each in members for name in each.features or usual))

    @property
    def why_untested(self) -> str:
        if self.result.rows.test == 0:
            return "No rows were kept for testing."
        if not self.spec.score_test:
            return "The test rows are sealed: score_test is false."
        return f"The {self.metric} is undefined on these test rows."

    @property
    def cautions(self) -> list[Finding]:
        return [each for each in self.result.findings if each.code in _CAUTIONS]

    @property
    def explanations(self) -> list[Finding]:
        return [each for each in self.result.findings if each.code in EXPLANATIONS]

    @cached_property
    def headline(self) -> Headline | None:
        return headline(self.result)

    @property
    def is_good_news(self) -> bool:
        """Whether the headline may be green: nothing else on the page takes it back."""
        diagnosis = self.result.diagnosis
        if self.cautions or (diagnosis and diagnosis.verdict == "weak_signal"):
            return False
        return self.headline is not None and self.headline.beats_constant

    @property
    def verdict_is_doubted(self) -> bool:
        """The engine mutes such a verdict, but a job stored before it did so may still have one."""
        verdict = self.result.diagnosis and self.result.diagnosis.verdict
        codes = {each.code for each in self.cautions}
        return any(verdict in verdicts for code, (verdicts, _) in MUTED.items() if code in codes)

    @property
    def other_findings(self) -> list[Finding]:
        """One of each kind, which names the columns of the others."""
        kinds: dict[str, list[Finding]] = {}
        for each in self.result.findings:
            if each.code not in (*_CAUTIONS, *EXPLANATIONS):
                kinds.setdefault(each.code, []).append(each)
        return [_merged(*alike) for alike in kinds.values()]

    @cached_property
    def steps(self) -> list[AdvisedStep]:
        """Repairs to the job, then the six actions, with those to try first."""
        actions = self.result.diagnosis.actions if self.result.diagnosis else []
        repairs = [each for code in REPAIRS for each in self.cautions if each.code == code]
        return [AdvisedStep("try", *REPAIRS[each.code], each.spec) for each in repairs] + [
            AdvisedStep(each.advice, ACTIONS[each.action], each.evidence, each.spec)
            for each in sorted(actions, key=_promise)
        ]

    @property
    def next_step(self) -> AdvisedStep | None:
        return next((each for each in self.steps if each.advice == "try"), None)

    @property
    def why_no_step(self) -> str:
        if all(each.evidence.startswith(NOT_TRIED) for each in self.steps):
            return "None of the six usual steps was tried."
        return "None of the six usual steps was shown to help."

    @property
    def next_job(self) -> AdvisedStep | None:
        """The first step to try that a spec can express."""
        return next((each for each in self.steps if each.advice == "try" and each.spec), None)


def _merged(first: Finding, *others: Finding) -> Finding:
    if not (names := [repr(name) for each in others for name in each.columns]):
        return first
    message = f"{first.message} The same goes for {listing(names, 10)}."
    return first.model_copy(update={"message": message})


def _promise(action: Action) -> tuple[int, bool, float]:
    """Lowest for a `try` with a spec that is ready to submit, and the lowest error expected."""
    if action.advice != "try":
        return _ADVICE_ORDER.index(action.advice), False, 0.0
    return 0, action.spec is None, inf if action.expected_error is None else action.expected_error
