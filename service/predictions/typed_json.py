"""A JSON body decoded straight to the model's columns, with no dict for a row.

The general reader gives the same result, but takes 1.3 to 1.4 times as long over 100,000 rows,
which misses the target of `benchmarks/predict.py`.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from schemas.datasets import Read
from schemas.transforms import ModelInput
from service.datasets.formats.objects import as_cells
from service.datasets.formats.source import Batch, Source, numbered_row

_BATCH_ROWS = 2**13
_NUMBER: Any = float | None
_SCALAR: Any = str | int | float | bool | None


class TypedDecoder:
    def __init__(self, inputs: Sequence[ModelInput]) -> None:
        self._inputs = {f"f{position}": column for position, column in enumerate(inputs)}
        fields = [(f, _NUMBER if c.type == "number" else _SCALAR) for f, c in self._inputs.items()]
        keys = {field: column.name for field, column in self._inputs.items()}
        try:
            row: Any = msgspec.defstruct("Row", fields, rename=keys, gc=False)
        except ValueError:
            # msgspec takes no key that JSON has to escape.
            self._decoder = None
        else:
            body = msgspec.defstruct("Body", [("data", list[row])], forbid_unknown_fields=True)
            self._decoder = msgspec.json.Decoder(body)

    def open(self, raw: bytes) -> Source | None:
        """None unless every row has every column, and numbers as numbers or null."""
        if self._decoder is None:
            return None
        try:
            body: Any = self._decoder.decode(raw)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None

        def batches() -> Iterator[Batch]:
            for start in range(0, len(body.data), _BATCH_ROWS):
                yield self._batch(body.data[start : start + _BATCH_ROWS])

        return Source(Read(format="json"), batches, numbered_row) if body.data else None

    def _batch(self, rows: list[Any]) -> Batch:
        columns = {}
        for field, column in self._inputs.items():
            values = map(attrgetter(field), rows)
            columns[column.name] = (
                pa.array(np.fromiter(values, np.float64, len(rows)))
                if column.type == "number"
                else as_cells(list(values))
            )
        return Batch(len(rows), columns, list(columns))
