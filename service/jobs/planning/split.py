"""Checking that a split can be made of this table, and filling in its defaults."""

from collections import Counter
from contextlib import suppress
from math import ceil

from engine.data.encoders import ENCODERS
from engine.data.split_sizes import MIN_TRAIN_ROWS, pieces, rows_needed, train_share
from engine.search.auto.rounds import fold_count
from engine.wording import listed, quoted
from schemas.datasets import Column
from schemas.errors import ProblemError
from schemas.labels import spelling_key
from schemas.spec import PARTS, Spec, Split, Task
from service.jobs.planning.candidates import has_auto
from service.jobs.planning.columns import Columns, column_named

# cv + test this near to 1 is 1, but for rounding.
LEAST_TRAIN_SHARE = 1e-9


def resolve_split(spec: Spec, task: Task, columns: Columns, rows: int, seconds: float) -> Split:
    """`rows` counts those that have a target, and `seconds` is the job's time limit."""
    split, column = spec.split, _split_column(spec, columns)
    open_to_folds = has_auto(spec) and not {"cv", "folds"} & split.model_fields_set
    if column and split.method == "column" and _part_rows(column)["cv"]:
        open_to_folds = False
    if split.stratify is None:
        split = split.model_copy(update={"stratify": task == "classification"})
    if open_to_folds:
        folded = split.model_copy(update={"folds": fold_count(rows, seconds)})
        with suppress(ProblemError):
            return _checked(folded, column, rows)
    return _checked(split, column, rows)


def _split_column(spec: Spec, columns: Columns) -> Column | None:
    method, name = spec.split.method, spec.split.column
    if name is None:
        if method in ("group", "column"):
            raise _bad_column(f"The {method} split reads a column. Name it in `split.column`.")
        return None
    if method in ("auto", "random"):
        raise _bad_column(
            "The auto and random splits take no column. Set `split.method` to group, time or "
            "column, or leave `split.column` out."
        )
    column = column_named(name, columns, "/split/column")
    if name == spec.target:
        raise _bad_column(f"{quoted(name)} is the target. Split by another column.")
    if method == "time" and ENCODERS[column.type].holds_strings:
        raise _bad_column(
            f"{quoted(name)} holds words, which have no order in time. Use a column of numbers or "
            "dates, or leave `split.column` out to use the file's order."
        )
    return column


def _part_rows(column: Column) -> Counter[str]:
    """How many rows the column puts in each part."""
    parts: Counter[str] = Counter()
    for value, rows in (column.counts or {}).items():
        parts[spelling_key(value)] += rows
    strays = [value for value in parts if value not in PARTS]
    if strays or parts.total() == 0:
        held = listed(strays) if strays else f"{column.distinct:,} different values"
        raise _bad_column(
            f"{quoted(column.name)} holds {held}, but may hold only {listed(PARTS)} and blanks. "
            "Change those cells, or use the group split to keep each value in one part."
        )
    return parts


def _checked(split: Split, column: Column | None, rows: int) -> Split:
    if column and split.method == "column":
        _check_named_parts(split, column)
        return split
    if train_share(split) < LEAST_TRAIN_SHARE:
        raise ProblemError(
            "invalid_split",
            f"A cv share of {split.cv:g} and a test share of {split.test:g} leave no training "
            "rows. Make them add up to less than 1.",
            pointer="/split/cv",
        )
    _check_enough(rows, rows_needed(split), "rows with a target")
    if column:
        # Rows without a group form one of their own. Rows without a time are unused.
        values = column.distinct + (split.method == "group" and column.missing > 0)
        needed = ceil(pieces(split) / (1 - split.test))
        _check_enough(values, needed, f"distinct values of {quoted(column.name)}")
    return split


def _check_named_parts(split: Split, column: Column) -> None:
    parts, name = _part_rows(column), quoted(column.name)
    if parts["cv"] and split.cv and not split.folds:
        _check_enough(parts["train"], MIN_TRAIN_ROWS, f"rows with 'train' in {name}")
    else:
        needed = rows_needed(split)
        _check_enough(parts["train"] + parts["cv"], needed, f"rows with 'train' or 'cv' in {name}")


def _check_enough(found: int, needed: int, what: str) -> None:
    if found < needed:
        raise ProblemError(
            "too_few_rows",
            f"This split needs at least {needed:,} {what}, and the table has {found:,}. Add rows, "
            "or ask for fewer folds or smaller cv and test shares.",
            pointer="/split",
        )


def _bad_column(detail: str) -> ProblemError:
    return ProblemError("invalid_split", detail, pointer="/split/column")
