"""`split.method: auto`: by group where rows repeat an entity, else by time, else at random.

The choice reads the whole table and its target, and nothing else of the spec. So no change of
features, candidates or folds can move the test rows.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from engine.data.duplicates import find_copies
from engine.data.encoders import ENCODERS
from engine.data.names import names_a_time
from engine.data.preparation import Prepared, prepare_table
from engine.data.table import Table
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.defaults.entities import find_entity, may_be_entity, other_names
from engine.evaluation.cv_results import baseline
from engine.evaluation.metrics import METRICS
from engine.evaluation.time_order import ALIKE_IN_FILE, find_time_order
from engine.wording import quoted
from schemas.datasets import Column
from schemas.errors import ProblemError
from schemas.spec import Spec, Split
from schemas.work import Plan

# Fewer distinct dates cannot fill the parts in about the shares that were asked for.
FEWEST_DATES = 10
# A rising number with fewer values, such as a year, is too coarse to be what orders the rows.
FEWEST_TIMES = 30
# A time split leaves the rows without a time unused.
MOST_UNDATED = 0.2
# In place of one cv set that the chosen split cannot fill.
FOLDS = 5


@dataclass(frozen=True)
class Choice:
    method: Literal["random", "group", "time"] = "random"
    column: str | None = None
    # Sentences that say why.
    reason: str = ""


def choose_split(asked: Plan, table: Table) -> tuple[Choice, Plan, Prepared]:
    """The plan's split is random where the rows cannot fill the chosen one."""
    choice = _choice(asked, table)
    if choice.method != "random":
        plan = asked
        if choice.method == "group":
            plan = _without_entity(asked, table, str(choice.column))
        for split in _splits(asked.spec.split, choice):
            with suppress(ProblemError):
                prepared = prepare_table(plan.revised(split=split), table)
                if not split.has_cv or baseline(prepared.data).candidate.cv_error is not None:
                    return choice, plan.revised(split=split), prepared
    plan = asked.at_random()
    return choice, plan, prepare_table(plan, table)


def _choice(plan: Plan, table: Table) -> Choice:
    columns = {
        column.name: column
        for column in plan.columns
        if column.varies and not column.identifier and column.name != plan.spec.target
    }
    # With no other column to learn from, a model is of use for known entities only.
    entities = [
        each for each in columns.values() if len(columns) > 1 and may_be_entity(each, table)
    ]
    has_times = any(
        ENCODERS[each.type].holds_times or names_a_time(each.name) for each in columns.values()
    )
    if not entities and not has_times:
        return Choice()
    data = _whole_table(plan.spec, table, list(columns), with_copies=has_times)
    if entities and (entity := find_entity(data, entities)):
        reason = (
            f"{quoted(entity.column)} looks like an entity: it {'; it '.join(entity.signs)}. Rows "
            "that share its value have alike targets."
        )
        return Choice("group", entity.column, reason)
    return _by_time(data, columns, table.rows) if has_times else Choice()


def _by_time(data: TrainingData, columns: dict[str, Column], rows: int) -> Choice:
    order = find_time_order(data)
    if order is None or not order.columns:
        return Choice()
    finest = max((columns[name] for name in order.columns), key=lambda each: each.distinct)
    fewest = FEWEST_DATES if order.date else FEWEST_TIMES
    if finest.distinct >= fewest and finest.missing <= MOST_UNDATED * rows:
        return Choice("time", finest.name, order.evidence)
    # A rising year does not say how the rows within a year are ordered, so that needs more proof.
    if order.date is None and order.likeness >= ALIKE_IN_FILE:
        return Choice("time", None, order.evidence)
    return Choice()


def _whole_table(spec: Spec, table: Table, names: list[str], with_copies: bool) -> TrainingData:
    """Every row that has a target, for screening alone."""
    assert spec.metric
    rows = np.flatnonzero(~table.blanks(spec.target))
    y, classes = table.keys(spec.target)[rows], 0
    if spec.task == "classification":
        labels, y = np.unique(y, return_inverse=True)
        classes = len(labels)
    features = table.select(names)
    everything = Fold(0, np.arange(len(rows)), NO_ROWS)
    return TrainingData(
        table=features if len(rows) == table.rows else features.take(rows),
        y=y,
        weights=np.ones(len(rows)),
        classes=classes,
        widths={},
        metric=METRICS[spec.metric],
        seed=0,
        features=names,
        folds=[everything],
        final=everything,
        groups=find_copies(table, [*names, spec.target], rows) if with_copies else None,
    )


def _splits(asked: Split, choice: Choice) -> Iterator[Split]:
    """The chosen split, and then with ever fewer folds. All have the same test rows."""
    chosen = asked.model_copy(update={"method": choice.method, "column": choice.column})
    yield chosen
    if asked.has_cv:
        for folds in range(asked.folds - 1 if asked.folds else FOLDS, 1, -1):
            yield chosen.model_copy(update={"folds": folds})


def _without_entity(plan: Plan, table: Table, entity: str) -> Plan:
    """No cv or test row has an id that a training row has, so the id is in no list of features."""
    spec = plan.spec
    features = _without(spec.features, entity)
    if plan.drops_leaks:
        aliases = other_names(table.select([entity, *features]), entity)
        features = [name for name in features if name not in aliases] or features
    written = spec.model_dump(mode="json", include={"target", "candidates"})
    grids = Spec.model_validate(_without_in_lists(written, entity)).candidates
    update = {"candidates": [candidate for grid in grids for candidate in grid.expand()]}
    return plan.revised(features=features, candidates=grids).model_copy(update=update)


def _without_in_lists(written: Any, entity: str) -> Any:
    if isinstance(written, list):
        return [_without_in_lists(each, entity) for each in written]
    if not isinstance(written, dict):
        return written
    inner = {key: _without_in_lists(value, entity) for key, value in written.items()}
    if written.get("features"):
        inner["features"] = _without(written["features"], entity)
    return inner


def _without(features: Any, entity: str) -> list[Any]:
    """For a list of columns, or a list of such lists."""
    if features == [entity]:
        detail = (
            f"The rows repeat {quoted(entity)}, so they are split by it, and it cannot be the only "
            "feature. Add another, or set `split.method` to random to predict for known values."
        )
        raise ProblemError("no_features", detail, pointer="/features")
    return [
        _without(each, entity) if isinstance(each, list) else each
        for each in features
        if each != entity
    ]
