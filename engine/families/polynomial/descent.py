"""Minimising the penalised log loss for one λ after another.

The steps are L-BFGS, preconditioned by the latest Hessian. A new Hessian is worked out only once
the steps since the last have cost as much as it would, so cheap ones give Newton's method and dear
ones are put off. Costs are estimated from shapes and never timed, so a fit is always the same.
"""

from collections import deque
from dataclasses import dataclass
from math import sqrt

import numpy as np

from engine.arrays import Floats
from engine.families.polynomial import work
from engine.families.polynomial.curvature import Curvature, Imprecise, Inverse, curvature, price
from engine.families.polynomial.design import DesignMatrix, Point
from engine.search import costs

MEMORY = 12
# Passes over the rows for one λ. Without a penalty, the coefficients may never stop growing.
MOST_PASSES = 4_000
MOST_UNPENALISED_PASSES = 600
# A step is long enough once the slope along it is below this share of what it was.
STEEP = 0.9
# Converged: the next step promises this share of the cost, and moves no coefficient by much.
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
    def __init__(self, design: DesignMatrix, start: Floats) -> None:
        self.design = design
        self.point = design.at(start)
        # Estimated seconds: of all work, of one step, and of the steps since the last Hessian.
        self.spent = 0.0
        self._step_seconds = costs.seconds(work.gradient(design.size, design.outputs))
        if design.streamed_rows:
            streamed = design.size._replace(rows=design.streamed_rows)
            self._step_seconds += costs.seconds(work.expansion(streamed))
        self._since_hessian = 0.0
        self._passes = 0
        self._moves: deque[_Move] = deque(maxlen=MEMORY)
        self._curvature: Curvature | None = None
        self._rounding = 4 * float(np.finfo(design.dtype).eps)

    @property
    def reached(self) -> Floats:
        """The present coefficients, for the scaled terms."""
        return self.design.to_scaled(self.point.coefficients)

    def minimise(self, lambda_: float) -> Floats:
        penalty, design = lambda_ * self.design.penalty, self.design
        inverse = self._curvature.inverse(lambda_) if self._curvature else None
        began, last_gain, refreshed_at = self.spent, np.inf, np.inf
        limit = self._passes + (MOST_PASSES if lambda_ else MOST_UNPENALISED_PASSES)
        while self._passes < limit:
            cost, gradient = _penalised(self.point, penalty)
            if not lambda_ and cost <= min(SEPARATED * design.rows, 0.1):
                return self.point.coefficients
            step = -self._solved(gradient, penalty, inverse)
            # The fall in cost that the step promises, to first order.
            gain = -float(np.vdot(gradient, step))
            close = gain <= TOLERANCE * cost
            if close and self._settled(step, gradient, cost, lambda_):
                # A long step can promise little and still run through an example, so it is tried.
                if np.abs(step).max() <= SAFE_MOVE:
                    return self.point.coefficients + step
                self._advance(step, gain, cost, penalty)
                return self.point.coefficients
            # With no Hessian and no penalty, steps that have all but stopped prove nothing.
            stuck = not (inverse or lambda_) and gain <= 1e-3 * TOLERANCE * cost
            coupled = self._coupled(self.spent - began)
            converging_fast = gain <= last_gain / 100
            due = self._since_hessian >= price(design, coupled) and not converging_fast
            last_gain = gain
            if not (due or stuck) and self._advance(step, gain, cost, penalty):
                continue
            last_hessian_gained = refreshed_at - cost > self._slack(cost)
            if not last_hessian_gained or price(design, coupled) == np.inf:
                if design.dtype is np.float32:
                    raise Imprecise
                if not due:
                    return self.point.coefficients
            inverse, refreshed_at = self._refresh(coupled).inverse(lambda_), cost
        if lambda_ and last_gain > 1e-6 * cost:
            raise NotConverged
        return self.point.coefficients

    def _settled(self, step: Floats, gradient: Floats, cost: float, lambda_: float) -> bool:
        if not self._curvature and price(self.design, self._coupled(0)) == np.inf:
            # No Hessian would fit in memory, so the steps' own estimate is all there is.
            return bool(-np.vdot(gradient, step) <= TOLERANCE / 20 * cost)
        if not self._curvature:
            # The cost is at least as curved as the penalty, which bounds what is left to gain.
            least = np.where(self.design.penalty, lambda_ * self.design.penalty, min(lambda_, 1))
            return bool(lambda_ and (gradient**2 / least).sum() <= TOLERANCE * cost)
        # A rare category of one class barely shows in the cost, yet it decides cv losses.
        largest = max(1.0, np.abs(self.point.coefficients).max())
        return bool(not lambda_ or np.abs(step).max() <= LAST_MOVE * largest)

    def _coupled(self, spent: float) -> bool:
        """Whether the next Hessian should couple the classes."""
        if self.design.outputs == 1 or (self._curvature and self._curvature.coupled):
            return True
        coupled, by_class = price(self.design, True), price(self.design, False)
        return coupled < np.inf and coupled <= max(spent, 3 * by_class)

    def _refresh(self, coupled: bool) -> Curvature:
        # The old matrices are let go before the new ones are built.
        self._curvature = None
        self._curvature = curvature(self.design, self.point.coefficients, coupled)
        self._moves.clear()
        self._since_hessian = 0.0
        self.spent += price(self.design, coupled)
        return self._curvature

    def _solved(self, gradient: Floats, penalty: Floats, inverse: Inverse | None) -> Floats:
        """The two-loop recursion."""
        rest, undo = gradient.copy(), []
        for move in reversed(self._moves):
            change = move.change + penalty * move.step
            curving = np.vdot(move.step, change)
            share = np.vdot(move.step, rest) / curving
            rest -= share * change
            undo.append((move.step, change, curving, share))
        solved = inverse(rest) if inverse else rest / (self._typical_curvature() + penalty)
        if len(solved) > 1:
            solved -= solved.mean(axis=0)
        for step, change, curving, share in reversed(undo):
            solved += (share - np.vdot(change, solved) / curving) * step
        return solved

    def _typical_curvature(self) -> float:
        if not self._moves:
            return self.design.rows / max(4, self.design.outputs)
        last = self._moves[-1]
        return float(np.vdot(last.change, last.change) / np.vdot(last.step, last.change))

    def _slack(self, cost: float) -> float:
        return self._rounding * (cost + sqrt(self.design.rows))

    def _advance(self, step: Floats, gain: float, cost: float, penalty: Floats) -> bool:
        """Go along the step until the slope has flattened. False if no length gains anything."""
        low, high, length, best = 0.0, np.inf, 1.0, None
        for _ in range(30):
            with np.errstate(all="ignore"):
                point = self.design.at(self.point.coefficients + length * step)
                reached, gradient = _penalised(point, penalty)
                slope = float(np.vdot(gradient, step))
            self._passes += 1
            self.spent += self._step_seconds
            self._since_hessian += self._step_seconds
            if reached <= cost + self._slack(cost) and slope <= STEEP * gain:
                low, best = length, point
                if slope >= -STEEP * gain or high <= 1.2 * low:
                    break
            else:
                high = length
            if low:
                length = min(4 * low, (low * high) ** 0.5)
            else:
                # The lowest point of the parabola through both costs and the first slope.
                rise = reached - cost + gain * length
                lowest = gain * length / (2 * rise) if rise > 0 else 0.0
                length *= min(max(lowest, 0.03), 0.5)
        if best is None:
            return False
        taken = best.coefficients - self.point.coefficients
        move = _Move(taken, best.gradient - self.point.gradient)
        if np.vdot(move.step, move.change) > 0:
            self._moves.append(move)
        self.point = best
        return bool(move.step.any())


def _penalised(point: Point, penalty: Floats) -> tuple[float, Floats]:
    pull = penalty * point.coefficients
    return point.loss + float(np.vdot(pull, point.coefficients)) / 2, point.gradient + pull
