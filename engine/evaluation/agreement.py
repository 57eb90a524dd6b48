"""Holding the winner's test error against the constant's, and against its own cv error."""

import numpy as np

from engine.data.preparation import Prepared
from engine.evaluation.metrics import METRICS
from engine.wording import figure
from schemas.results import Finding, Result

# A test error is far above the cv error when their intervals are apart, it is this many times as
# large, and the gap is this share of the constant's error, so that it is more than rounding.
FAR = 1.25
NOTICEABLE = 0.01


def with_test_baseline(result: Result, prepared: Prepared) -> Result:
    """With the constant's errors on the test rows, and a finding if they tell another story."""
    assert result.selected
    if result.selected.test_error is None:
        return result
    data, rows = prepared.data, prepared.test
    y, weights = prepared.target.y[rows], prepared.weights[rows]
    constant = data.constant_prediction(data.final.train, len(rows))
    with np.errstate(over="ignore", invalid="ignore"):
        errors = {"test_error": data.metric.error(y, constant, weights)}
        if data.classes:
            errors["test_accuracy"] = np.average(y == constant[0].argmax(), weights=weights)
        else:
            errors["test_rmse"] = METRICS["rmse"].error(y, constant, weights)
    finite = {name: float(e) for name, e in errors.items() if e is not None and np.isfinite(e)}
    result = result.model_copy(update={"baseline": result.baseline.model_copy(update=finite)})
    if not (message := _disagreement(result)):
        return result
    finding = Finding(code="test_disagrees", message=message)
    return result.model_copy(update={"findings": [*result.findings, finding]})


def _disagreement(result: Result) -> str | None:
    selected, constant = result.selected, result.baseline.test_error
    if not selected or selected.test_error is None or constant is None:
        return None
    if any(each.code == "no_better_than_baseline" for each in result.findings):
        # The cv rows claim nothing that the test rows could deny.
        return None
    test, rows = selected.test_error, f"On the {result.rows.test:,} test rows"
    if test >= constant:
        return (
            f"{rows} the winner's error is {figure(test)}, which is no better than a constant "
            f"prediction's {figure(constant)}. Do not count on it to beat a constant on new rows."
        )
    if selected.cv_error is None or selected.test_interval is None:
        return None
    cv = selected.cv_error
    spread = next(each.cv_standard_error for each in result.candidates if each.id == selected.id)
    apart = spread is not None and selected.test_interval[0] > cv + 2 * spread
    if apart and test > FAR * cv and test - cv > NOTICEABLE * constant:
        return (
            f"{rows} the winner's error is {figure(test)}, which is further above its cv error "
            "than luck explains. They may differ from the other rows, so expect the test error."
        )
    return None
