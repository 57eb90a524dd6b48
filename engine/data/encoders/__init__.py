"""The encoder of each column type."""

from typing import Any

import numpy as np

from engine.data.encoders.base import Encoder
from engine.data.encoders.category import CategoryEncoder
from engine.data.encoders.datetime import DatetimeEncoder
from engine.data.encoders.number import NumberEncoder
from engine.data.encoders.text import TextEncoder
from engine.data.encoders.time_of_day import TimeOfDayEncoder
from engine.data.shape import Width
from engine.data.table import Table
from schemas.datasets import ColumnKind
from schemas.transforms import FittedColumn

ENCODERS: dict[ColumnKind, type[Encoder[Any]]] = {
    "number": NumberEncoder,
    "datetime": DatetimeEncoder,
    "time_of_day": TimeOfDayEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}


def encoder_of(column: FittedColumn) -> Encoder[Any]:
    """The encoder that fitted this column of `transforms.json`."""
    if column.type == "number" and column.periods:
        return TimeOfDayEncoder(column)
    return ENCODERS[column.type](column)


def column_widths(table: Table, classes: int) -> dict[str, Width]:
    """At most what each column becomes, on any of the table's rows."""
    widths = {}
    for name, kind in table.types.items():
        has_missing = bool(np.any(table.blanks(name)))
        widths[name] = ENCODERS[kind].widest(table.most_distinct(name), has_missing, classes)
    return widths
