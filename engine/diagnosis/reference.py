"""A flexible model to hold the winner against, which also says which columns matter."""

from statistics import fmean

from engine.arrays import Floats
from engine.data.training_data import Fold
from engine.diagnosis.evidence import ONE_MEMBER, Trial
from engine.diagnosis.experiments import Experiments, Size
from engine.diagnosis.kernel_ridge import Relevance, predict, work
from engine.families.fits import Fit
from engine.search import costs, scoring

BUDGET_SHARE = 0.25
# Training rows and kernels, from the best model to the cheapest.
SHAPES = ((8_000, 400), (3_000, 200), (1_500, 120), (600, 60), (200, 40))
MOST_CLASSES = 50


class Reference:
    """The model at one shape. Each fold ranks the columns by its own training rows."""

    def __init__(self, experiments: Experiments, size: Size, shape: tuple[int, int]) -> None:
        self._experiments, self._size, self._shape = experiments, size, shape
        self._relevance: dict[int, Relevance] = {}
        # A blend is met as a whole where it can be, since no member alone is as good.
        self._meets_winner = size == experiments.whole

    @classmethod
    def affordable(cls, experiments: Experiments) -> "Reference | None":
        """The best within its share of the budget, or else the cheapest on every fold."""
        if experiments.data.classes > MOST_CLASSES:
            return None
        allowance = min(experiments.left, BUDGET_SHARE * experiments.budget)
        for size in filter(experiments.is_representative, experiments.sizes):
            for shape in SHAPES:
                if (reference := cls(experiments, size, shape))._total_seconds() <= allowance:
                    return reference
        cheapest = cls(experiments, experiments.whole, SHAPES[-1])
        is_small = not experiments.has_many_cv_rows(Size(1, experiments.rows))
        return cheapest if is_small and cheapest._total_seconds() <= experiments.budget else None

    def _total_seconds(self) -> float:
        entry = 0.0 if self._meets_winner else self._experiments.entry_seconds(self._size)
        return entry + self.seconds(self._size)

    def seconds(self, size: Size) -> float:
        """To fit those of the size's folds that have no ranking yet."""
        return max(0, size.folds - len(self._relevance)) * self._fold_seconds(size)

    def _fold_seconds(self, size: Size) -> float:
        data, cv_rows = self._experiments.data, self._experiments.cv_rows(size)
        return costs.seconds(work(data, size.rows, cv_rows, self._shape))

    def compare(self) -> Trial | None:
        """None without an error. A column too large to square has none, yet trees can use it."""
        experiments, size = self._experiments, self._size
        part = experiments.part(size)
        try:
            fits = [Fit(0, fold, self._predict(fold, size), None, 0) for fold in part.folds]
        except FloatingPointError:
            return None
        scored = [scoring.scored("reference", fit, part) for fit in fits]
        fitted, doubt = experiments.joined(scored, part.folds, part), None
        if self._meets_winner:
            contrast = experiments.against_winner(fitted)
        else:
            contrast = experiments.against_control(fitted, size)
            doubt = ONE_MEMBER if experiments.stand_in else None
        return Trial("a flexible reference model", None, contrast, doubt) if contrast else None

    def relevance(self, fold: Fold, size: Size) -> Relevance:
        if fold.index not in self._relevance:
            self._predict(fold, size)
        return self._relevance[fold.index]

    def mean_relevance(self) -> Relevance:
        """Over the folds fitted so far."""
        folds, names = self._relevance.values(), self._experiments.data.features
        return {name: fmean(shares[name] for shares in folds) for name in names}

    def _predict(self, fold: Fold, size: Size) -> Floats:
        experiments = self._experiments
        experiments.left -= self._fold_seconds(size)
        predicted, self._relevance[fold.index] = predict(
            experiments.part(size), fold, self._shape, experiments.check_cancelled
        )
        return predicted
