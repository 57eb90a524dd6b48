"""What the training rows held in a column, by which `predict` knows rows that are unlike them."""

from collections.abc import Collection
from math import ceil

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders import ENCODERS
from engine.data.encoders.datetime import YEAR
from engine.data.table import Category, Table
from schemas.transforms import ModelInput, Seen

# These bound the card's size.
MOST_RARE_VALUES = 10_000
LONGEST_RARE_VALUE = 100
# A value is far out at this many times the extreme's distance from the median, or more.
LEAST_REACH = 3
# A tail of this many values may reach twice as far as it seems to.
FEW_TAIL_VALUES = 10
# A long column's quantiles come from this many of its values, and its two extremes.
SAMPLE_VALUES = 10_000
_LARGEST = np.finfo(np.float64).max


def seen_in(table: Table, column: ModelInput, train: Ints) -> Seen:
    blanks = table.blanks(column.name)[train]
    seen = Seen(rows=len(train), blanks=bool(blanks.any()))
    filled = train[~blanks]
    if not len(filled):
        return seen
    if table.holds_strings(column.name):
        found = _values(table.category(column.name), filled, set(column.categories))
    else:
        holds_times = ENCODERS[table.types[column.name]].holds_times
        with np.errstate(over="ignore", invalid="ignore"):
            found = _ranges(table.numbers(column.name)[filled], holds_times)
    return seen.model_copy(update=found)


def _values(cells: Category, rows: Ints, known: Collection[str]) -> dict[str, object]:
    counts = np.bincount(cells.codes[rows])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    pooled = [code for code in commonest if cells.values[code] not in known]
    short = [code for code in pooled if len(cells.values[code]) <= LONGEST_RARE_VALUE]
    listed = short[:MOST_RARE_VALUES]
    # Good–Turing: a new row has a new value about as often as a training row is alone with its own.
    is_novel = counts == 1
    is_novel[list(set(pooled) - set(short))] = True
    if len(short) > len(listed):
        # Likewise it has a value of k rows as often as a training row has one of k + 1.
        is_novel |= counts <= counts[short[len(listed)]] + 1
    novel_rows = int(counts[is_novel].sum())
    if pooled:
        # Where some values are rare, there are others still rarer.
        novel_rows = max(1, novel_rows)
    return {"rare": [cells.values[code] for code in listed], "novel_rows": novel_rows}


def _ranges(values: Floats, holds_times: bool) -> dict[str, object]:
    low, high = values.min(), values.max()
    if holds_times:
        # New rows are later than the training rows as a rule.
        margin = 2 * max(high - low, YEAR)
        near = far = low - margin, high + margin
    else:
        if len(values) > SAMPLE_VALUES:
            values = np.append(values[:: ceil(len(values) / SAMPLE_VALUES)], [low, high])
        middle = _quantile(values, 0.5)
        near = low - (high - low), high + (high - low)
        far = middle - _reach(middle - values), middle + _reach(values - middle)
    return {"range": _finite(low, high), "near": _finite(*near), "far": _finite(*far)}


def _reach(distances: Floats) -> float:
    """How far above the median a value may lie. The heavier the tail, the further."""
    tail, spread = distances[distances > 0], np.abs(distances[distances != 0])
    usual = _quantile(spread, 0.5) if len(spread) else 0.0
    if not len(tail):
        return float(LEAST_REACH * usual)
    heaviness = tail.max() / _quantile(tail, 0.8)
    doubt = 1 + FEW_TAIL_VALUES / len(tail)
    return float(max(tail.max(), usual) * max(LEAST_REACH, heaviness) * doubt)


def _quantile(values: Floats, share: float) -> float:
    """One of the values. `np.quantile`'s own overhead is most of the time on a wide table."""
    return float(np.sort(values)[int(share * (len(values) - 1))])


def _finite(low: float, high: float) -> tuple[float, float]:
    """An overflow leaves no bound."""
    return float(np.fmax(low, -_LARGEST)), float(np.fmin(high, _LARGEST))
