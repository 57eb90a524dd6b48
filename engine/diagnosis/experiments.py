"""Extra fits within a budget. Where all the rows cost too much, they use a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.context import CancelCheck
from engine.data import text_costs
from engine.data.training_data import Fold, TrainingData
from engine.diagnosis.evidence import Contrast
from engine.evaluation.cv_results import CvResult, cv_result, trial
from engine.evaluation.screening import drawn
from engine.evaluation.ties import worse_by
from engine.families import family_of
from engine.search import costs, scoring
from engine.search.scoring import Scored
from schemas.candidates import Blend, Single
from schemas.results import Candidate

# A fit is scored on about this many cv rows, where there are more.
ENOUGH_CV_ROWS = 2_000
# With fewer than this, advice must rest on every fold.
CONCLUSIVE_CV_ROWS = 1_000
MOST_EXTRA_FOLDS = 4
# The rest of the budget covers estimates that prove too low.
SPENT_SHARE = 0.75
# Checking on every fold may overdraw the budget by this many times. Few jobs have a gain to check.
OVERDRAFT = 5


@dataclass(frozen=True)
class Size:
    """This many folds, with at most this many training rows in each."""

    folds: int
    rows: int


def _extra_folds(data: TrainingData) -> list[Fold]:
    """Those that make a small, lone cv set one fold of a cross-validation."""
    only, *others = data.folds
    if others or data.ordered or len(only.cv) >= CONCLUSIVE_CV_ROWS:
        return []
    groups = data.lined_up(only.train, data.seed)
    wanted = max(2, round(len(only.train) / len(only.cv)))
    count = min(wanted, int(groups.max()) + 1)
    if count < 2:
        return []
    # A class that no training row has cannot be learnt.
    learnable = only.cv[data.y[only.cv] >= 0] if data.classes else only.cv
    folds = []
    for number in range(min(count, MOST_EXTRA_FOLDS)):
        scored = groups % count == number
        folds.append(
            Fold(number + 1, np.union1d(only.train[~scored], learnable), only.train[scored])
        )
    return folds


class Experiments:
    """`model` is the model under diagnosis. Its own fit at a size is that size's control."""

    def __init__(
        self, data: TrainingData, winner: CvResult, budget: float, check_cancelled: CancelCheck
    ) -> None:
        self.data, self.winner, self.check_cancelled = data, winner, check_cancelled
        self.budget, self.left = budget, SPENT_SHARE * budget
        self.rows = max(len(fold.train) for fold in data.folds)
        # A sample much smaller than this says little about the whole.
        self.fewest_rows = min(max(self.rows // 8, 100), 1_000)
        self._extra_folds = _extra_folds(data)
        # The job's own folds, and the most evidence that there is.
        self.whole = Size(len(data.folds), self.rows)
        self.thorough = Size(len(data.folds) + len(self._extra_folds), self.rows)
        self.sizes = self._ladder()
        self._seconds: dict[tuple[str, int], float] = {}
        self.stand_in = isinstance(winner.candidate.spec, Blend)
        self.model = self._model()
        self._parts: dict[Size, TrainingData] = {}
        self._controls = {} if self.stand_in else {self.whole: winner}

    def _ladder(self) -> list[Size]:
        """From the most telling size to the cheapest."""
        totals = np.cumsum([len(fold.cv) for fold in reversed(self.data.folds)])
        enough = min(int(totals.searchsorted(ENOUGH_CV_ROWS)) + 1, len(totals))
        sizes = [Size(enough, self.rows)]
        sizes += [Size(folds, self.rows) for folds in (10, 2, 1) if folds < enough]
        while (rows := sizes[-1].rows // 2) >= self.fewest_rows:
            sizes.append(Size(1, rows))
        return sizes

    def _model(self) -> Single:
        """Of a blend's heavy members, the first that can be fitted a few times, or the cheapest."""
        spec = self.winner.candidate.spec
        if not isinstance(spec, Blend):
            return spec
        parts = spec.parts()
        weights = self.winner.candidate.weights or [1.0] * len(parts)
        heaviest = sorted(zip(weights, parts, strict=True), key=lambda pair: -pair[0])
        used = [part for weight, part in heaviest if weight >= max(weights) / 2]
        size = Size(1, max(self.rows // 4, min(self.rows, self.fewest_rows)))
        return min(used, key=lambda part: max(self.seconds([part], size), self.budget / 8))

    def cv_rows(self, size: Size) -> int:
        """In each fold."""
        every = len(self.data.folds[-1].cv)
        if size.rows == self.rows:
            return every
        return min(every, max(ENOUGH_CV_ROWS, size.rows // 2))

    def has_many_cv_rows(self, size: Size) -> bool:
        return size.folds * self.cv_rows(size) >= CONCLUSIVE_CV_ROWS

    def is_representative(self, size: Size) -> bool:
        """Whether its cv rows can speak for all of the job's."""
        return size.folds >= self.whole.folds or self.has_many_cv_rows(size)

    def can_overdraw(self, seconds: float) -> bool:
        return seconds <= self.left + OVERDRAFT * self.budget

    def seconds(self, specs: Sequence[Single], size: Size, rows: int | None = None) -> float:
        """To fit the specs on the size's folds, with its training rows or fewer."""
        work = (rows or size.rows) + round(costs.CV_ROW * self.cv_rows(size))
        fits = size.folds * sum(self._one_fit(spec, work) for spec in specs)
        return fits + self._text_seconds(size, rows) if rows else fits

    def _text_seconds(self, size: Size, rows: int) -> float:
        """Text is learnt afresh on any folds but the job's own."""
        if rows == self.rows and size.folds <= len(self.data.folds):
            return 0.0
        return size.folds * costs.seconds(text_costs.fold_work(self.data, rows, self.cv_rows(size)))

    def _one_fit(self, spec: Single, rows: int) -> float:
        if (key := (spec.key, rows)) not in self._seconds:
            self._seconds[key] = family_of(spec).seconds(spec, self.data, rows)
        return self._seconds[key]

    def entry_seconds(self, size: Size) -> float:
        """To draw the size's rows and fit its control, unless that is done."""
        if size in self._controls:
            return 0.0
        return self.seconds([self.model], size, size.rows) + costs.seconds(
            costs.sampling(self.rows * size.folds)
        )

    def part(self, size: Size) -> TrainingData:
        """The training data with just the size's folds: the job's last few, then any extra ones."""
        if size not in self._parts:
            folds = self.data.folds[-size.folds :]
            if size == self.thorough:
                folds = [*folds, *self._extra_folds]
            cut = [self._cut(fold, size) for fold in folds]
            self._parts[size] = replace(self.data, folds=cut, blending=False)
        return self._parts[size]

    def _cut(self, fold: Fold, size: Size) -> Fold:
        """Always a new fold, since a fit on `data.final` itself would save its model."""
        if size.rows == self.rows:
            return replace(fold)
        cv = np.sort(drawn(fold.cv, self.cv_rows(size), self.data.seed))
        return replace(self.data.sampled(fold, size.rows), cv=cv)

    def control(self, size: Size) -> CvResult:
        if size not in self._controls:
            self.fit([], size)
        return self._controls[size]

    def fit(self, specs: Sequence[Single], size: Size) -> list[CvResult]:
        """The size's control is fitted in the same call if need be, so that they share work."""
        self.left -= self.entry_seconds(size) + self.seconds(specs, size)
        named = {str(index): spec for index, spec in enumerate(specs)}
        if size not in self._controls:
            named["control"] = self.model
        part = self.part(size)
        fitted = trial(named, part.folds, part, self.check_cancelled)
        if "control" in fitted:
            self._controls[size] = fitted.pop("control")
        return list(fitted.values())

    def fit_each_fold(self, specs: Sequence[Single], size: Size) -> CvResult:
        """One spec for each of the size's folds, scored together as one model."""
        self.left -= self.seconds(specs, size) / size.folds
        part, fits = self.part(size), list[Scored]()
        for spec, fold in zip(specs, part.folds, strict=True):
            fits += scoring.score({"trial": spec}, [fold], part, self.check_cancelled)
        return self.joined(fits, part.folds, part)

    def joined(self, fits: Sequence[Scored], folds: Sequence[Fold], part: TrainingData) -> CvResult:
        """The errors of fits that are no candidate of the job."""
        return cv_result(Candidate(id="trial", spec=self.model), fits, folds, part)

    def against_winner(self, other: CvResult) -> Contrast | None:
        """For a fit at the whole size. The winner may be a blend."""
        return _contrast(self.winner, other, self.part(self.whole))

    def against_control(self, other: CvResult, size: Size) -> Contrast | None:
        if not (contrast := _contrast(self.control(size), other, self.part(size))):
            return None
        if self.stand_in:
            contrast = replace(contrast, subject=f"the {self.model.family} member's cv error")
        sample = size.rows if size.rows < self.rows else None
        return replace(contrast, where=self._where(size), sample=sample)

    def _where(self, size: Size) -> str:
        if size.folds > self.whole.folds:
            return f" over {size.folds} folds of the training and cv rows"
        where, scored = "", len(self.part(size).cv_rows)
        if scored < len(self.data.cv_rows):
            where += f" on {scored:,} of the cv rows"
        if size.rows < self.rows:
            where += f" when fitted on {size.rows:,} of the training rows"
        return where


def _contrast(control: CvResult, other: CvResult, part: TrainingData) -> Contrast | None:
    """None if either has no cv error."""
    if not np.isfinite(control.cv_error + other.cv_error):
        return None
    score = 0.0
    if len(part.block_sizes) > 1:
        score = float(worse_by(control.losses, other.losses, part.block_sizes, part))
    if part.metric.counts_mistakes and score > 0:
        # McNemar's continuity correction: two or three rows that change sides prove nothing.
        score *= max(0.0, 1 - 1 / (control.losses - other.losses).sum())
    return Contrast(control.cv_error, other.cv_error, score)
