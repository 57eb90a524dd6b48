"""The learning curve, and where it leads at four times the rows.

Errors on a few hundred cv rows are too noisy to extrapolate. But two fits on separate rows
disagree by twice the model's variance, which can be measured without the labels' noise and falls
as 1/rows. Whatever else the curve's last step gained is bias, which is taken to fall as 1/√rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import exp, hypot, log2, sqrt
from statistics import fmean

import numpy as np

from engine.data.training_data import Fold, TrainingData
from engine.diagnosis.evidence import Growth
from engine.diagnosis.experiments import Experiments, Size
from engine.evaluation.cv_results import CvResult
from engine.evaluation.sampling import mean_error
from engine.families import family_of
from engine.search import costs, scoring
from schemas.diagnosis import CurvePoint

# The curve's share of the budget. Beyond ample rows a larger sample adds little, so it gets less.
BUDGET_SHARE, AMPLE_SHARE = 0.55, 0.2
AMPLE_ROWS = 10_000
FEWEST_ROWS = 6
MOST_CURABLE = 0.95
# The extrapolation's own standard error, as a share of the gain.
MODEL_DOUBT = 0.3
# Trees and networks keep finding structure, which a curve on a sample does not show.
DOUBT_PER_DOUBLING = 0.02


@dataclass(frozen=True)
class CurveStep:
    """The model on `rows` training rows: one fit on each fold, or two on separate rows."""

    rows: int
    fits: list[CvResult]

    @property
    def point(self) -> CurvePoint | None:
        train = [fit.candidate.train_error for fit in self.fits]
        cv = fmean(fit.cv_error for fit in self.fits)
        if None in train or not np.isfinite(cv):
            return None
        mean = fmean(error or 0.0 for error in train)
        return CurvePoint(rows=self.rows, train_error=mean, cv_error=cv)


@dataclass(frozen=True)
class CurvePlan:
    """The curve's top step is the control at `size`. The step below it has `rows`."""

    size: Size
    rows: int
    paired: bool
    # The rows of further steps, which are only for show.
    lower: list[int]


def learning_curve(experiments: Experiments) -> tuple[list[CurvePoint], Growth | None]:
    plans = _plans(experiments, experiments.sizes)
    return _measured(
        next((each for each in plans if _within_share(each, experiments)), None), experiments
    )


def on_every_fold(experiments: Experiments) -> tuple[list[CurvePoint], Growth | None]:
    """To check an estimate that rests on few cv rows. It may overdraw the budget."""
    plans = _plans(experiments, [experiments.whole])
    affordable = (each for each in plans if experiments.can_overdraw(_cost(each, experiments)))
    return _measured(next(affordable, None), experiments)


def _measured(
    plan: CurvePlan | None, experiments: Experiments
) -> tuple[list[CurvePoint], Growth | None]:
    whole = CurveStep(_mean_rows(experiments.data.folds), [experiments.winner])
    steps, growth = [], None
    if plan:
        top = CurveStep(
            _mean_rows(experiments.part(plan.size).folds), [experiments.control(plan.size)]
        )
        steps = [*_smaller_steps(experiments, plan), top]
        growth = _growth(steps[-2], top, plan.size, experiments)
    # The winner's own errors end the curve, unless a fit of that size already does.
    if not steps or (not experiments.stand_in and steps[-1].rows < 0.75 * whole.rows):
        steps.append(whole)
    points = {step.rows: point for step in steps if (point := step.point)}
    return list(points.values()), growth


def _mean_rows(folds: Sequence[Fold]) -> int:
    return round(fmean(len(fold.train) for fold in folds))


