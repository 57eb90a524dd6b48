"""Exact ridge and logistic regression on scaled polynomial terms."""

from collections.abc import Iterator, Sequence

from schemas.candidates import Polynomial
from schemas.transforms import Transforms
from worker.engine.arrays import Arrays
from worker.engine.families.base import Failure, Fit, Pulse, no_pulse
from worker.engine.families.polynomial import logistic, ridge
from worker.engine.families.polynomial.basis import Basis, basis_for
from worker.engine.families.polynomial.model import PolynomialModel
from worker.engine.families.polynomial.planning import batches, refits_with_folds, seconds
from worker.engine.families.polynomial.solutions import Solution, Unsolved, fits
from worker.engine.study import Fold, Study

__all__ = ["batches", "fit", "score", "seconds", "transforms", "warm_up"]

OVERFLOW = (
    "Its powers are too large for floating point. Lower `degree`, or leave `standardize_first` on."
)


def score(
    specs: Sequence[Polynomial], folds: Sequence[Fold], study: Study, pulse: Pulse
) -> Iterator[Fit | Failure]:
    groups: dict[tuple[int, bool], dict[int, Polynomial]] = {}
    for index, spec in enumerate(specs):
        groups.setdefault((spec.knots, spec.standardize_first), {})[index] = spec
    for group in groups.values():
        top = max(group.values(), key=lambda spec: spec.degree)
        every_fold = list(folds) == list(study.folds)
        ahead = [study.final] if every_fold and refits_with_folds(top, study) else []
        bases = [basis_for(top, study.table, fold, pulse) for fold in [*folds, *ahead]]
        for at, outcome in _solve(group, bases, range(len(folds)), study, pulse):
            if isinstance(outcome, Unsolved):
                yield from (Failure(index, folds[at], outcome.reason) for index in outcome.indices)
            else:
                yield from fits(outcome, bases[at].terms, folds[at], study, pulse)


def fit(spec: Polynomial, study: Study, saved: Arrays | None, pulse: Pulse) -> PolynomialModel:
    basis = basis_for(spec, study.table, study.final, pulse)
    if saved is not None:
        return PolynomialModel(basis, spec.degree, saved["weights"], study.classes, pulse)
    folds = study.folds if refits_with_folds(spec, study) else []
    bases = [*(basis_for(spec, study.table, fold, pulse) for fold in folds), basis]
    ((_, outcome),) = _solve({0: spec}, bases, range(len(folds), len(bases)), study, pulse)
    if isinstance(outcome, Unsolved):
        raise ArithmeticError(outcome.reason)
    return PolynomialModel(basis, spec.degree, outcome[0].weights, study.classes, pulse)


def transforms(specs: Sequence[Polynomial], study: Study) -> list[Transforms]:
    shapes = [(spec.knots, spec.standardize_first, spec.degree) for spec in specs]
    distinct = {
        shape: basis_for(spec, study.table, study.final, no_pulse).transforms(spec.degree, no_pulse)
        for shape, spec in dict(zip(shapes, specs, strict=True)).items()
    }
    return [distinct[shape] for shape in shapes]


def warm_up() -> None:
    """Nothing: small jobs need only NumPy, and must not wait for SciPy to load."""


def _solve(
    specs: dict[int, Polynomial], bases: Sequence[Basis], wanted: range, study: Study, pulse: Pulse
) -> Iterator[tuple[int, list[Solution] | Unsolved]]:
    degrees = {spec.degree for spec in specs.values()}
    too_high = {degree for degree in degrees if any(basis.overflows(degree) for basis in bases)}
    if too_high:
        lost = [index for index, spec in specs.items() if spec.degree in too_high]
        yield from ((at, Unsolved(lost, OVERFLOW)) for at in wanted)
    if usable := {index: spec for index, spec in specs.items() if spec.degree not in too_high}:
        if study.classes:
            yield from logistic.solve(usable, bases, study.y, study.classes, pulse)
        else:
            yield from ridge.solve(usable, bases, wanted, study.y, pulse)
