"""The one look at the test rows."""

from hashlib import sha256

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.preparation import Prepared
from engine.data.target import unseen_classes
from engine.evaluation.decision import LIKELIEST, Cutoff, decided
from engine.evaluation.figures import usual_figures
from engine.evaluation.winner_decision import on_test_rows
from engine.families import family_of
from schemas.results import Finding, Selected
from schemas.spec import Spec
from schemas.work import Look


def score_test(
    selected: Selected, prepared: Prepared, predictions: Floats
) -> tuple[Selected, list[Finding]]:
    """`predictions` are for `prepared.test`."""
    data, rows = prepared.data, prepared.test
    y, weights, metric = prepared.target.y[rows], prepared.weights[rows], data.metric
    cutoff = Cutoff.of(selected.decision, prepared.target.labels)
    judged = decided(predictions, cutoff) if metric.counts_mistakes else predictions
    with np.errstate(all="ignore"):
        each = metric.losses(y, judged, weights)
        if each is None or not np.isfinite([each @ each, np.square(predictions).sum()]).all():
            cause = "hold one class only" if each is None else "make the predictions overflow"
            message = f"The test rows {cause}, so there is no test {metric.name}."
            return selected, [Finding(code="test_error_undefined", message=message)]
    groups = None if prepared.groups is None else prepared.groups[rows]
    update = {
        "test_error": metric.from_losses(each, weights),
        "test_interval": metric.interval(y, judged, weights, groups, data.ordered),
        "test_figures": usual_figures(y, predictions, weights, prepared.target.labels, cutoff),
        "decision": selected.decision and on_test_rows(selected.decision, prepared, predictions),
    }
    return selected.model_copy(update=update), unseen_classes(prepared.target, rows, "test")


def look(selected: Selected, prepared: Prepared, spec: Spec) -> Look:
    """A model is its candidate, columns, threshold, training rows and, if it draws lots, seed."""
    data = prepared.data

    def mask(rows: Ints) -> bytes:
        return np.packbits(np.bincount(rows, minlength=prepared.table.rows) > 0).tobytes()

    nothing = prepared.non_test_rows[:0]
    chosen_on = mask(prepared.non_test_rows if spec.split.has_cv else nothing)
    if selected.test_error is None:
        return Look(None, mask(nothing), chosen_on)
    is_random = any(family_of(each).is_random for each in selected.spec.parts())
    identity: list[object] = [
        spec.task,
        selected.spec.replace(features=None).key,
        sorted(data.using(selected.spec).features),
        data.seed if is_random else None,
        selected.weights,
    ]
    if (cutoff := Cutoff.of(selected.decision, prepared.target.labels)) != LIKELIEST:
        identity.append((cutoff.positive, cutoff.threshold))
    model = sha256(repr(identity).encode() + mask(prepared.non_test_rows[data.final.train]))
    return Look(model.hexdigest(), mask(prepared.test), chosen_on)
