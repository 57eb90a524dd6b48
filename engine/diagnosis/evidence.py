"""What the diagnosis has measured."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult
from engine.families import family_of
from engine.wording import figure
from schemas.candidates import BaseCandidate, Single
from schemas.diagnosis import ActionName, CurvePoint
from schemas.spec import Spec

# Whether the service would accept a job with this candidate.
Allows = Callable[[BaseCandidate], bool]

# A change counts if it lowers the error by this share, and by this many standard errors: a job
# tries many changes, and one will be lucky. On the tables that `benchmarks.trust_advice` tunes on,
# one `try` in seven did harm at 1.4.
WORTHWHILE = 0.01
CONVINCING = 2.5
# From this many standard errors, a large gain is too likely for the winner to be called good.
SUGGESTIVE = 1.4
# A gain of this share is worth another look, even where the cv rows cannot confirm it.
PROMISING = 0.03
# A gain of this share is worth naming as a fault of the winner.
MATERIAL = 0.1
# A winner that explains less than this share of what a constant misses has a weak signal.
WEAK = 0.2

ONE_MEMBER = "which may not carry over to the whole blend"

SIMPLER: tuple[ActionName, ...] = ("increase_lambda", "fewer_features")
RICHER: tuple[ActionName, ...] = ("polynomial_features", "decrease_lambda", "more_features")


@dataclass(frozen=True)
class Contrast:
    """Two models' errors on the same rows, before and after a change."""

    before: float
    after: float
    # Standard errors in the change's favour.
    score: float
    # Whose error it is, and on which rows, unless they are the job's own training and cv rows.
    subject: str = "the cv error"
    where: str = ""
    # The training rows of the fits, if they were only a sample.
    sample: int | None = None

    @property
    def gain(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0

    @property
    def helps(self) -> bool:
        return self.gain > WORTHWHILE and self.score > CONVINCING

    @property
    def effect(self) -> str:
        """To follow the name of the change in a sentence."""
        before, after = figure(self.before), figure(self.after)
        if before == after:
            return f"leaves {self.subject} at {after}{self.where}"
        return f"takes {self.subject} from {before} to {after}{self.where}"


@dataclass(frozen=True)
class Trial:
    """The best of the changes tried for one action, or the reference model."""

    # Such as "degree 3", to begin a sentence with.
    change: str
    # None for the reference, which no job can ask for.
    spec: Single | None
    contrast: Contrast
    # Why the contrast settles nothing, as the end of its sentence.
    doubt: str | None = None
    # On the job's own training and cv rows, if it was measured there.
    cv_error: float | None = None

    @property
    def helps(self) -> bool:
        return self.contrast.helps and not self.doubt

    @property
    def gain(self) -> float:
        return self.contrast.gain

    @property
    def outcome(self) -> str:
        return f"{self.change} {self.contrast.effect}"


@dataclass(frozen=True)
class Growth:
    """The share by which the error should fall on four times the rows."""

    gain: float
    spread: float
    # The learning curve's last measured step.
    smaller: CurvePoint
    larger: CurvePoint
    # It was measured on every fold or on many cv rows, and in time order on all the history.
    conclusive: bool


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
    shortfall: str = "the fits would take too long"
    # The winner clearly beats the constant prediction.
    learnt: bool = False
    # Its cv error is as good as zero.
    exact: bool = False
    # The model that the fits vary: the winner, or one member as a blend's stand-in.
    model: Single | None = None
    stand_in: bool = False
    curve: list[CurvePoint] = field(default_factory=list)
    growth: Growth | None = None
    reference: Trial | None = None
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

    @property
    def is_weak(self) -> bool:
        """The winner beats the constant, but by little. For a regression that is a low R²."""
        if not self.learnt:
            return False
        metric, left = self.data.metric, self.error / self.baseline_error
        if not self.data.classes:
            left **= 2 * metric.root / metric.miss_power
        return 1 - left < WEAK

    @property
    def tried_any(self) -> bool:
        return any(isinstance(each, Trial) for each in (self.reference, *self.trials.values()))

    def helpful(self, *actions: ActionName) -> list[Trial]:
        trials = [self.trials.get(action) for action in actions]
        return [each for each in trials if isinstance(each, Trial) and each.helps]

    @property
    def better_reference(self) -> Trial | None:
        found = self.reference
        if found and found.helps and self.reachable(found) < self.error * (1 - WORTHWHILE):
            return found
        return None

    @property
    def best(self) -> Trial | None:
        """Of all that was shown to beat the winner, the reference included."""
        better = [*self.helpful(*self.trials), self.better_reference]
        return min(filter(None, better), key=self.reachable, default=None)

    @property
    def suspected(self) -> Trial | None:
        """The largest gain that is likely, though not shown. A blend may have its member's."""
        trials = [] if self.stand_in else [self.reference, *self.trials.values()]
        likely = [t for t in trials if isinstance(t, Trial) and t.contrast.score > SUGGESTIVE]
        better = [each for each in likely if self.reachable(each) < self.error]
        return max(better, key=lambda each: each.gain, default=None)

    def reachable(self, trial: Trial) -> float:
        """What the winner's cv error would become. An estimate, which no sentence quotes."""
        # The winner has more rows than a sample, and may have made up that gain already.
        return trial.contrast.after if trial.contrast.sample else self.error * (1 - trial.gain)
