"""Out-of-fold and test predictions of single candidates, made once and kept in a folder.

Blends and portfolios can then be tried without refitting. Only this script's own scoring reads the
test rows: a run's length and lambda are chosen out of fold.
"""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np

from engine.context import never_cancelled
from engine.data.preparation import prepare
from engine.data.training_data import Fold
from engine.search import scoring
from engine.search.blending import mean_residual_loss, residuals_of
from tests.inline import plan_for

FOLDS = 5


@dataclass(frozen=True)
class Predictions:
    spec: str
    seconds: float
    out_of_fold: np.ndarray
    # For the test rows: the mean of the fold models, and the refit on all of them.
    bagged: np.ndarray
    refitted: np.ndarray


class Store:
    def __init__(self, folder, table, target, metric=None):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        split = {"method": "column", "column": "part", "folds": FOLDS}
        metric = metric or ("rmse" if table[target].dtype.kind == "f" else "log_loss")
        prepared = prepare(*plan_for(table, target=target, split=split, metric=metric))
        self.data, self.test_y = prepared.data, prepared.target.y[prepared.test]
        # The test rows follow the others, and ride along as cv rows of every fit.
        rows = np.concatenate([prepared.non_test_rows, prepared.test])
        test = np.arange(len(prepared.non_test_rows), len(rows))
        *folds, final = (
            Fold(fold.index, fold.train, np.concatenate([fold.cv, test]))
            for fold in [*self.data.folds, self.data.final]
        )
        self._whole = replace(
            self.data,
            table=prepared.table.take(rows),
            y=prepared.target.y[rows],
            weights=prepared.weights[rows],
            groups=None,
            folds=folds,
        )
        self._refit = final

    def test_error(self, predicted):
        return self.data.metric.error(self.test_y, predicted, np.ones(len(self.test_y)))

    def predictions(self, specs, refit=False):
        """Of the best of specs that share one fit, such as a boosting run's lengths."""
        name = hashlib.sha256("".join(spec.key for spec in specs).encode()).hexdigest()[:16]
        path = self.folder / f"{name}.npz"
        if not path.exists():
            np.savez(path, **vars(self._fitted(specs, refit)))
        return Predictions(**np.load(path))

    def _fitted(self, specs, refit):
        data, tests, started = self.data, len(self.test_y), time.process_time()
        by_spec = self._predict(specs, self._whole.folds)
        seconds = time.process_time() - started
        on_cv = [np.concatenate([each[:-tests] for each in folds]) for folds in by_spec]
        residuals = [residuals_of(data, data.cv_rows, each) for each in on_cv]
        best = int(np.argmin([mean_residual_loss(data, data.cv_rows, r) for r in residuals]))
        bagged = np.mean([each[-tests:] for each in by_spec[best]], axis=0)
        refitted = self._predict([specs[best]], [self._refit])[0][0] if refit else bagged
        return Predictions(specs[best].key, seconds, on_cv[best], bagged, refitted)

    def _predict(self, specs, folds):
        found, named = [{} for _ in specs], {str(at): spec for at, spec in enumerate(specs)}
        for fit in scoring.score(named, folds, self._whole, never_cancelled):
            assert not fit.score.failure, fit.score.failure
            found[int(fit.score.candidate)][fit.score.fold] = fit.cv_predictions
        return [[each[fold.index] for fold in folds] for each in found]
