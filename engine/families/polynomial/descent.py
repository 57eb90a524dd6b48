"""Minimising the penalised log loss for one λ after another.

The steps are L-BFGS, preconditioned by the latest Hessian. A new Hessian is worked out only once
the steps since the last have cost as much as it would, so cheap ones give Newton's method and dear
ones are put off. Costs are estimated from shapes and never timed, so a fit is always the same.
"""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from math import sqrt

import numpy as np

from engine.arrays import Floats
from engine.families.polynomial import costs
from engine.families.polynomial.curvature import (
    Curvature,
    Imprecise,
    Inverse,
    curvature,
    price,
)
from engine.families.polynomial.design import Design, Point

MEMORY = 12
# Passes over the rows for one λ. Without a penalty, the weights may never stop growing.
MOST_PASSES = 4_000
MOST_UNPENALISED_PASSES = 600
# A step is long enough once the slope along it is below this share of what it was.
STEEP = 0.9
# The floor under each example's curvature, in units of the last step's gain for each row.
BARRIER = 10
# Converged: the next step promises this share of the cost, and moves no weight by much.
TOLERANCE = 5e-9
LAST_MOVE = 5e-5
# A last step up to this long is taken without another pass over the rows.
SAFE_MOVE = 1e-3
# Without a penalty, a mean loss this low means separable classes, which have no optimum.
SEPARATED = 1e-6


class NotConverged(Exception):
    pass


@dataclass(frozen=True)
class _Move:
    """A step, and what it did to the gradient of the loss. That holds for any λ."""

    step: Floats
    change: Floats


