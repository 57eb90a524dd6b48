"""How many rows each part of a split gets."""

from math import ceil

from schemas.spec import Split

MIN_TRAIN_ROWS = 2


def pieces(split: Split) -> int:
    """How many ways the rows that are not test rows are divided."""
    if not split.folds:
        return 2 if split.cv else 1
    # In time order, the first stretch is only trained on.
    return split.folds + 1 if split.method == "time" else split.folds


def held_out(split: Split, rows: int) -> int:
    """The size of the first random draw, half of which becomes the test rows."""
    return ceil(2 * split.test * rows)


def test_size(split: Split, rows: int) -> int:
    return ceil(held_out(split, rows) / 2)


def cv_size(split: Split, rows: int) -> int:
    """Of the one cv set."""
    if split.folds or not split.cv:
        return 0
    if split.cv == split.test:
        return max(1, held_out(split, rows) // 2)
    return max(1, round(split.cv * rows))


def train_share(split: Split) -> float:
    return 1 - split.test - (0 if split.folds else split.cv)


def rows_needed(split: Split) -> int:
    """The fewest rows (or groups, or times) that fill every part.

    The shares must leave some for training, unless a column names the parts: then this counts the
    rows that it gives to train and cv.
    """
    if split.method == "column":
        return max(MIN_TRAIN_ROWS + 1 if split.has_cv else MIN_TRAIN_ROWS, split.folds or 0)
    to_train = max(MIN_TRAIN_ROWS + 1, pieces(split)) if split.folds else MIN_TRAIN_ROWS
    share = train_share(split)
    # Each step adds about a hundredth of a training row, or one row of the table if that is more.
    rows, step = max(to_train, int(1 / share)), max(1, int(0.01 / share))
    while rows - test_size(split, rows) - cv_size(split, rows) < to_train:
        rows += step
    return rows
