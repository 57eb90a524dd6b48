"""What the target column can be predicted as, and by which metric."""

from engine.data.encoders import ENCODERS
from engine.data.target import class_rows
from engine.evaluation.metrics import metrics_for
from engine.wording import listed, quoted
from schemas.datasets import FEW_VALUES, MOST_CODES, Column, Read, missing_texts
from schemas.errors import ProblemError
from schemas.labels import merge_labels
from schemas.limits import Limits
from schemas.spec import MetricName, Spec, Task
from service.jobs.planning.candidates import has_auto

# Whole numbers may be ratings or class codes when they are few and this small.
LARGEST_CODE = 100
# Where one class has more of the rows, the error rate hardly tells a model from a constant.
DOMINANT_SHARE = 0.8


def as_target(column: Column, read: Read) -> Column:
    """With the spellings of a label counted as one. A marker is left out only if the user says."""
    if column.markers and read.missing_in(column.name) is None:
        markers = ", ".join(missing_texts(column.markers))
        raise ProblemError(
            "missing_marker",
            f"{quoted(column.name)} holds {markers}, far from its other values, which may mean "
            f"that there is no value. Upload the table with the form field `missing` set to "
            f"[{markers}] to leave those rows out, or to [] if the values are real.",
            pointer="/target",
        )
    if not (_holds_strings(column) and column.counts):
        return column
    counts = merge_labels(column.counts)
    return column.model_copy(
        update={"counts": dict(sorted(counts.items())), "distinct": len(counts)}
    )


def resolve_task(asked: Task | None, target: Column, rows: int, limits: Limits) -> Task:
    """`rows` counts those that have a target."""
    _check_predictable(target)
    task = asked or _inferred(target, rows)
    if task == "classification":
        _check_classes(target, rows, limits)
    elif _holds_strings(target):
        if target.written in ("integer", "decimal"):
            fact, remedy = "holds codes", 'make it a "number" in the form field `types`'
        else:
            examples = target.words or target.counts
            fact = f"holds words, such as {listed(examples, most=3)}" if examples else "holds words"
            remedy = "upload the column as numbers"
        raise ProblemError(
            "target_not_numeric",
            f"Regression needs numbers, but {quoted(target.name)} {fact}. Set `task` to "
            f"classification, or {remedy}.",
            pointer="/task",
        )
    return task


def resolve_metric(spec: Spec, task: Task, target: Column) -> MetricName:
    asked, metrics = spec.metric, metrics_for(task)
    if asked and asked not in metrics:
        raise ProblemError(
            "invalid_metric",
            f"{asked!r} does not measure {task}. Use one of {listed(metrics)}, or change `task`.",
            pointer="/metric",
        )
    if (
        task == "classification"
        and _leaves_metric_open(spec)
        and (has_auto(spec) or _dominated(target))
    ):
        return "log_loss"
    return asked or metrics[0]


def rare_class_sets_metric(spec: Spec, target: Column) -> bool:
    return _leaves_metric_open(spec) and _dominated(target)


def _leaves_metric_open(spec: Spec) -> bool:
    """A `goal_error` without a metric is a figure in the task's first."""
    return spec.metric is None and spec.goal_error is None


def _dominated(target: Column) -> bool:
    rows = class_rows(target).values()
    return max(rows, default=0) > DOMINANT_SHARE * sum(rows)


def _holds_strings(target: Column) -> bool:
    return ENCODERS[target.type].holds_strings


def _check_predictable(target: Column) -> None:
    remedy = "Choose another target."
    if target.distinct == 0:
        code, fact = "empty_target", "has no value in any row"
    elif target.distinct == 1:
        code, fact = "constant_target", "has only one value, so there is nothing to predict"
    elif ENCODERS[target.type].holds_times:
        code, fact = "datetime_target", "holds dates"
        remedy = "Predict a number in their place, such as the days since a start."
    else:
        return
    raise ProblemError(code, f"{quoted(target.name)} {fact}. {remedy}", pointer="/target")


def _inferred(target: Column, rows: int) -> Task:
    if target.words:
        raise ProblemError(
            "ambiguous_task",
            f"{quoted(target.name)} holds many numbers, but also {listed(target.words)}. To "
            "predict a number, replace those cells or list them in the form field `missing`. If "
            "every value is a class, set `task` to classification.",
            pointer="/task",
        )
    if _holds_strings(target) or target.distinct == 2:
        return "classification"
    values = sorted(map(float, target.counts or ()))
    small = all(value.is_integer() and abs(value) <= LARGEST_CODE for value in values)
    # Codes repeat. A short table whose every row has its own number is measuring something.
    if target.may_be_classes or (values and small and len(values) <= min(MOST_CODES, rows / 2)):
        span = f" from {values[0]:.0f} to {values[-1]:.0f}" if values else ""
        raise ProblemError(
            "ambiguous_task",
            f"{quoted(target.name)} holds {target.distinct} whole numbers{span}, which could be "
            "amounts or class codes. Set `task` to regression or classification.",
            pointer="/task",
        )
    return "regression"


def _check_classes(target: Column, rows: int, limits: Limits) -> None:
    name, classes = quoted(target.name), target.distinct
    remedy = "Merge the rare classes"
    if not _holds_strings(target):
        remedy = "Set `task` to regression"
    elif classes > rows / 2:
        remedy = "If it should hold numbers, take the words out of it; else choose another target"
    if classes > limits.max_classes:
        fact = f"{name} has {classes:,} classes"
        raise limits.refusal("max_classes", fact, remedy, pointer="/target")
    if classes > max(FEW_VALUES, rows / 2):
        raise ProblemError(
            "too_many_classes",
            f"{name} has {classes:,} classes in {rows:,} rows, too few rows a class to learn "
            f"from. {remedy}.",
            pointer="/target",
        )
