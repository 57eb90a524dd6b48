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
from engine.search import costs
from engine.search.scoring import Scored
from schemas.candidates import Blend, Single
from schemas.results import Candidate

ENOUGH_CV_ROWS = 2_000
MOST_CV_ROWS = 20_000
MOST_FOLDS = 10
# The rest of the budget covers estimates that prove too low.
SPENT_SHARE = 0.75


@dataclass(frozen=True)
class Size:
    """The training data's last few folds, with at most this many training rows in each."""

    folds: int
    rows: int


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
        self.sizes = self._ladder()
        self._seconds: dict[tuple[str, int], float] = {}
        self.stand_in = isinstance(winner.candidate.spec, Blend)
        self.model = self._model()
        self._parts: dict[Size, TrainingData] = {}
        self._controls: dict[Size, CvResult] = {}
        whole = Size(len(data.folds), self.rows)
        if not self.stand_in and whole in self.sizes and len(data.cv_rows) <= MOST_CV_ROWS:
            folds = [replace(fold) for fold in data.folds]
            self._parts[whole], self._controls[whole] = replace(data, folds=folds), winner

    def _ladder(self) -> list[Size]:
        """From the most telling size to the cheapest."""
        totals = np.cumsum([len(fold.cv) for fold in reversed(self.data.folds)])
        folds = min(int(totals.searchsorted(ENOUGH_CV_ROWS)) + 1, len(totals), MOST_FOLDS)
        sizes = [Size(count, self.rows) for count in dict.fromkeys([folds, min(folds, 2), 1])]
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
        most = MOST_CV_ROWS if size.rows == self.rows else max(ENOUGH_CV_ROWS, size.rows // 2)
        return min(most, len(self.data.folds[-1].cv))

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
        if size not in self._parts:
            folds = [self._cut(fold, size) for fold in self.data.folds[-size.folds :]]
            self._parts[size] = replace(self.data, folds=folds, blending=False)
        return self._parts[size]

    def _cut(self, fold: Fold, size: Size) -> Fold:
        cv = fold.cv
        if len(cv) > (most := self.cv_rows(size)) + 1:
            cv = np.sort(drawn(cv, most, self.data.seed))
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

    def joined(self, fits: Sequence[Scored], folds: Sequence[Fold], part: TrainingData) -> CvResult:
        """The errors of fits that are no candidate of the job."""
        return cv_result(Candidate(id="trial", spec=self.model), fits, folds, part)

    def contrast(self, other: CvResult, size: Size) -> Contrast | None:
        """None if either has no cv error."""
        control, part = self.control(size), self.part(size)
        before, after, sizes = control.cv_error, other.cv_error, part.block_sizes
        if not np.isfinite(before + after):
            return None
        score = (
            float(worse_by(control.losses, other.losses, sizes, part)) if len(sizes) > 1 else 0.0
        )
        if part.metric.counts_mistakes and score > 0:
            # McNemar's continuity correction: two or three rows that change sides prove nothing.
            score *= max(0.0, 1 - 1 / (control.losses - other.losses).sum())
        some = len(part.cv_rows) if len(part.cv_rows) < len(self.data.cv_rows) else None
        if size.rows < self.rows:
            return Contrast(
                before, after, score, after, size.rows, some, other.candidate.parameters or 0
            )
        comparable = before > 0 and not self.stand_in
        error = after * (self.winner.cv_error / before) if comparable else after
        return Contrast(before, after, score, error, None, some)
