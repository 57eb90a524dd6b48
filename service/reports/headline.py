"""The test figure to lead with: in the user's units, and beside a constant's on the same rows."""

from dataclasses import dataclass, replace

from engine.wording import figure, quoted
from schemas.decisions import EVEN_ODDS, SelectedDecision
from schemas.labels import label_text
from schemas.results import ClassificationFigures, RegressionFigures, Result


@dataclass(frozen=True)
class Headline:
    # Such as "RMSE 31.20".
    text: str
    # What a constant gets. Empty for a job that was stored without that figure.
    context: str
    beats_constant: bool
    # The other figures on the test rows, by name.
    others: dict[str, str]


def headline(result: Result) -> Headline | None:
    assert result.selected
    figures = result.selected.test_figures
    if figures is None:
        return None
    if isinstance(figures, RegressionFigures):
        return _rmse(figures, result.baseline.test_rmse)
    accuracy = _accuracy(figures, result.baseline.test_accuracy)
    if (decision := result.selected.decision) is None:
        return accuracy
    if decision.threshold == EVEN_ODDS or decision.recall is None:
        return replace(accuracy, others=accuracy.others | _decision_figures(decision))
    others = _decision_figures(decision) | {"Accuracy": f"{figures.accuracy:.2%}"} | accuracy.others
    return _precision_and_recall(decision, figures, others)


def _rmse(figures: RegressionFigures, constant: float | None) -> Headline:
    text, others = f"RMSE {figure(figures.rmse)}", {"MAE": figure(figures.mae)}
    if figures.r2 is not None:
        others["R²"] = figure(figures.r2)
    if constant is None:
        return Headline(text, "", False, others)
    context = f"Always predicting the mean gets {figure(constant)} on the same rows."
    return Headline(text, context, figures.rmse < constant, others)


def _accuracy(figures: ClassificationFigures, constant: float | None) -> Headline:
    text = f"Accuracy {figures.accuracy:.2%}"
    others = {} if figures.auc is None else {"AUC": figure(figures.auc)}
    if constant is None:
        return Headline(text, "", False, others)
    context = f"Always predicting the commonest label gets {constant:.2%} on the same rows."
    return Headline(text, context, figures.accuracy > constant, others)


def _precision_and_recall(
    decision: SelectedDecision, figures: ClassificationFigures, others: dict[str, str]
) -> Headline:
    """Such a threshold gives up accuracy on purpose, so the constant's accuracy is no yardstick."""
    actual = [sum(row) for row in figures.confusion_matrix]
    share = actual[figures.labels.index(decision.positive)] / sum(actual)
    label = quoted(label_text(decision.positive))
    context = f"Always predicting {label} has a precision of {share:.1%} on the same rows."
    if decision.precision is None:
        return Headline(f"No row is predicted {label}", context, False, others)
    text = f"Precision {decision.precision:.1%}, recall {decision.recall:.1%}"
    return Headline(text, context, decision.precision > share, others)


def _decision_figures(decision: SelectedDecision) -> dict[str, str]:
    """Each with its 95% interval."""
    figures = {}
    label = quoted(label_text(decision.positive))
    for name, share, interval in (
        ("Precision", decision.precision, decision.precision_interval),
        ("Recall", decision.recall, decision.recall_interval),
    ):
        if share is not None and interval:
            figures[f"{name} for {label}"] = f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"
    if decision.cost_interval:
        low, high = map(figure, decision.cost_interval)
        figures["Cost per row"] = f"{figure(decision.cost)} ({low} to {high})"
    if decision.threshold != EVEN_ODDS:
        figures["Threshold"] = figure(decision.threshold)
    return figures
