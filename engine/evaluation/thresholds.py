"""Choosing a threshold for two classes, by one sweep over out-of-fold probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from engine.arrays import Flags, Floats, Ints
from engine.evaluation.decision import Cutoff, decided
from engine.evaluation.intervals import wilson
from schemas.decisions import EVEN_ODDS, Decision

# A tally has bins between this many quantiles of each class's probabilities.
QUANTILES = 128
# Rows that are scored are cut in this many parts, so that none helps to choose its own threshold.
PARTS = 5
# The logistic curve counts for as much as this many rows of the rarer class. Tuned on held-back
# F1, balanced accuracy and cost, with the tuning tables of `benchmarks.decisions`.
CURVE_ROWS = 100
# A forest gives probabilities of 0 and 1, whose log odds would outweigh all others.
LEAST_PROBABILITY = 1e-4
# Keeps the curve's slope finite where the classes are apart.
CURVE_PENALTY = 1e-3
NEWTON_STEPS = 30
# Shares that differ by less differ by rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Tally:
    """Each class's weight by probability of the positive class: small, however many the rows."""

    # Ascending. The lowest probability in each bin.
    edges: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, probabilities: Floats, is_positive: Flags, weights: Floats) -> "Tally":
        # Rounded, so that no threshold falls between two that differ by their last digits.
        scores = probabilities.astype(np.float32).astype(np.float64)
        by_class = (np.sort(scores[is_positive]), np.sort(scores[~is_positive]))
        edges = np.unique(np.concatenate([_quantiles(each) for each in by_class]))
        bins = np.searchsorted(edges, scores, "right") - 1
        return cls._summed(edges, bins, weights * is_positive, weights * ~is_positive)

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        scores, positives, negatives = np.hstack([each.array for each in tallies])
        edges, bins = np.unique(scores, return_inverse=True)
        return cls._summed(edges, bins, positives, negatives)

    @classmethod
    def _summed(cls, edges: Floats, bins: Ints, *weights: Floats) -> "Tally":
        sums = (np.bincount(bins, each, len(edges)).astype(np.float64) for each in weights)
        return cls(edges, *sums)

    @property
    def array(self) -> Floats:
        return np.array([self.edges, self.positives, self.negatives])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.positives.any() and self.negatives.any())

    def sweep(self) -> tuple[Floats, Floats, Floats]:
        """Rising thresholds from 0, with the true and the false positives of each."""
        midpoints = (self.edges + np.append(self.edges[1:], 1.0)) / 2
        return np.append(0.0, midpoints), _from_each(self.positives), _from_each(self.negatives)

    def at_face_value(self) -> "Tally":
        """What the labels would be if the probabilities were right."""
        return self._with_shares(self.edges.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))

    def steadied(self) -> "Tally":
        """Drawn towards a logistic curve, since the best threshold on few rows is mostly luck."""
        rarer = min(self.positives.sum(), self.negatives.sum())
        seen, curve = rarer / (rarer + CURVE_ROWS), self._with_shares(self._curve())
        return Tally(
            self.edges,
            seen * self.positives + (1 - seen) * curve.positives,
            seen * self.negatives + (1 - seen) * curve.negatives,
        )

    def _with_shares(self, shares: Floats) -> "Tally":
        weights = self.positives + self.negatives
        return Tally(self.edges, weights * shares, weights * (1 - shares))

    def _curve(self) -> Floats:
        """Each bin's share of positives by Platt's scaling: logistic in the log odds."""
        weights = self.positives + self.negatives
        odds = logit(self.edges.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        terms = np.column_stack([np.ones(len(odds)), (odds - odds.mean()) / (odds.std() or 1.0)])
        # From zero, where the curvature is at its largest, Newton's steps fall short and not over.
        theta = np.zeros(2)
        for _ in range(NEWTON_STEPS):
            shares: Floats = expit(terms @ theta)
            gradient = terms.T @ (weights * shares - self.positives) + CURVE_PENALTY * theta
            hessian = (terms.T * (weights * shares * (1 - shares))) @ terms
            step = np.linalg.solve(hessian + CURVE_PENALTY * np.eye(2), gradient)
            theta -= step
            if np.abs(step).max() < 1e-4:
                break
        return shares


@dataclass(frozen=True)
class DecisionRule:
    """A job's `decision`, with its positive label as a class."""

    positive: int
    decision: Decision

    @property
    def is_tuned(self) -> bool:
        return self.decision.threshold is None

    def tally(self, y: Ints, probabilities: Floats, weights: Floats) -> Tally:
        """The weights should average about 1."""
        return Tally.of(probabilities[:, self.positive], y == self.positive, weights)

    def threshold(self, tally: Tally) -> float:
        decision = self.decision
        if decision.threshold is not None:
            return decision.threshold
        if not tally.has_both_classes:
            tally = tally.at_face_value()
        if not tally.has_both_classes:
            return EVEN_ODDS
        if decision.min_recall or decision.min_precision:
            thresholds, true, false = tally.sweep()
            return float(thresholds[self._just_enough(true, false)])
        thresholds, true, false = tally.steadied().sweep()
        return float(thresholds[self._merit(true, false).argmax()])

    def is_met(self, tally: Tally) -> bool:
        """Only a least precision can be out of every threshold's reach."""
        _, true, false = tally.sweep()
        return not self.decision.min_precision or bool(self._precise(true, false).any())

    def cutoff(self, tally: Tally) -> Cutoff:
        return Cutoff.at(self.positive, self.threshold(tally))

    def crossed(self, y: Ints, probabilities: Floats, weights: Floats, blocks: Ints) -> Floats:
        """`decided`, each part of the blocks by the threshold that the other parts give."""
        if self.decision.threshold is not None:
            return decided(probabilities, Cutoff.at(self.positive, self.decision.threshold))
        certain = np.empty(probabilities.shape)
        rows = [np.flatnonzero(blocks % PARTS == part) for part in range(PARTS)]
        tallies = [self.tally(y[own], probabilities[own], weights[own]) for own in rows]
        for part, own in enumerate(rows):
            others = Tally.joined(tallies[:part] + tallies[part + 1 :])
            certain[own] = decided(probabilities[own], self.cutoff(others))
        return certain

    def _merit(self, true: Floats, false: Floats) -> Floats:
        positives, negatives = true[0], false[0]
        merit: Floats
        if costs := self.decision.costs:
            merit = costs.false_negative * true - costs.false_positive * false
        elif self.decision.maximize == "f1":
            merit = 2 * true / (true + false + positives)
        else:
            merit = true / positives - false / negatives
        return merit

    def _just_enough(self, true: Floats, false: Floats) -> int:
        if recall := self.decision.min_recall:
            return int(np.flatnonzero(true >= (recall - ROUNDING) * true[0])[-1])
        if (precise := self._precise(true, false)).any():
            # Of those with the most recall, the one with the fewest false positives.
            return int(np.flatnonzero(precise & (true == true[precise].max()))[-1])
        # Out of reach, so take the precision that is surest to be high.
        flagged = (true + false)[true > 0]
        surely, _ = wilson(true[true > 0] / flagged, flagged)
        return int(surely.argmax())

    def _precise(self, true: Floats, false: Floats) -> Flags:
        least = (self.decision.min_precision or 0.0) - ROUNDING
        return (true > 0) & (true >= least * (true + false))


def _quantiles(ascending: Floats) -> Floats:
    """Of the values themselves, with the lowest and the highest."""
    count = min(len(ascending), QUANTILES)
    return ascending[np.linspace(0, len(ascending) - 1, count).astype(np.intp)]


def _from_each(weights: Floats) -> Floats:
    """The sum from each bin up, and last the sum of none."""
    return np.append(weights[::-1].cumsum()[::-1], 0.0)
