"""Saying which split was chosen and why, and what the other choice would have shown."""

from dataclasses import dataclass, replace

from engine.arrays import Ints
from engine.data.encoders import column_widths
from engine.data.preparation import Prepared
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.defaults.entities import MANY_VALUES, MOST_VALUES, SAMPLE_ROWS, other_names
from engine.defaults.quick_fits import QuickModel, folded, sample_rows
from engine.defaults.repeats import Repeats, ranked_target
from engine.defaults.split import Choice
from engine.evaluation import screening
from engine.evaluation.follow_up import next_job
from engine.wording import figure, listed, quoted
from schemas.results import Finding
from schemas.work import Plan

# A job with less time than this needs all of it for its own candidates.
FEWEST_SECONDS = 2.0
# A category is fitted for if it explains this share of the target, and reported if its unseen
# values have this many times the mean loss.
EXPLAINS, MUCH_WORSE = 0.3, 1.5


def split_findings(
    choice: Choice, asked: Plan, plan: Plan, prepared: Prepared, table: Table
) -> list[Finding]:
    if choice.method == "random":
        return _unseen_values_worse(plan, prepared.data)
    if plan.spec.split.method == "random":
        # `time_ordered` speaks for a time split that gave way.
        return [_groups_parted(choice)] if choice.method == "group" else []
    data, features = prepared.data, plan.spec.features or []
    ids = []
    if choice.column and choice.method == "group":
        gone = [name for name in asked.spec.features or () if name not in features]
        aliases = other_names(table.select([choice.column, *gone]), choice.column)
        ids = [name for name in gone if name == choice.column or name in aliases]
    at_random = asked.at_random().revised(
        features=[name for name in asked.spec.features or () if name in {*features, *ids}]
    )

    if choice.method == "group":
        sentences = ["So each value's rows stay in one part, and the errors are for new values."]
        other_use = "If you will only predict for values that this table has"
    else:
        sentences = ["So the split is by time, and the errors are for later rows."]
        other_use = "If you will only fill in rows between those of this table"
    if ids:
        sentences.append(f"That leaves {listed(ids)} out of the features.")
    if plan.spec.split.folds != asked.spec.split.folds:
        sentences.append(f"It takes {plan.spec.split.folds} folds, which it can fill.")
    if data.features:
        with_ids = table.select([*data.features, *ids]).take(prepared.non_test_rows)
        known = replace(data, table=with_ids, widths=column_widths(with_ids, data.classes))
        if errors := _errors(plan, known.with_features(list(with_ids.columns)), data):
            sentences.append(f"{errors.opening}, and this one {figure(errors.apart)}.")
    sentences.append(f"{other_use}, set `split.method` to random.")
    finding = Finding(
        code=f"split_by_{choice.method}",
        message=" ".join([choice.reason, *sentences]),
        columns=[choice.column] if choice.column else [],
        spec=next_job(at_random.spec),
    )
    return [finding]


def _groups_parted(choice: Choice) -> Finding:
    message = (
        f"{choice.reason} But its values are too few or too uneven to fill the parts, so the split "
        "is random. The errors are for values that this table has, and too low for new ones."
    )
    return Finding(code="groups_parted", message=message, columns=[str(choice.column)])


@dataclass(frozen=True)
class _Errors:
    at_random: float
    apart: float
    # Begins a sentence with the model, its rows and the first of those errors.
    opening: str


def _errors(plan: Plan, known: TrainingData, apart: TrainingData) -> _Errors | None:
    """On the same rows: with random folds of `known`, and with the folds that suit `apart`."""
    if (plan.spec.time_limit or FEWEST_SECONDS) < FEWEST_SECONDS:
        return None
    model, rows = QuickModel.suiting(plan), sample_rows(apart)
    at_random = folded(replace(known, groups=None, ordered=False), rows)
    first, second = (
        model.cross_validate(each).candidate.cv_error if each.folds else None
        for each in (at_random, folded(apart, rows))
    )
    if first is None or second is None:
        return None
    opening = (
        f"For {model.label} on {len(rows):,} rows, a random split shows a cv error of "
        f"{figure(first)} ({apart.metric.label})"
    )
    return _Errors(first, second, opening)


def _unseen_values_worse(plan: Plan, data: TrainingData) -> list[Finding]:
    if len(data.features) < 2 or (name := _strongest_category(data)) is None:
        return []
    values: Ints = data.table.category(name).codes
    others = data.with_features([each for each in data.features if each != name])
    errors = _errors(plan, data, replace(others, groups=values))
    if errors is None or errors.apart <= errors.at_random * MUCH_WORSE ** (1 / data.metric.root):
        return []
    message = (
        f"The errors here are for rows whose {quoted(name)} is among those in the table. "
        f"{errors.opening}, and values that it has not seen give {figure(errors.apart)}. If new "
        "rows will have new values, split by group."
    )
    spec = plan.spec
    split = spec.split.model_dump() | {"method": "group", "column": name}
    job = next_job(spec, split=split, features=[x for x in spec.features or () if x != name])
    # A group split refuses a candidate that lists its column.
    is_listed = any(name in each.columns(default=()) for each in plan.candidates)
    finding = Finding(
        code="unseen_values_worse", message=message, columns=[name], spec=None if is_listed else job
    )
    return [finding]


def _strongest_category(data: TrainingData) -> str | None:
    table, train = data.table, data.final.train
    names = [
        name
        for name in data.features
        if table.holds_strings(name)
        and MANY_VALUES <= table.most_distinct(name) <= MOST_VALUES * table.rows
    ]
    if not names:
        return None
    rows = screening.drawn(train, SAMPLE_ROWS, data.seed)
    sample, target = table.select(names).take(rows), ranked_target(data, rows)
    likeness = {name: Repeats.of(sample, name).likeness(target) for name in names}
    strongest = max(names, key=likeness.__getitem__)
    return strongest if likeness[strongest] >= EXPLAINS else None
