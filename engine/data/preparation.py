"""From a plan and its table to the training data, and the rows that are kept from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.duplicates import find_copies
from engine.data.encoders import ENCODERS, column_widths
from engine.data.split import CV, TEST, TRAIN, Assignment, assign
from engine.data.table import Table, read_table
from engine.data.target import (
    Target,
    find_label,
    fit_target,
    merged_labels,
    rare_classes,
    unseen_classes,
)
from engine.data.text_costs import within_time
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.evaluation.metrics import METRICS
from engine.evaluation.thresholds import DecisionRule
from schemas.candidates import Single
from schemas.decisions import EVEN_ODDS, Decision
from schemas.results import Finding, Rows
from schemas.spec import PARTS, Split
from schemas.work import Plan


@dataclass(frozen=True)
class Prepared:
    data: TrainingData
    # Every row of the feature columns, test rows included.
    table: Table
    target: Target
    weights: Floats
    assignment: Assignment
    # The table's row for each row of the training data.
    non_test_rows: Ints
    # Equal for rows of the table that are not independent of each other.
    groups: Ints | None
    findings: Sequence[Finding]

    @property
    def rows(self) -> Rows:
        train, cv, test, _ = np.bincount(self.assignment.part, minlength=len(PARTS)).tolist()
        return Rows(train=train, cv=cv, test=test)

    @property
    def test(self) -> Ints:
        return self.assignment.rows(TEST)


def prepare(plan: Plan, parquet: bytes) -> Prepared:
    return prepare_table(plan, read_needed(plan, parquet))


def read_needed(plan: Plan, parquet: bytes) -> Table:
    """Every column but the identifiers that the plan does not name."""
    named = {plan.spec.target, plan.spec.split.column, *_every_feature(plan)}
    return read_table(parquet, [c for c in plan.columns if not c.identifier or c.name in named])


def prepare_table(plan: Plan, table: Table) -> Prepared:
    spec, split = plan.spec, plan.spec.split
    assert spec.task and spec.metric and spec.features and split.method != "auto"
    features = _every_feature(plan)
    # Copies are judged on the whole table, so that the features cannot move the test rows.
    compared = [c.name for c in plan.columns if not c.identifier and c.name != split.column]
    usable = np.flatnonzero(~table.blanks(spec.target))
    copies = _first_copies(table, compared, usable)
    assignment = assign(table, spec, usable, copies)
    groups = copies if assignment.groups is None else assignment.groups

    train = assignment.rows(TRAIN)
    column = next(column for column in plan.columns if column.name == spec.target)
    target = fit_target(table, column, spec.task, train)
    idle = {name: code for name in features if (code := _idle(table, name, train))}
    non_test_rows = assignment.rows(TRAIN, CV)
    if split.method == "time" and groups is not None:
        non_test_rows = non_test_rows[np.argsort(groups[non_test_rows], kind="stable")]
    folds, final = _folds(assignment, non_test_rows, split)
    varying = table.select(name for name in features if name not in idle)
    weights, non_test = np.ones(table.rows), varying.take(non_test_rows)
    data = TrainingData(
        table=non_test,
        widths=column_widths(non_test, target.classes),
        weights=weights[non_test_rows],
        y=target.y[non_test_rows],
        classes=target.classes,
        metric=METRICS[spec.metric],
        seed=split.seed,
        features=[name for name in spec.features if name not in idle],
        folds=folds,
        final=final,
        groups=_non_test_groups(groups, non_test_rows, split),
        ordered=split.method == "time",
        blending=not all(isinstance(each, Single) for each in plan.candidates),
        rule=_rule(spec.decision, target),
    )
    data, shortened = within_time(data, spec.time_limit or inf)
    findings = [
        *_column_findings(idle),
        *shortened,
        *_row_findings(plan, assignment, usable, copies),
        *merged_labels(target, train),
        *rare_classes(target, train),
        *unseen_classes(target, assignment.rows(CV), "cv"),
        *_decision_findings(spec.decision, data),
    ]
    return Prepared(data, varying, target, weights, assignment, non_test_rows, groups, findings)


def _every_feature(plan: Plan) -> list[str]:
    default = plan.spec.features or []
    own = (name for each in plan.candidates for name in each.columns(default=()))
    return list(dict.fromkeys([*default, *own]))


def _rule(decision: Decision | None, target: Target) -> DecisionRule | None:
    if decision is None or decision.positive is None or target.classes != 2:
        return None
    positive = find_label(decision.positive, target.labels or [])
    return None if positive is None else DecisionRule(positive, decision)


def _decision_findings(decision: Decision | None, data: TrainingData) -> list[Finding]:
    """A rare spelling can be a typo in the whole table, yet a label in the training rows."""
    if data.rule or decision is None or decision.threshold == EVEN_ODDS:
        return []
    message = (
        "The training rows do not have just the two labels that `decision` is for, so the "
        "likeliest label is predicted. Spell each label in one way."
    )
    return [Finding(code="decision_unmet", message=message)]


def _first_copies(table: Table, names: Sequence[str], usable: Ints) -> Ints | None:
    if (found := find_copies(table, names, usable)) is None:
        return None
    first = np.arange(table.rows)
    first[usable] = usable[found]
    return first


def _non_test_groups(groups: Ints | None, non_test_rows: Ints, split: Split) -> Ints | None:
    # A `column` split only reports copies: whether there are any depends on the test rows too.
    return None if groups is None or split.method == "column" else groups[non_test_rows]


def _folds(assignment: Assignment, non_test_rows: Ints, split: Split) -> tuple[list[Fold], Fold]:
    where = np.flatnonzero
    if not split.folds:
        part = assignment.part[non_test_rows]
        only = Fold(0, where(part == TRAIN), where(part == CV))
        return [only], only
    fold = assignment.fold[non_test_rows]
    folds = [
        Fold(index, where(fold <= index), where(fold == index + 1))
        if split.method == "time"
        else Fold(index, where(fold != index), where(fold == index))
        for index in range(split.folds)
    ]
    return folds, Fold(split.folds, np.arange(len(non_test_rows)), NO_ROWS)


def _idle(table: Table, name: str, train: Ints) -> str | None:
    """The finding's code, if this column says nothing in the training rows."""
    if ENCODERS[table.types[name]].varies(table, name, train):
        return None
    return "empty_column" if table.blanks(name)[train].all() else "constant_column"


