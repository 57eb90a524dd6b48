"""The family's `Fitter`: from specs to solutions, and from those to scored fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from engine.arrays import Arrays, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.families.fits import Failure, Fit
from engine.families.polynomial import logistic, ridge, work
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.model import PolynomialModel, predictions
from engine.families.polynomial.paths import Solution, Unsolved, lambda_paths
from engine.families.polynomial.terms import Terms
from schemas.candidates import Polynomial
from schemas.transforms import Transforms

MOST_SCORES = 2**23
OVERFLOW = (
    "Its powers are too large for floating point. Lower `degree`, or leave `standardize_first` on."
)


def score(
    specs: Sequence[Polynomial],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit | Failure]:
    for group in _by_basis(specs):
        top = max(group.values(), key=lambda spec: spec.degree)
        # The refit comes first, so that the last fold's fits can carry its coefficients.
        wanted = [data.final, *folds] if _refits_with(folds, top, data) else folds
        fold_of = {Basis(top, data, fold, check_cancelled): fold for fold in wanted}
        refits: dict[int, Arrays] = {}
        for basis, outcome in _solve(group, list(fold_of), data, check_cancelled):
            fold = fold_of[basis]
            if isinstance(outcome, Unsolved):
                if fold in folds:
                    yield from (Failure(index, fold, outcome.reason) for index in outcome.indices)
                continue
            if fold is data.final:
                for each in outcome:
                    refits |= {index: {"coefficients": each.coefficients} for index in each.indices}
            if fold in folds:
                for scored in _fits(outcome, basis.terms, fold, data, check_cancelled):
                    saves = fold is data.final or fold is data.folds[-1]
                    yield replace(scored, saved=refits.get(scored.index)) if saves else scored


def fit(
    spec: Polynomial, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> PolynomialModel:
    basis = Basis(spec, data, data.final, check_cancelled)
    if saved is not None:
        coefficients = saved["coefficients"]
    else:
        ((_, outcome),) = _solve({0: spec}, [basis], data, check_cancelled)
        if isinstance(outcome, Unsolved):
            raise ArithmeticError(outcome.reason)
        coefficients = outcome[0].coefficients
    return PolynomialModel(basis, spec.degree, coefficients, data.classes, check_cancelled)


def transforms(specs: Sequence[Polynomial], data: TrainingData) -> list[Transforms]:
    made: dict[int, Transforms] = {}
    for group in _by_basis(specs):
        basis = Basis(next(iter(group.values())), data, data.final, never_cancelled)
        by_degree = {
            degree: basis.transforms(degree, basis.scaling(degree, never_cancelled))
            for degree in {spec.degree for spec in group.values()}
        }
        made |= {index: by_degree[spec.degree] for index, spec in group.items()}
    return [made[index] for index in range(len(specs))]


def _by_basis(specs: Sequence[Polynomial]) -> list[dict[int, Polynomial]]:
    groups: dict[tuple[int, bool], dict[int, Polynomial]] = {}
    for index, spec in enumerate(specs):
        groups.setdefault((spec.knots, spec.standardize_first), {})[index] = spec
    return list(groups.values())


def _refits_with(folds: Sequence[Fold], spec: Polynomial, data: TrainingData) -> bool:
    """Whether to solve on all rows too, from the folds' sums, and spare the winner a pass."""
    if data.classes or spec.knots or len(folds) == 1 or list(folds) != list(data.folds):
        return False
    return work.refit_pays(work.MatrixSize.of(spec, data.shape(len(data.final.train))))


def _solve(
    specs: Mapping[int, Polynomial],
    bases: Sequence[Basis],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[Basis, list[Solution] | Unsolved]]:
    """A basis with some of its solutions, until all are given."""
    paths = []
    for path in lambda_paths(specs):
        if any(basis.overflows(path.degree) for basis in bases):
            lost = [index for indices in path.indices.values() for index in indices]
            yield from ((basis, Unsolved(lost, OVERFLOW)) for basis in bases)
        else:
            paths.append(path)
    solver = logistic.solve if data.classes else ridge.solve
    if paths:
        yield from solver(paths, bases, data, check_cancelled)


def _fits(
    solutions: Sequence[Solution],
    terms: Terms,
    fold: Fold,
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit]:
    # The training rows are predicted only where the metric, a bound or a blend needs them.
    needs_every_row = data.metric.from_mean_square(0) is None or data.non_negative
    train = fold.train_sample if data.blending else NO_ROWS
    if needs_every_row:
        train = fold.train
    rows = np.concatenate([fold.cv, train])
    for solution, scores in _scores(solutions, terms, rows, check_cancelled):
        check_cancelled()
        predicted = predictions(scores, data.classes)
        on_cv, on_train = predicted[: len(fold.cv)], predicted[len(fold.cv) :]
        if needs_every_row:
            with np.errstate(all="ignore"):
                error = data.error(train, on_train)
            # Copies, so that whoever keeps them does not keep every training row's.
            on_cv, on_train = on_cv.copy("K"), on_train[:: fold.sample_step]
        else:
            error = data.metric.from_mean_square(solution.mean_square)
        sample = on_train.copy() if data.blending else None
        for index in solution.indices:
            yield Fit(index, fold, on_cv, error, solution.coefficients.size, None, sample)


def _scores(
    solutions: Sequence[Solution], terms: Terms, rows: Ints, check_cancelled: CancelCheck
) -> Iterator[tuple[Solution, Floats]]:
    """As many solutions at a time as memory allows share one pass over the rows."""
    outputs = len(solutions[0].coefficients)
    step = max(1, MOST_SCORES // max(1, outputs * len(rows)))
    for start in range(0, len(solutions), step):
        some = solutions[start : start + step]
        runs = [list(run) for _, run in groupby(some, lambda solution: solution.degree)]
        stacked = [np.concatenate([solution.coefficients for solution in run]) for run in runs]
        top = terms.up_to(some[-1].degree)
        for run, scores in zip(runs, top.scores(stacked, rows, check_cancelled), strict=True):
            yield from zip(run, scores.reshape(len(run), outputs, len(rows)), strict=True)
