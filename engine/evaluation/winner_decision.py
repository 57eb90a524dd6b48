"""The winner's threshold, and how it does on the test rows."""

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.data.preparation import Prepared
from engine.data.training_data import TrainingData
from engine.evaluation.cv_results import CvResult
from engine.evaluation.decision import Cutoff, predicted_classes
from engine.evaluation.intervals import Sample, design_of, wilson
from engine.evaluation.thresholds import Tally
from engine.wording import quoted
from schemas.decisions import SelectedDecision
from schemas.labels import Label, label_text
from schemas.results import Finding


def settle(
    winner: CvResult, data: TrainingData, predicted: Floats, labels: list[Label] | None
) -> tuple[SelectedDecision | None, list[Finding]]:
    """`predicted` has an entry for every row of the training data, and none for a test row."""
    if (rule := data.rule) is None or labels is None:
        return None, []
    positive = labels[rule.positive]
    if rule.decision.threshold is not None:
        return SelectedDecision(positive=positive, threshold=rule.decision.threshold), []
    if winner.tallies:
        tally = Tally.joined(winner.tallies)
    else:
        # No row is out of fold, and the labels of rows that the model has learnt would mislead.
        tally = rule.tally(data.y, predicted, data.weights / data.weights.mean()).at_face_value()
    decision = SelectedDecision(positive=positive, threshold=rule.threshold(tally))
    if rule.is_met(tally):
        return decision, []
    message = (
        f"No threshold gives {quoted(label_text(positive))} a precision of "
        f"{rule.decision.min_precision:g} on the cv rows, so the one with the surest high "
        "precision is used. Ask for less, or find better features."
    )
    return decision, [Finding(code="decision_unmet", message=message)]


def on_test_rows(
    decision: SelectedDecision, prepared: Prepared, probabilities: Floats
) -> SelectedDecision:
    """With its figures. A label that no training row has counts as negative."""
    rule, rows, ordered = prepared.data.rule, prepared.test, prepared.data.ordered
    assert rule
    cutoff = Cutoff.at(rule.positive, decision.threshold)
    flagged = predicted_classes(probabilities, cutoff) == rule.positive
    positive = prepared.target.y[rows] == rule.positive
    weights = prepared.weights[rows]
    groups = np.arange(len(rows)) if prepared.groups is None else prepared.groups[rows]

    figures: dict[str, object] = {}
    for name, hits, among in (("precision", positive, flagged), ("recall", flagged, positive)):
        if weights[among].any():
            value, *interval = share(hits[among], weights[among], groups[among], ordered).tolist()
            figures |= {name: value, f"{name}_interval": tuple(interval)}
    if costs := rule.decision.costs:
        alarms = costs.false_positive * share(flagged & ~positive, weights, groups, ordered)
        misses = costs.false_negative * share(~flagged & positive, weights, groups, ordered)
        cost = float(alarms[0] + misses[0])
        # As for the balanced error rate, the distances to the intervals' ends add in squares.
        below, above = np.hypot(alarms[1:] - alarms[0], misses[1:] - misses[0]).tolist()
        figures |= {"cost": cost, "cost_interval": (max(cost - below, 0.0), cost + above)}
    return decision.model_copy(update=figures)


def share(hits: Flags, weights: Floats, groups: Ints, ordered: bool) -> Floats:
    """The weighted share of hits, then the ends of Wilson's interval for it."""
    values = hits.astype(np.float64)
    sample = Sample(hits, values, weights / weights.mean(), values)
    mean = min(sample.mean, 1.0)
    low, high = wilson(np.asarray(mean), design_of(sample, groups, ordered).rows(sample.rows))
    return np.array([mean, np.clip(low, 0, mean), max(float(high), mean)])
