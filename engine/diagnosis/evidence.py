"""What the diagnosis has measured."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult
from engine.families import family_of
from schemas.candidates import BaseCandidate, Single
from schemas.diagnosis import ActionName, CurvePoint
from schemas.spec import Spec

# Whether the service would accept a job with this candidate.
Allows = Callable[[BaseCandidate], bool]

# A change counts if it lowers the error by this share, and by this many standard errors.
WORTHWHILE = 0.01
CONVINCING = 1.4


@dataclass(frozen=True)
class Contrast:
    """Another model against the one under diagnosis, on the same cv rows."""

    before: float
    after: float
    # Standard errors in the other model's favour.
    score: float
    # What `after` comes to beside the winner's own cv error.
    error: float
    # The training rows of the fits, if they were only a sample.
    sample: int | None = None
    # The cv rows behind both errors, if they were not all of them.
    cv_rows: int | None = None
    parameters: int = 0

    @property
    def gain(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0

    @property
    def helps(self) -> bool:
        return self.gain > WORTHWHILE and self.score > CONVINCING


@dataclass(frozen=True)
class Trial:
    """The best of the changes tried for one action."""

    # Such as "degree 3", to begin a sentence with.
    change: str
    spec: Single
    contrast: Contrast
    # The search's candidate, if the change had been fitted already.
    candidate: str | None = None


@dataclass(frozen=True)
class Growth:
    """The share by which the error should fall on four times the rows."""

    gain: float
    spread: float
    # The learning curve's last measured step.
    smaller: CurvePoint
    larger: CurvePoint


@dataclass
class Evidence:
    """Filled in as the fits finish."""

    data: TrainingData
    spec: Spec
    winner: CvResult
    baseline_error: float
    allows: Allows
    # Why nothing can be measured.
    obstacle: str | None = None
    # Why something was not.
    shortfall: str = "the fits would take longer than the search did"
    # The winner clearly beats the constant prediction.
    learnt: bool = False
    # Its cv error is as good as zero.
    exact: bool = False
    # The model that the fits vary: the winner, or one member as a blend's stand-in.
    model: Single | None = None
    stand_in: bool = False
    curve: list[CurvePoint] = field(default_factory=list)
    growth: Growth | None = None
    reference: Contrast | None = None
    # A sentence in place of a trial says why the action cannot apply.
    trials: dict[ActionName, Trial | str] = field(default_factory=dict)

    @property
    def error(self) -> float:
        return self.winner.cv_error

    @property
    def is_linear(self) -> bool:
        return self.model is not None and family_of(self.model).is_linear

    @property
    def goal_met(self) -> bool:
        return self.spec.goal_error is not None and self.error <= self.spec.goal_error

    def helpful(self, *actions: ActionName) -> list[Trial]:
        trials = [self.trials.get(action) for action in actions]
        return [each for each in trials if isinstance(each, Trial) and each.contrast.helps]

    @property
    def reference_wins(self) -> bool:
        found = self.reference
        return bool(found and found.helps and found.error < self.error * (1 - WORTHWHILE))