def _plans(experiments: Experiments, sizes: Sequence[Size]) -> Iterator[CurvePlan]:
    """From the most telling to the cheapest."""
    counts = [experiments.rows // 2]
    while counts[-1] // 2 >= experiments.fewest_rows:
        counts.append(counts[-1] // 2)
    # In time order the earlier half differs by drift too, which more rows would not cure.
    pairings = [False] if experiments.data.ordered else [True, False]
    for paired, rows, size in product(pairings, counts, sizes):
        if FEWEST_ROWS <= rows <= size.rows // 2:
            lower = [fewer for fewer in (rows // 4, rows // 2) if fewer >= FEWEST_ROWS]
            yield from (CurvePlan(size, rows, paired, each) for each in (lower, lower[:1], []))


def _within_share(plan: CurvePlan, experiments: Experiments) -> bool:
    share = AMPLE_SHARE if plan.rows > AMPLE_ROWS else BUDGET_SHARE
    return _cost(plan, experiments) <= share * experiments.budget


def _cost(plan: CurvePlan, experiments: Experiments) -> float:
    """In seconds, with the top step unless that is fitted already."""
    size, counts = plan.size, [*plan.lower, plan.rows]
    if plan.paired:
        counts.append(plan.rows)
    drawing = costs.seconds(costs.sampling(2 * size.rows * size.folds))
    fitting = sum(experiments.seconds([experiments.model], size, count) for count in counts)
    return experiments.entry_seconds(size) + drawing + fitting


def _smaller_steps(experiments: Experiments, plan: CurvePlan) -> list[CurveStep]:
    experiments.left -= _cost(plan, experiments)
    part = experiments.part(plan.size)
    pairs = [_pair(part, fold, plan.rows / plan.size.rows) for fold in part.folds]
    first, second = [fold for fold, _ in pairs], [fold for _, fold in pairs]
    steps = []
    for rows in plan.lower:
        folds = [part.sampled(fold, round(len(fold.train) * rows / plan.rows)) for fold in first]
        steps.append(CurveStep(_mean_rows(folds), [_fit(experiments, part, folds)]))
    sides = [first, second] if plan.paired else [first]
    fits = [_fit(experiments, part, folds) for folds in sides]
    return [*steps, CurveStep(_mean_rows([fold for folds in sides for fold in folds]), fits)]


def _pair(data: TrainingData, fold: Fold, share: float) -> tuple[Fold, Fold]:
    """Two separate samples, each with this share of the fold's training rows."""
    rest, aside = data.set_aside(fold.train, share, data.seed)
    if not len(aside):
        return fold, fold
    # Another index is another seed, so that the fit's own luck counts as variance.
    other = Fold(fold.index + len(data.folds) + 100, rest, fold.cv)
    return replace(fold, train=aside), data.sampled(other, len(aside) + 1)


def _fit(experiments: Experiments, part: TrainingData, folds: list[Fold]) -> CvResult:
    fits = list(
        scoring.score({"curve": experiments.model}, folds, part, experiments.check_cancelled)
    )
    return experiments.joined(fits, folds, part)


def _growth(pair: CurveStep, top: CurveStep, size: Size, experiments: Experiments) -> Growth | None:
    data = experiments.part(size)
    # A short stretch of time lacks seasons that the winner has seen, so its curve is too steep.
    is_short_stretch = data.ordered and size.rows < experiments.rows
    conclusive = experiments.is_representative(size) and not is_short_stretch
    smaller, larger = pair.point, top.point
    if not smaller or not larger or len(data.block_sizes) < 2 or pair.rows >= top.rows:
        return None
    if larger.cv_error <= 0 or top.fits[0].losses.sum() <= 0:
        return Growth(0.0, 0.0, smaller, larger, conclusive)
    # The shares are of the mean loss, of which rmse is the root.
    power = data.metric.root
    gap = max(0.0, 1 - (larger.train_error / larger.cv_error) ** power)
    linear = family_of(experiments.model).is_linear
    variance, bias, doubt = _curable(pair, top, gap, data, linear)

    # The top step may have fewer rows than the winner, who has cured part of that already.
    onward = min(1.0, top.rows / len(experiments.data.final.train))
    variance_now, bias_now = variance * onward, bias * sqrt(onward)
    loss_now = 1 - variance - bias + variance_now + bias_now
    # Four times the rows leave a quarter of the variance, and half of the bias.
    gain = max(0.0, (0.75 * variance_now + 0.5 * bias_now) / loss_now)
    distant = 0.0 if linear else DOUBT_PER_DOUBLING * log2(1 / onward)
    spread = hypot(0.5 * doubt * sqrt(onward), MODEL_DOUBT * gain, distant) / power
    return Growth(1 - (1 - gain) ** (1 / power), spread, smaller, larger, conclusive)


def _curable(
    pair: CurveStep, top: CurveStep, gap: float, data: TrainingData, linear: bool
) -> tuple[float, float, float]:
    """The variance and bias that rows can cure, and the bias's standard error.

    All are shares of the top step's loss, as is the `gap` down to its train error.
    """
    sizes, ratio = data.block_sizes, pair.rows / top.rows
    scale = sizes.sum() / top.fits[0].losses.sum()
    losses = top.fits[0].losses * scale
    pair_losses = np.mean([fit.losses for fit in pair.fits], axis=0) * scale
    # For least squares the variance's share is exactly terms / rows.
    pair_variance = min(1.0, _variance_share(pair, data))
    variance = pair_variance * ratio

    # The rest of the fall is noisy, so it is drawn towards what such a model usually shows:
    # next to nothing without a gap, and a little where trees or a network can grow into one.
    # The coefficients from here on were tuned on the simulation in `benchmarks.trust`.
    falls = pair_losses * (1 - pair_variance) - losses * (1 - variance)
    fall, noise = falls.sum() / sizes.sum(), float(mean_error(falls, sizes))
    usual = 0.0 if linear else 0.06 * gap
    prior = max((0.02 + 0.12 * gap) ** 2, fall**2 - 4 * noise**2)
    belief = prior / (prior + noise**2)
    # A bias b at the top step was b / √ratio at the pair's, and the fall is their difference.
    to_bias = 1 / (ratio**-0.5 - 1)
    bias, doubt = (usual + belief * (fall - usual)) * to_bias, sqrt(belief) * noise * to_bias

    # The error cannot fall below the train error.
    luck = float(mean_error(losses, sizes))
    variance = min(variance, 0.6 * gap + luck)
    bias = min(max(bias, -variance / 2), MOST_CURABLE - variance)
    # Least squares leaves the noise level at about √(train · cv). That still holds with as many
    # terms as rows, where fewer rows can fit better and the curve says nothing.
    least = min(MOST_CURABLE, 1 - sqrt((1 - gap) * exp(2 * min(luck, 1.0))))
    if linear and not data.ordered and least > variance + bias:
        return least, 0.0, 0.0
    return variance, bias, doubt


def _variance_share(pair: CurveStep, data: TrainingData) -> float:
    """How much of the pair's loss is variance. Zero without a pair to compare."""
    predictions = [fit.cv_predictions for fit in pair.fits if fit.cv_predictions is not None]
    if len(predictions) < 2:
        return 0.0
    first, second = predictions
    rows = data.cv_rows
    return data.metric.variance_share(data.y[rows], first, second, data.weights[rows])
