"""Exact ridge and logistic regression on scaled polynomial terms."""

from collections.abc import Iterator, Sequence

from engine.arrays import Arrays
from engine.context import CancelCheck, never_cancelled
from engine.data.training_data import Fold, TrainingData
from engine.families.fits import Failure, Fit
from engine.families.polynomial import logistic, ridge
from engine.families.polynomial.basis import Basis, basis_for
from engine.families.polynomial.model import PolynomialModel
from engine.families.polynomial.planning import refits_with_folds
from engine.families.polynomial.solutions import Solution, Unsolved, fits
from schemas.candidates import Polynomial
from schemas.transforms import Transforms

OVERFLOW = (
    "Its powers are too large for floating point. Lower `degree`, or leave `standardize_first` on."
)


def score(
    specs: Sequence[Polynomial],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit | Failure]:
    groups: dict[tuple[int, bool], dict[int, Polynomial]] = {}
    for index, spec in enumerate(specs):
        groups.setdefault((spec.knots, spec.standardize_first), {})[index] = spec
    for group in groups.values():
        top = max(group.values(), key=lambda spec: spec.degree)
        every_fold = list(folds) == list(data.folds)
        ahead = [data.final] if every_fold and refits_with_folds(top, data) else []
        bases = [basis_for(top, data, fold, check_cancelled) for fold in [*folds, *ahead]]
        for at, outcome in _solve(group, bases, range(len(folds)), data, check_cancelled):
            if isinstance(outcome, Unsolved):
                yield from (Failure(index, folds[at], outcome.reason) for index in outcome.indices)
            else:
                yield from fits(outcome, bases[at].terms, folds[at], data, check_cancelled)


def fit(
    spec: Polynomial, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> PolynomialModel:
    basis = basis_for(spec, data, data.final, check_cancelled)
    if saved is not None:
        return PolynomialModel(basis, spec.degree, saved["weights"], data.classes, check_cancelled)
    folds = data.folds if refits_with_folds(spec, data) else []
    bases = [*(basis_for(spec, data, fold, check_cancelled) for fold in folds), basis]
    ((_, outcome),) = _solve({0: spec}, bases, range(len(folds), len(bases)), data, check_cancelled)
    if isinstance(outcome, Unsolved):
        raise ArithmeticError(outcome.reason)
    return PolynomialModel(basis, spec.degree, outcome[0].weights, data.classes, check_cancelled)


def transforms(specs: Sequence[Polynomial], data: TrainingData) -> list[Transforms]:
    shapes = [(spec.knots, spec.standardize_first, spec.degree) for spec in specs]
    distinct = {
        shape: basis_for(spec, data, data.final, never_cancelled).transforms(
            spec.degree, never_cancelled
        )
        for shape, spec in dict(zip(shapes, specs, strict=True)).items()
    }
    return [distinct[shape] for shape in shapes]


def _solve(
    specs: dict[int, Polynomial],
    bases: Sequence[Basis],
    wanted: range,
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[tuple[int, list[Solution] | Unsolved]]:
    degrees = {spec.degree for spec in specs.values()}
    too_high = {degree for degree in degrees if any(basis.overflows(degree) for basis in bases)}
    if too_high:
        lost = [index for index, spec in specs.items() if spec.degree in too_high]
        yield from ((at, Unsolved(lost, OVERFLOW)) for at in wanted)
    if usable := {index: spec for index, spec in specs.items() if spec.degree not in too_high}:
        if data.classes:
            yield from logistic.solve(usable, bases, data.y, data.classes, check_cancelled)
        else:
            yield from ridge.solve(usable, bases, wanted, data.y, check_cancelled)
