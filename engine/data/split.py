"""Dividing the rows into train, cv and test.

The test rows are settled first, from the method, `test` and the seed alone. A model explored with
one cv set and confirmed with `cv: 0` is then never tested on rows that chose it.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Ints
from engine.data.draws import cut, draw, interleave
from engine.data.split_sizes import (
    MIN_TRAIN_ROWS,
    cv_size,
    held_out,
    pieces,
    rows_needed,
    test_size,
)
from engine.data.table import Table
from schemas.errors import ProblemError
from schemas.labels import match_spellings
from schemas.spec import PARTS, Spec, Split

TRAIN, CV, TEST, UNUSED = range(len(PARTS))
NO_FOLD = -1
# A group with more than this share of the rows would swamp the cv or test rows.
HUGE_GROUP = 1 / 3


@dataclass(frozen=True)
class Assignment:
    """An entry for each row of the table."""

    part: Ints
    fold: Ints
    # Equal for rows that must stay together. For `time` they rise with time.
    groups: Ints | None

    def rows(self, *parts: int) -> Ints:
        return np.flatnonzero(np.logical_or.reduce([self.part == each for each in parts]))


def assign(table: Table, spec: Spec, usable: Ints, copies: Ints | None) -> Assignment:
    """Split the `usable` rows. `copies` gives each row of the table the first row equal to it."""
    split, groups = spec.split, None
    part = np.full(table.rows, UNUSED, np.int8)
    fold = np.full(table.rows, NO_FOLD, np.int8)
    if split.method == "random":
        _random(part, fold, split, usable, _strata(table, spec, usable))
        if (groups := copies) is not None:
            part, fold = part[groups], fold[groups]
    elif split.method == "column":
        _by_column(part, fold, spec, usable, table)
    else:
        keys = np.arange(table.rows) if split.column is None else table.keys(split.column)
        if split.method == "time":
            usable = usable[~np.isnan(keys[usable])]
        groups = np.zeros(table.rows, np.intp)
        groups[usable] = np.unique(keys[usable], return_inverse=True)[1]
        _by_groups(part, fold, split, usable, _strata(table, spec, usable), groups)
    assignment = Assignment(part, fold, groups)
    _check(assignment, split)
    return assignment


def _strata(table: Table, spec: Spec, rows: Ints) -> Ints | None:
    """For each row of the table, its class, or its place among the deciles of `rows`."""
    if not spec.split.stratify or spec.split.method == "time" or not len(rows):
        return None
    keys = table.keys(spec.target)
    if spec.task == "classification":
        return np.unique(keys, return_inverse=True)[1]
    return np.searchsorted(np.quantile(keys[rows], np.arange(1, 10) / 10), keys)


def _random(part: Ints, fold: Ints, split: Split, usable: Ints, strata: Ints | None) -> None:
    train, held = draw(usable, held_out(split, len(usable)), strata, split.seed)
    cv = held
    if len(held):
        cv, test = draw(held, test_size(split, len(usable)), strata, split.seed)
        part[test] = TEST
    rest = np.concatenate([interleave(cv, strata), interleave(train, strata)])
    _divide(part, fold, split, rest, cv_size(split, len(usable)), strata)


def _by_column(part: Ints, fold: Ints, spec: Spec, usable: Ints, table: Table) -> None:
    split, cells = spec.split, table.category(str(spec.split.column))
    named = np.array(match_spellings(cells.values, PARTS))[cells.codes[usable]]
    if not split.test:
        named[named == TEST] = TRAIN
    part[usable] = np.where(named < 0, UNUSED, named)
    if CV in named and split.cv and not split.folds:
        return
    # Drawn among these rows alone, so that the test rows' targets have no say.
    rest = usable[(named == TRAIN) | (named == CV)]
    strata = _strata(table, spec, rest)
    rest = interleave(np.random.RandomState(split.seed).permutation(rest), strata)
    cv_rows = cv_size(split, int(np.count_nonzero(part != UNUSED)))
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
    if len(sizes) < pieces(split) + (1 if split.test else 0):
        raise _too_few(f"{len(sizes)} distinct values of {split.column!r} have a target", split)
    order: Ints = np.arange(len(sizes))[::-1]
    test_rows = max(1, round(split.test * len(usable)))
    if split.method == "group":
        order = np.random.RandomState(split.seed).permutation(len(sizes))
        order = interleave(order, None if strata is None else strata[usable[first]])
        # Huge groups go last, to training, and the test rows leave half of the others for cv.
        huge = sizes > HUGE_GROUP * len(usable)
        order = order[np.argsort(huge[order], kind="stable")]
        test_rows = min(test_rows, max(1, sizes[~huge].sum() // 2))

    group_part = np.full(len(sizes), TRAIN, np.int8)
    group_fold = np.full(len(sizes), NO_FOLD, np.int8)
    if split.test:
        test, order = np.split(order, [cut(sizes[order], test_rows)])
        group_part[test] = TEST
    if len(order) < pieces(split):
        raise _too_few(f"The test rows leave {len(order)} values of {split.column!r}", split)
    if split.folds:
        order = order[::-1]
        for index, left in enumerate(range(pieces(split), 0, -1)):
            end = cut(sizes[order], sizes[order].sum() / left, spare=left - 1)
            group_fold[order[:end]], order = index, order[end:]
    elif split.cv:
        group_part[order[: cut(sizes[order], cv_size(split, len(usable)))]] = CV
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
        f"at least {rows_needed(split)} distinct ones. Add rows, or ask for fewer parts.",
        pointer="/split",
    )
