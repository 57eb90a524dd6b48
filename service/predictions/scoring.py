"""Running a model over a table, a block of rows at a time."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.errors import ProblemError
from schemas.labels import Label, match_spellings
from schemas.transforms import ModelInput
from service.datasets.arrays import Floats, from_numpy, to_numpy
from service.datasets.formats.source import Reading, Source
from service.datasets.shelf import Shelf, Shelved
from service.datasets.table import Typed, read_table
from service.faults import listed, suggestion
from service.predictions.model import Model

_WHOLE = re.compile(r"(-?\d{1,30})(?:\.0+)?", re.ASCII)
_THREADS = 2
# Enough rows to repay a thread, and few enough that their probabilities stay small.
_SPAN_BLOCKS = 4


@dataclass(frozen=True)
class Scores:
    """Numbers, or rows of probabilities where there are labels, in the table's order."""

    labels: list[Label] | None
    pieces: list[Shelved]

    def blocks(self) -> Iterator[Floats]:
        for piece in self.pieces:
            values = to_numpy(piece(), np.float64)
            yield values.reshape(-1, len(self.labels)) if self.labels else values


def score(model: Model, source: Source, reading: Reading, shelf: Shelf) -> Scores:
    """Every refusal comes before the first byte of an answer."""
    table = read_table(source, reading, shelf)
    typed = {column.name: column for column in table.columns}
    if missing := [column.name for column in model.card.inputs if column.name not in typed]:
        raise _missing_columns(missing, table.ignored)
    spellings = {
        column.name: _spellings(typed[column.name], column)
        for column in model.card.inputs
        if column.type == "category"
    }
    step = model.block_rows * _SPAN_BLOCKS

    def run(span: tuple[int, int], first_row: int) -> Shelved:
        batch, start = span
        rows = slice(start, start + step)
        columns = {
            name: spellings[name][column.codes(batch)[rows]]
            if name in spellings
            else column.numbers(batch)[rows]
            for name, column in typed.items()
        }
        values = model.predict(columns)
        if not np.isfinite(values).all():
            row = int(np.nonzero(~np.isfinite(values))[0][0])
            raise ProblemError(
                "prediction_overflow",
                f"The values at {source.place(first_row + row)} are so far beyond the training "
                "rows that the prediction overflows. Check their units.",
            )
        return shelf.put(from_numpy(values.ravel()))

    spans = [(batch, at) for batch, size in enumerate(table.sizes) for at in range(0, size, step)]
    firsts = [0, *accumulate(table.sizes)]
    first_rows = [firsts[batch] + start for batch, start in spans]
    if len(spans) == 1:
        return Scores(model.card.labels, list(map(run, spans, first_rows)))
    with ThreadPoolExecutor(_THREADS) as pool:
        return Scores(model.card.labels, list(pool.map(run, spans, first_rows)))


def _missing_columns(missing: list[str], others: list[str]) -> ProblemError:
    return ProblemError(
        "missing_columns",
        f"The model needs the column{'s' * (len(missing) > 1)} {listed(missing, 50)}, which the "
        f"rows lack.{suggestion(missing[0], others)} Add each by name, blank where it is unknown.",
    )


def _spellings(typed: Typed, column: ModelInput) -> NDArray[Any]:
    """What the graph is given for each of the column's codes. The last is for a blank."""
    assert typed.values
    values: list[str] = [*typed.values().to_pylist(), ""]
    known = column.categories
    positions = match_spellings(values, known)
    if -1 in positions[:-1]:
        by_number = _by_number(known)
        for index, value in enumerate(values):
            if positions[index] < 0 and (whole := _WHOLE.fullmatch(value)):
                positions[index] = by_number.get(int(whole[1]), -1)
    pairs = zip(values, positions, strict=True)
    return np.array([value if at < 0 else known[at] for value, at in pairs], object)


def _by_number(known: list[str]) -> dict[int, int]:
    """A spreadsheet or pandas turns the code 020 into 20, and 3 into 3.0."""
    digits = {value: at for at, value in enumerate(known) if _WHOLE.fullmatch(value)}
    same_width = len(set(map(len, digits))) == 1
    return {
        int(value.partition(".")[0]): at
        for value, at in digits.items()
        if same_width or not value.startswith("0") or value == "0"
    }
