"""Checking a spec's `decision` against the target, and filling in its defaults."""

from engine.data.target import class_rows, find_label
from engine.wording import listed, quoted
from schemas.datasets import Column
from schemas.decisions import EVEN_ODDS, Decision
from schemas.errors import ProblemError
from schemas.labels import label_text
from schemas.spec import MetricName, Spec, Task
from service.jobs.planning.target import rare_class_sets_metric


def resolve_decision(spec: Spec, task: Task, metric: MetricName, target: Column) -> Decision | None:
    rows, name = class_rows(target), quoted(target.name)
    if task == "regression" or len(rows) != 2:
        if spec.decision is None:
            return None
        fact = f"{name} has {len(rows) or target.distinct:,} classes"
        if task == "regression":
            fact = "this job is a regression"
        raise _invalid(f"A decision is between two classes, but {fact}. Leave `decision` out.")

    decision, labels = spec.decision or Decision(), list(rows)
    if decision.positive is None:
        positive = min(reversed(labels), key=rows.__getitem__)
    elif (position := find_label(decision.positive, labels)) is not None:
        positive = labels[position]
    else:
        raise _invalid(
            f"{name} has no label {quoted(label_text(decision.positive))}. Its labels are "
            f"{listed([label_text(label) for label in labels])}.",
            "/positive",
        )
    if (decision.min_recall or decision.min_precision) and not spec.split.has_cv:
        (form,) = decision.forms
        raise ProblemError(
            "no_cv_rows",
            f"With `cv: 0` no rows are left to find the threshold for `{form}` on. Give the "
            "`threshold` of an earlier job, or set `split.cv` or `split.folds`.",
            pointer=f"/decision/{form}",
        )
    form_if_none = {} if decision.forms else _default_form(spec, metric, target)
    return decision.model_copy(update={"positive": positive} | form_if_none)


def _default_form(spec: Spec, metric: MetricName, target: Column) -> dict[str, object]:
    if metric == "balanced_error_rate":
        return {"maximize": "balanced_accuracy"}
    if rare_class_sets_metric(spec, target):
        return {"maximize": "f1"}
    return {"threshold": EVEN_ODDS}


def _invalid(detail: str, key: str = "") -> ProblemError:
    return ProblemError("invalid_decision", detail, pointer=f"/decision{key}")
