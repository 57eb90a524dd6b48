"""Raw columns to matrices, with every statistic taken from the rows given as training rows."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.table import Category, Table
from schemas.labels import match_spellings, spelling_key
from schemas.transforms import CategoryColumn, FittedColumn, Hinges, NumberColumn, Scale
from schemas.widths import MAX_CATEGORIES, PERIODS

# A spelling with less than this share of the usual one's rows is taken for a slip.
TYPO_SHARE = 0.05


def fit_columns(
    table: Table, train: Ints, max_categories: int = MAX_CATEGORIES
) -> list[FittedColumn]:
    return [
        _fit_category(name, column, train, max_categories)
        if isinstance(column, Category)
        else _fit_number(name, column[train], name in table.dates)
        for name, column in table.columns.items()
    ]


def _fit_number(name: str, values: Floats, is_date: bool) -> NumberColumn:
    missing = np.isnan(values)
    indicator = bool(missing.any())
    known = values[~missing] if indicator else values
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    # A cycle must come round in the data, and the dates must fall at different points of it.
    periods = [p for p in PERIODS if is_date and high - low >= p and np.ptp(known % p) > 0]
    return NumberColumn(
        type="datetime" if is_date else "number",
        name=name,
        fill=float(low if low == high else known.mean()),
        indicator=indicator,
        periods=periods,
    )


def _fit_category(name: str, column: Category, train: Ints, most: int) -> CategoryColumn:
    counts = usual_spellings(column, train)
    kept = [value for value, rows in counts.items() if rows >= _fewest_rows(len(train))][:most]
    return CategoryColumn(name=name, categories=kept, other=len(kept) < len(counts))


def _fewest_rows(rows: int) -> int:
    return min(5, max(2, rows // 100))


def usual_spellings(column: Category, rows: Ints) -> dict[str, int]:
    """The rows of each value, commonest first, with slips counted under the usual spelling."""
    counts = np.bincount(column.codes[rows])
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    fewest = _fewest_rows(len(rows))
    usual: dict[str, tuple[str, int]] = {}
    merged: dict[str, int] = {}
    for code, count in zip(order.tolist(), counts[order].tolist(), strict=True):
        value = column.values[code]
        spelling, most = usual.setdefault(spelling_key(value), (value, count))
        if count >= max(fewest, TYPO_SHARE * most):
            spelling = value
        merged[spelling] = merged.get(spelling, 0) + count
    return dict(sorted(merged.items(), key=lambda item: -item[1]))


def number_columns(columns: Sequence[FittedColumn]) -> list[NumberColumn]:
    return [column for column in columns if isinstance(column, NumberColumn)]


def indicator_count(column: FittedColumn) -> int:
    if isinstance(column, CategoryColumn):
        return len(column.categories) + column.other
    return 2 * len(column.periods) + column.indicator


def matrix_widths(columns: Sequence[FittedColumn]) -> tuple[int, int]:
    """How many numeric columns and indicators there are."""
    return len(number_columns(columns)), sum(map(indicator_count, columns))


def category_widths(table: Table) -> list[int]:
    """At most how many indicators each category becomes, from the shapes alone."""
    words = [each for each in table.columns.values() if isinstance(each, Category)]
    return [min(len(each.values), MAX_CATEGORIES + 1) for each in words]


def codes(column: CategoryColumn, table: Table, rows: Ints) -> Ints:
    """Each row's position in `categories`, or one past the last for a rare or unseen value."""
    cells = table.category(column.name)
    positions = np.array(match_spellings(cells.values, column.categories), np.intp)
    positions[positions < 0] = len(column.categories)
    return positions[cells.codes[rows]]


def filled(column: NumberColumn, values: Floats) -> Floats:
    missing = np.isnan(values)
    return np.where(missing, column.fill, values) if missing.any() else values


def cycles(column: NumberColumn, values: Floats) -> list[Floats]:
    """The sine and cosine for each of a date's periods.

    At midnight and noon the sine must be exactly 0, or scaling would make a term of its rounding.
    """
    angles = [values % period * (2 * np.pi / period) for period in column.periods]
    return [wave(angle).round(14) for angle in angles for wave in (np.sin, np.cos)]


def matrix(columns: Sequence[FittedColumn], table: Table, rows: Ints) -> Floats:
    """The filled numbers, then the indicators, in column-major order."""
    numeric, indicators = matrix_widths(columns)
    out = np.empty((numeric + indicators, len(rows)))
    next_number, start = 0, numeric
    for column in columns:
        block = out[start : start + indicator_count(column)]
        start += len(block)
        if isinstance(column, CategoryColumn):
            np.equal(np.arange(len(block))[:, None], codes(column, table, rows), out=block)
            continue
        # Any mode but "raise" writes straight to `out`.
        values = table.numbers(column.name).take(rows, out=out[next_number], mode="clip")
        if (missing := np.isnan(values)).any():
            values[missing] = column.fill
        for position, wave in enumerate(cycles(column, values)):
            block[position] = wave
        if column.indicator:
            block[-1] = missing
        next_number += 1
    return out.T


def fit_scale(train: Array, first: int | None = None) -> Scale:
    """Standardise the `first` columns, or all. A constant column becomes exact zeros."""
    mean, scale = np.zeros(train.shape[1]), np.ones(train.shape[1])
    scaled = train[:, :first]
    constant = scaled.min(axis=0) == scaled.max(axis=0)
    with np.errstate(over="raise"):
        spread = scaled.std(axis=0)
    mean[:first] = np.where(constant, scaled[0], scaled.mean(axis=0))
    scale[:first] = np.where(constant | (spread == 0), 1.0, spread)
    return Scale(mean=mean.tolist(), scale=scale.tolist())


def apply_scale(step: Scale, values: Floats) -> Floats:
    """In place."""
    values -= np.array(step.mean)
    values /= np.array(step.scale)
    return values


def apply_hinges(step: Hinges, values: Floats) -> Floats:
    hinges = values[:, step.columns] - step.knots
    return np.hstack([values, np.maximum(hinges, 0, out=hinges)])
