"""What the service, the ledger and the engine hand each other about a job. Clients never see it.

A job runs in rounds. The engine looks at all that is done and either opens a `Round` of units,
which any workers may run, or closes the job with an `Outcome`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from schemas.base import Schema
from schemas.candidates import AnySingle, Auto, Blend, Requested, Single
from schemas.datasets import Column, Read, missing_texts
from schemas.errors import Problem
from schemas.limits import Limits
from schemas.results import Candidate, Finding, Result
from schemas.spec import Spec


class Plan(Schema):
    """A checked job. Its spec has `task`, `metric`, `features`, `stratify` and `time_limit` set."""

    spec: Spec
    columns: list[Column]
    candidates: list[Requested]
    findings: list[Finding] = []
    # How the training file was read, which `predict` follows even after the dataset is deleted.
    read: Read | None = None
    # Those in force when it was accepted, which `auto` and the advice keep to.
    limits: Limits = Limits()
    # The client listed no features, and the job's first step has yet to take the leaks out.
    drops_leaks: bool = False

    @property
    def is_settled(self) -> bool:
        """Nothing is left to decide from the table's rows."""
        return self.spec.split.method != "auto" and not self.drops_leaks

    def revised(self, **changes: object) -> "Plan":
        """With these keys of its spec changed."""
        return self.model_copy(update={"spec": self.spec.model_copy(update=changes)})

    def at_random(self) -> "Plan":
        """With the random split in place of `auto`."""
        if self.spec.split.method != "auto":
            return self
        return self.revised(split=self.spec.split.model_copy(update={"method": "random"}))

    @property
    def markers(self) -> dict[str, list[float | str]]:
        """The cells that mean no value, in each column that has some, typed as the column is."""
        found: dict[str, list[float | str]] = {}
        for column in self.columns:
            stated = self.read.missing_in(column.name) if self.read else None
            holds_strings = column.type in ("category", "text")
            if cells := missing_texts(stated or ()) if holds_strings else column.markers:
                found[column.name] = [*cells]
        return found

    @property
    def searches(self) -> list[Auto]:
        """The distinct ones among the candidates."""
        autos = (each for each in self.candidates if isinstance(each, Auto))
        return list({each.key: each for each in autos}.values())

    @property
    def listed(self) -> list[Single | Blend]:
        """The other candidates."""
        return [each for each in self.candidates if isinstance(each, Single | Blend)]


class Unit(Schema):
    """Work for one worker. Only the engine reads more than `key`, `kind` and `candidates`."""

    key: str
    kind: Literal["fit", "export", "diagnose"]
    candidates: dict[str, AnySingle] = {}
    folds: list[int] = []
    # The units whose blobs this one reads.
    sources: list[str] = []
    # Seconds to leave for refitting the winner, in place of the job's `reserve`.
    margin: float = 0.0
    # For a diagnosis: the result so far, the winner's block losses, and the seconds to spend.
    result: Result | None = None
    losses: list[float] = []
    budget: float = 0.0


class FoldScore(Schema):
    """One candidate on one fold. An error is null where the metric is undefined there."""

    candidate: str
    fold: int
    train_error: float | None = None
    cv_error: float | None = None
    parameters: int = 0
    seconds: float = 0.0
    failure: str | None = None


@dataclass(frozen=True)
class Output:
    """What running a unit gave."""

    scores: Sequence[FoldScore] = ()
    blob: bytes | None = None
    # Seconds to keep for a refit. The ledger holds the job's largest, and gives it to later units.
    reserve: float = 0.0
    # The round's time is up, so its units that are still waiting are dropped.
    out_of_time: bool = False


@dataclass(frozen=True)
class Done:
    """A unit of an earlier round. One that was dropped has no scores, no blob and no failure."""

    unit: Unit
    round: int
    scores: Sequence[FoldScore] = ()
    has_blob: bool = False
    # Why the ledger gave up on it, such as a worker that died on every attempt.
    failure: str | None = None


@dataclass(frozen=True)
class Round:
    """More work, at least one unit, to be claimed in this order."""

    # What clients see meanwhile. It lists every candidate so far.
    result: Result
    units: Sequence[Unit]
    # How many folds make a pending candidate fitted.
    folds: int
    # In the first round: the settled plan, which takes the accepted one's place.
    plan: Plan | None = None


@dataclass(frozen=True)
class Look:
    """How a job used the table's rows. The masks are bits packed by `numpy.packbits`."""

    # Names the model that was scored on the test rows, if one was.
    model: str | None
    tested: bytes
    chosen_on: bytes


@dataclass(frozen=True)
class Outcome:
    """The end of a job: a result with a winner and its files, or else an error."""

    result: Result
    files: Mapping[str, bytes] = field(default_factory=dict)
    look: Look | None = None
    error: Problem | None = None


def with_scores(candidate: Candidate, scores: Sequence[FoldScore], folds: int) -> Candidate:
    """A pending candidate, brought up to date with its scores so far."""
    seconds = sum(score.seconds for score in scores)
    if failure := next((score.failure for score in scores if score.failure), None):
        return candidate.model_copy(
            update={"state": "failed", "reason": failure, "seconds": seconds}
        )
    if len(scores) < folds:
        return candidate
    train = [score.train_error for score in scores if score.train_error is not None]
    cv = [score.cv_error for score in scores if score.cv_error is not None]
    return candidate.model_copy(
        update={
            "state": "fitted",
            "train_error": fmean(train) if train else None,
            "cv_error": fmean(cv) if len(cv) == folds else None,
            "parameters": max(score.parameters for score in scores),
            "seconds": seconds,
        }
    )
