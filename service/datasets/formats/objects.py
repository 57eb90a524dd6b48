"""Python values, from JSON or a workbook, as columns of cells."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from schemas.errors import ProblemError
from service.datasets.formats.source import Batch, Reading, filled_names


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return repr(value.total_seconds())
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def as_cells(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {NoneType}
    # A whole number may be too large for either type.
    with suppress(OverflowError):
        if kinds in ({float}, {int, float}):
            return pa.array(np.array(values, np.float64))
        if kinds == {timedelta}:
            return pa.array(values, pa.duration("ms"))
        if kinds in (set(), {str}, {bool}, {int}):
            return pa.array(values)
    return pa.array([as_text(value) for value in values], pa.string())


def batch_of_objects(rows: Sequence[Any], reading: Reading, before: int = 0) -> Batch:
    """A key that a row lacks is blank there. An object inside a row gives `outer.inner`."""
    if set(map(type, rows)) != {dict}:
        number = next(n for n, row in enumerate(rows, before + 1) if not isinstance(row, dict))
        raise ProblemError(
            "not_a_table",
            f'Row {number} is not an object. Write each row as {{"column": value, ...}}.',
        )
    columns = list(_flat_columns(_with_spelt_keys(rows, reading), "", reading))
    names = reading.spelt(filled_names([name for name, _ in columns])[0])
    reading.check_names(names, "the rows")
    named = zip(names, columns, strict=True)
    return Batch(
        len(rows), {n: as_cells(values) for n, (_, values) in named if reading.wants(n)}, names
    )


def _with_spelt_keys(rows: Sequence[dict[str, Any]], reading: Reading) -> Sequence[dict[str, Any]]:
    """Each row may have a model's column in a case of its own."""
    if reading.training is None:
        return rows
    keys = set(chain.from_iterable(rows))
    if len({key.strip().casefold() for key in keys}) == len(keys):
        return rows
    spelt = {own: reading.spelt(own) for own in set(map(tuple, rows))}
    return [dict(zip(spelt[tuple(row)], row.values(), strict=True)) for row in rows]


def _flat_columns(
    rows: Sequence[dict[str, Any]], prefix: str, reading: Reading
) -> Iterator[tuple[str, list[Any]]]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    reading.check_size(len(rows), len(keys))
    for key in keys:
        values = [row.get(key) for row in rows]
        first = next((value for value in values if value is not None), None)
        if isinstance(first, dict) and set(map(type, values)) <= {dict, NoneType}:
            yield from _flat_columns([value or {} for value in values], f"{prefix}{key}.", reading)
        else:
            yield prefix + key, values
