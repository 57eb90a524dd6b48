"""A small model, cross-validated on a sample of the training rows, to put figures in findings."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Ints
from engine.context import never_cancelled
from engine.data.shape import output_count
from engine.data.training_data import Fold, TrainingData
from engine.evaluation import screening
from engine.evaluation.cv_results import CvResult, trial
from engine.evaluation.sampling import independent_blocks
from schemas.candidates import Boosting, Polynomial, Single
from schemas.work import Plan

FOLDS = 3
FEWEST_ROWS, MOST_ROWS = 300, 3_000
# Rows × columns × outputs, which keeps a cross-validation to about a tenth of a second.
MOST_CELLS = 40_000
FEWEST_GROUPS = 30


@dataclass(frozen=True)
class QuickModel:
    spec: Single
    label: str

    @classmethod
    def suiting(cls, plan: Plan) -> "QuickModel":
        """A job of polynomials does not wait for the trees' library to load."""
        parts = [part for each in plan.listed for part in each.parts()]
        if not plan.searches and all(isinstance(part, Polynomial) for part in parts):
            return cls(Polynomial().replace(lambda_=1.0), "a linear model")
        trees = Boosting(learning_rate=0.25, iterations=30, max_leaves=16, min_leaf_rows=5)
        return cls(trees, "a small boosting model")

    def cross_validate(self, data: TrainingData) -> CvResult:
        return trial({"quick": self.spec}, data.folds, data, never_cancelled)["quick"]


def sample_rows(data: TrainingData) -> Ints:
    """Whole groups or the latest rows, since thinning them would hide what neighbours give away."""
    rows = data.final.train
    cells_a_row = len(data.table.columns) * output_count(data.classes)
    most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // cells_a_row))
    if len(rows) <= most:
        return rows
    units = data.lined_up(rows, data.seed)
    count = int(units.max()) + 1
    kept = max(FEWEST_GROUPS, round(count * most / len(rows)))
    return np.sort(screening.drawn(rows[units >= count - kept], most, data.seed))


def folded(data: TrainingData, rows: Ints) -> TrainingData:
    """With folds of these rows that keep to the data's groups, or to its order in time."""
    pieces = FOLDS + 1 if data.ordered else FOLDS
    piece = independent_blocks(data.lined_up(rows, data.seed), data.ordered, pieces)
    folds: list[Fold] = []
    for scored in np.unique(piece):
        train = rows[piece < scored] if data.ordered else rows[piece != scored]
        if len(train):
            folds.append(Fold(len(folds), train, rows[piece == scored]))
    return replace(data, folds=folds)
