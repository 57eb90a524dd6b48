"""Dividing the rows into train, cv and test.

The test rows are settled first, from the method, `test` and the seed alone. A model explored with
one cv set and confirmed with `cv: 0` is then never tested on rows that chose it.
"""

from dataclasses import dataclass

import numpy as np

from schemas.errors import ProblemError
from schemas.labels import match_spellings
from schemas.spec import MIN_TRAIN_ROWS, Split
from worker.engine.arrays import Ints
from worker.engine.draws import cut, draw, interleave
from worker.engine.table import Table

PARTS = ("train", "cv", "test", "unused")
TRAIN, CV, TEST, UNUSED = range(4)
NO_FOLD = -1


@dataclass(frozen=True)
class Assignment:
    """An entry for each row of the table."""

    part: Ints
    fold: Ints
    # Equal for rows that must stay together. For `time` they rise with time.
    groups: Ints | None

    def rows(self, *parts: int) -> Ints:
        return np.flatnonzero(np.isin(self.part, parts))


def assign(
    table: Table, split: Split, usable: Ints, strata: Ints | None, copies: Ints | None
) -> Assignment:
    """Split the `usable` rows. `copies` gives each row of the table the first row equal to it."""
    part = np.full(table.rows, UNUSED, np.int8)
    fold = np.full(table.rows, NO_FOLD, np.int8)
    groups = None
    if split.method == "random":
        _random(part, fold, split, usable, strata)
        if (groups := copies) is not None:
            part, fold = part[groups], fold[groups]
    elif split.method == "column":
        _by_column(part, fold, split, usable, strata, table)
    else:
        keys = np.arange(table.rows) if split.column is None else table.keys(split.column)
        if split.method == "time":
            usable = usable[~np.isnan(keys[usable])]
        groups = np.zeros(table.rows, np.intp)
        groups[usable] = np.unique(keys[usable], return_inverse=True)[1]
        _by_groups(part, fold, split, usable, strata, groups)
    assignment = Assignment(part, fold, groups)
    _check(assignment, split)
    return assignment


def _random(part: Ints, fold: Ints, split: Split, usable: Ints, strata: Ints | None) -> None:
    train, held = draw(usable, split.held_out(len(usable)), strata, split.seed)
    cv = held
    if len(held):
        cv, test = draw(held, split.test_rows(len(usable)), strata, split.seed)
        part[test] = TEST
    rest = np.concatenate([interleave(cv, strata), interleave(train, strata)])
    _divide(part, fold, split, rest, split.cv_rows(len(usable)), strata)


def _by_column(
    part: Ints, fold: Ints, split: Split, usable: Ints, strata: Ints | None, table: Table
) -> None:
    cells = table.category(str(split.column))
    named = np.array(match_spellings(cells.values, PARTS))[cells.codes[usable]]
    part[usable] = np.where(named < 0, UNUSED, named)
    if CV in named and split.cv and not split.folds:
        return
    # Drawn among these rows alone, so that the test rows' labels have no say.
    rest = usable[(named == TRAIN) | (named == CV)]
    rest = interleave(np.random.RandomState(split.seed).permutation(rest), strata)
    cv_rows = split.cv_rows(np.count_nonzero(part != UNUSED))
    _divide(part, fold, split, rest, min(cv_rows, len(rest) // 2), strata)


def _divide(
    part: Ints, fold: Ints, split: Split, shuffled: Ints, cv_rows: int, strata: Ints | None
) -> None:
    """The first rows become the cv set, or all are dealt into folds class by class."""
    part[shuffled] = TRAIN
    part[shuffled[:cv_rows]] = CV
    if split.folds:
        if strata is not None:
            shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
        fold[shuffled] = np.arange(len(shuffled)) % split.folds


def _by_groups(
    part: Ints, fold: Ints, split: Split, usable: Ints, strata: Ints | None, groups: Ints
) -> None:
    """Line the groups up, latest or luckiest first, and cut off test, then cv or the folds."""
    _, first, sizes = np.unique(groups[usable], return_index=True, return_counts=True)
    order = np.arange(len(sizes))[::-1]
    if split.method == "group":
        order = np.random.RandomState(split.seed).permutation(len(sizes))
        order = interleave(order, None if strata is None else strata[usable[first]])
    pieces = (split.folds + (split.method == "time")) if split.folds else 1 + bool(split.cv)
    if len(order) < pieces + bool(split.test):
        raise _too_few(f"{len(order)} distinct values of {split.column!r} have a target", split)

    group_part = np.full(len(sizes), TRAIN, np.int8)
    group_fold = np.full(len(sizes), NO_FOLD, np.int8)
    if split.test:
        (end,) = cut(sizes[order], [split.test * len(usable)], spare=1)
        group_part[order[:end]] = TEST
        order = order[end:]
    if len(order) < pieces:
        raise _too_few(f"The test rows leave {len(order)} values of {split.column!r}", split)
    if split.folds:
        totals = np.arange(1, pieces) * sizes[order].sum() / pieces
        stretches = np.split(order, cut(sizes[order], totals.tolist(), spare=1))
        for index, members in enumerate(reversed(stretches)):
            group_fold[members] = index
    elif split.cv:
        (end,) = cut(sizes[order], [split.cv * len(usable)], spare=1)
        group_part[order[:end]] = CV
    part[usable], fold[usable] = group_part[groups[usable]], group_fold[groups[usable]]


def _check(assignment: Assignment, split: Split) -> None:
    """Copies and blanks can empty a part that the row count alone would fill."""
    rows = np.bincount(assignment.part, minlength=len(PARTS))
    if rows[TRAIN] < MIN_TRAIN_ROWS:
        raise _too_few(f"The split leaves {rows[TRAIN]} training rows", split)
    if split.folds and len(np.unique(assignment.fold[assignment.part == TRAIN])) < split.folds:
        raise _too_few("The split leaves a fold empty", split)
    if split.cv and not split.folds and not rows[CV]:
        raise _too_few("The split leaves no cv rows", split)
    if split.test and split.method != "column" and not rows[TEST]:
        raise _too_few("The split leaves no test rows", split)


def _too_few(fact: str, split: Split) -> ProblemError:
    return ProblemError(
        "too_few_rows",
        f"{fact}, because copies, groups and equal times each stay in one part. This split needs "
        f"at least {split.rows_needed()} distinct ones. Add rows, or ask for fewer parts.",
        pointer="/split",
    )
