"""Exact ridge and logistic regression on scaled polynomial terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log10

import numpy as np

from engine.data.shape import Shape, Width
from engine.data.training_data import TrainingData
from engine.families.base import DOUBLE, Change, Changes, Excess, Family, FitBatch, Fitter
from engine.families.polynomial import fitting, work
from engine.families.polynomial.batches import batches
from engine.families.polynomial.work import term_count
from engine.search.auto.sizer import Sizer, pick
from engine.search.costs import Work
from engine.wording import large_count
from schemas.candidates import MOST_DEGREE, MOST_LAMBDA, Polynomial
from schemas.limits import Limits

# A Gram matrix, its centred and scaled forms, and what factorising it takes.
GRAM_COPIES = 6
# For `auto`.
MOST_TERMS = 1_500
LAMBDAS = (0.1, 3.0, 30.0, 300.0, 3_000.0)


class PolynomialFamily(Family[Polynomial]):
    always_named = ("degree", "lambda_")
    shared_parameter = "lambda_"
    is_random = False
    is_linear = True

    def fitter(self) -> Fitter[Polynomial]:
        return fitting

    def batches(self, specs: Sequence[Polynomial], data: TrainingData) -> list[FitBatch]:
        return batches(specs, data)

    def work(self, spec: Polynomial, data: TrainingData, rows: int) -> Work:
        return work.fit(spec, data.shape(rows))

    def memory(self, spec: Polynomial, shape: Shape) -> int:
        terms = term_count(spec, shape.width)
        # Ridge adds up blocks of rows. Logistic regression passes over the terms many times.
        copies = 1 if shape.classes else 0
        # With more terms than rows, the Gram matrix is that of the rows.
        if terms > shape.rows:
            copies = 3
        matrices = GRAM_COPIES * min(terms, shape.rows) ** 2
        return DOUBLE * (matrices + shape.rows * (shape.width.dense + copies * terms))

    def excess(self, spec: Polynomial, shape: Shape, limits: Limits) -> Excess | None:
        if (terms := term_count(spec, shape.width)) <= limits.max_terms:
            return None
        fact = f"Degree {spec.degree} on {shape.columns:,} columns makes {large_count(terms)} terms"
        return Excess("max_terms", fact, "Lower `degree` or `knots`, use fewer features")

    def more_penalty(self, spec: Polynomial, rows: int) -> Changes:
        now = spec.lambda_
        # A lambda equal to the rows halves a weight. The best one seldom grows with a large table.
        unit = 10.0 ** round(log10(min(rows, 10_000)))
        near = [10 * now, 3 * now] if now else []
        far = [value for value in (unit / 10, unit / 100, unit, unit / 1e4) if value > 10 * now]
        return [self.with_penalty(spec, value) for value in near + far]

    def less_penalty(self, spec: Polynomial) -> Changes:
        if not spec.lambda_:
            return super().less_penalty(spec)
        return [self.with_penalty(spec, spec.lambda_ * share) for share in (0.1, 0.3, 0.01, 1e-4)]

    def higher_degrees(self, spec: Polynomial) -> list[Change]:
        first, second = (spec.replace(degree=spec.degree + step) for step in (1, 2))
        # More terms often need a penalty before they pay.
        steadied = first.replace(lambda_=min(max(10 * spec.lambda_, 1.0), MOST_LAMBDA))
        specs = {
            f"degree {first.degree}": first,
            f"degree {first.degree} with lambda {steadied.lambda_:g}": steadied,
            f"degree {second.degree}": second,
        }
        if not spec.knots:
            specs["a bend at each of 5 knots"] = spec.replace(knots=5)
        return [Change(words, each) for words, each in specs.items() if each.degree <= MOST_DEGREE]

    def first_answer(self, sizer: Sizer) -> list[Polynomial]:
        line = Polynomial(features=sizer.features)
        # The time for first answers is meant for the others.
        quick = replace(sizer, seconds=sizer.seconds / 10)
        return _sized(line, quick) or [line.replace(lambda_=LAMBDAS[1])]

    def probes(self, sizer: Sizer) -> Iterator[list[Polynomial]]:
        yield _sized(Polynomial(degree=2, knots=3, features=sizer.features), sizer)
        yield _sized(Polynomial(knots=6, features=sizer.features), sizer)
        if crossed := sizer.crossed(Polynomial(features=sizer.features), most=5):
            yield _sized(crossed, sizer)

    def neighbour(
        self, spec: Polynomial, cut_short: bool, sizer: Sizer, random: np.random.Generator
    ) -> list[Polynomial]:
        degree = spec.degree + pick(random, 0, 0, 1)
        return _sized(spec.replace(degree=degree, knots=pick(random, 0, 2, 4, 10, 16)), sizer)


def _sized(spec: Polynomial, sizer: Sizer) -> list[Polynomial]:
    width = Width.total([sizer.width, sizer.data.using(spec).derived_width])
    too_wide = term_count(spec, width) > min(MOST_TERMS, sizer.rows)
    if too_wide or sizer.cost(spec) > sizer.seconds:
        return []
    return [spec.replace(lambda_=each) for each in LAMBDAS]


FAMILY = PolynomialFamily()