def _column_findings(idle: dict[str, str]) -> list[Finding]:
    facts = {"constant_column": "one value in every", "empty_column": "no value in any"}
    return [
        Finding(
            code=code,
            message=f"{name!r} has {facts[code]} training row, so it was left out.",
            columns=[name],
        )
        for name, code in idle.items()
    ]


def _row_findings(
    plan: Plan, assignment: Assignment, usable: Ints, copies: Ints | None
) -> list[Finding]:
    spec, findings = plan.spec, []
    if missing := len(assignment.part) - len(usable):
        message = f"{spec.target!r} is blank in {missing:,} of the rows. Those are unused."
        findings.append(Finding(code="missing_target", message=message, columns=[spec.target]))
    if unplaced := len(usable) - len(assignment.rows(TRAIN, CV, TEST)):
        column = str(spec.split.column)
        message = f"{column!r} places {unplaced:,} of the rows in no part. Those are unused."
        findings.append(Finding(code="missing_split_value", message=message, columns=[column]))
    if copies is None:
        return findings
    repeats = np.count_nonzero(copies != np.arange(len(copies)))
    fact = f"Copies of an earlier row make up {repeats:,} of the rows."
    if spec.split.method == "random":
        message = f"{fact} Each stays in its first row's part, so no copy flatters an error."
        findings.append(Finding(code="copies_grouped", message=message))
    elif apart := np.count_nonzero(assignment.part != assignment.part[copies]):
        message = f"{fact} This split puts {apart:,} in another part, which can flatter errors."
        findings.append(Finding(code="copies_found", message=message))
    return findings