class Descent:
    def __init__(self, design: Design, start: Floats) -> None:
        self.design = design
        self.point = design.at(start)
        # Estimated seconds: of all work, of one step, and of the steps since the last Hessian.
        self.spent = 0.0
        self._step_seconds = costs.logistic_step(design.rows, design.cells, design.outputs)
        self._step_seconds += costs.expansion(design.streamed_rows, design.cells)
        self._owed = 0.0
        self._passes = 0
        # About how much the last step took off the cost.
        self._gained = 0.0
        self._moves: deque[_Move] = deque(maxlen=MEMORY)
        self._curvature: Curvature | None = None
        self._rounding = 4 * float(np.finfo(design.dtype).eps)

    def borrow(self, sample: "Descent", lambda_: float) -> None:
        """Begin with the Hessian of a fit on some of the rows, unless those lack a direction."""
        whole = self._whole(0)
        if not self.design.whitened and price(self.design, whole) < np.inf:
            matrices = curvature(sample.design, sample.point.weights, whole, 0).matrices
            borrowed = Curvature(self.design, matrices * (self.design.rows / sample.design.rows))
            with suppress(Imprecise):
                borrowed.inverse(lambda_)
                self._curvature = borrowed

    def minimise(self, lambda_: float) -> Floats:
        penalty, design = lambda_ * self.design.penalty, self.design
        inverse = self._curvature.inverse(lambda_) if self._curvature else None
        began, promised, refreshed_at = self.spent, np.inf, np.inf
        limit = self._passes + (MOST_PASSES if lambda_ else MOST_UNPENALISED_PASSES)
        while self._passes < limit:
            cost, gradient = _penalised(self.point, penalty)
            if not lambda_ and cost <= min(SEPARATED * design.rows, 0.1):
                return self.point.weights
            step = -self._solved(gradient, penalty, inverse)
            promise = -float(np.vdot(gradient, step))
            close = promise <= TOLERANCE * cost
            if close and self._settled(step, gradient, cost, lambda_):
                # A long step can promise little and still run through an example, so it is tried.
                if np.abs(step).max() <= SAFE_MOVE:
                    return self.point.weights + step
                self._advance(step, promise, cost, penalty)
                return self.point.weights
            # With no Hessian and no penalty, steps that have all but stopped prove nothing.
            stuck = not (inverse or lambda_) and promise <= 1e-3 * TOLERANCE * cost
            whole = self._whole(self.spent - began)
            due = self._owed >= price(design, whole) and promise > promised / 100
            promised = promise
            if not (due or stuck) and self._advance(step, promise, cost, penalty):
                continue
            if refreshed_at - cost <= self._slack(cost) or price(design, whole) == np.inf:
                if design.dtype is np.float32:
                    raise Imprecise
                if not due:
                    return self.point.weights
            inverse, refreshed_at = self._refresh(whole).inverse(lambda_), cost
        if lambda_ and promised > 1e-6 * cost:
            raise NotConverged
        return self.point.weights

    def _settled(self, step: Floats, gradient: Floats, cost: float, lambda_: float) -> bool:
        if not self._curvature and price(self.design, self._whole(0)) == np.inf:
            # No Hessian would fit in memory, so the steps' own estimate is all there is.
            return bool(-np.vdot(gradient, step) <= TOLERANCE / 20 * cost)
        if not self._curvature:
            # The cost is at least as curved as the penalty, which bounds what is left to gain.
            least = np.where(self.design.penalty, lambda_ * self.design.penalty, min(lambda_, 1))
            return bool(lambda_ and (gradient**2 / least).sum() <= TOLERANCE * cost)
        # A rare category of one class barely shows in the cost, yet its weight decides cv losses.
        largest = max(1.0, np.abs(self.point.weights).max())
        return bool(not lambda_ or np.abs(step).max() <= LAST_MOVE * largest)

    def _whole(self, spent: float) -> bool:
        """Whether the next Hessian should couple the classes."""
        if self.design.outputs == 1 or (self._curvature and self._curvature.whole):
            return True
        return price(self.design, True) <= max(spent, 3 * price(self.design, False)) < np.inf

    def _refresh(self, whole: bool) -> Curvature:
        self._curvature = None
        floor = BARRIER * self._gained / self.design.rows
        self._curvature = curvature(self.design, self.point.weights, whole, floor)
        self._moves.clear()
        self._owed = 0.0
        self.spent += price(self.design, whole)
        return self._curvature

    def _solved(self, gradient: Floats, penalty: Floats, inverse: Inverse | None) -> Floats:
        """The two-loop recursion."""
        rest, undo = gradient.copy(), []
        for move in reversed(self._moves):
            change = move.change + penalty * move.step
            bend = np.vdot(move.step, change)
            share = np.vdot(move.step, rest) / bend
            rest -= share * change
            undo.append((move.step, change, bend, share))
        solved = inverse(rest) if inverse else rest / (self._typical_curvature() + penalty)
        if len(solved) > 1:
            solved -= solved.mean(axis=0)
        for step, change, bend, share in reversed(undo):
            solved += (share - np.vdot(change, solved) / bend) * step
        return solved

    def _typical_curvature(self) -> float:
        if not self._moves:
            return self.design.rows / max(4, self.design.outputs)
        last = self._moves[-1]
        return float(np.vdot(last.change, last.change) / np.vdot(last.step, last.change))

    def _slack(self, cost: float) -> float:
        return self._rounding * (cost + sqrt(self.design.rows))

    def _advance(self, step: Floats, promise: float, cost: float, penalty: Floats) -> bool:
        """Go along the step until the slope has flattened. False if no length gains anything."""
        low, high, length, best = 0.0, np.inf, 1.0, None
        for _ in range(30):
            with np.errstate(all="ignore"):
                point = self.design.at(self.point.weights + length * step)
                reached, gradient = _penalised(point, penalty)
                slope = float(np.vdot(gradient, step))
            self._passes += 1
            self.spent += self._step_seconds
            self._owed += self._step_seconds
            if reached <= cost + self._slack(cost) and slope <= STEEP * promise:
                low, best = length, point
                if slope >= -STEEP * promise or high <= 1.2 * low:
                    break
            else:
                high = length
            if low:
                length = min(4 * low, (low * high) ** 0.5)
            else:
                # The lowest point of the parabola through both costs and the first slope.
                rise = reached - cost + promise * length
                length *= min(max(promise * length / (2 * rise), 0.03), 0.5) if rise > 0 else 0.03
        if best is None:
            return False
        move = _Move(best.weights - self.point.weights, best.gradient - self.point.gradient)
        if np.vdot(move.step, move.change) > 0:
            self._moves.append(move)
        self._gained = min(promise * low, cost)
        self.point = best
        return bool(move.step.any())


def _penalised(point: Point, penalty: Floats) -> tuple[float, Floats]:
    pull = penalty * point.weights
    return point.loss + float(np.vdot(pull, point.weights)) / 2, point.gradient + pull
