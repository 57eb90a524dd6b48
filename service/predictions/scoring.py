"""Running a model over a table, a block of rows at a time."""

import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa

from engine.arrays import Array, Floats, Ints
from engine.wording import listed
from schemas.errors import ProblemError
from schemas.labels import Label, label_text, match_spellings
from schemas.predictions import RowWarning
from schemas.transforms import ModelInput
from service.datasets.formats.source import NoRowsError, Reading, Source
from service.datasets.spill import Fetch, SpillBuffer
from service.datasets.table import read_table
from service.datasets.typed import Typed
from service.faults import suggestion
from service.predictions.keeping import Kept, keeping
from service.predictions.model import Model
from service.predictions.warnings import Watch

_WHOLE = re.compile(r"(-?\d{1,30})(?:\.0+)?", re.ASCII)
_QUOTED = re.compile("'.*'")
_THREADS = 2
# Enough rows to repay a thread, and few enough that their probabilities stay small.
_SPAN_BLOCKS = 4


@dataclass(frozen=True)
class Scores:
    """Numbers, or rows of probabilities where there are labels, in the table's order."""

    labels: list[Label] | None
    # Each block's numbers, and the positions in `labels` that the graph chose for it.
    pieces: list[tuple[Fetch, Fetch]]
    # With a piece for each block too.
    kept: Kept
    warnings: list[RowWarning]

    def blocks(self) -> Iterator[Floats]:
        for fetch, _ in self.pieces:
            values = fetch().to_numpy()
            yield values.reshape(-1, len(self.labels)) if self.labels else values

    def chosen(self) -> Iterator[Ints]:
        return (fetch().to_numpy() for _, fetch in self.pieces)


def score(
    model: Model,
    source: Source,
    reading: Reading,
    spill: SpillBuffer,
    watches: Sequence[Watch] = (),
) -> Scores:
    """Every refusal comes before the first byte of an answer."""
    source, kept = keeping(source, reading, spill)
    try:
        table = read_table(source, reading, spill)
    except NoRowsError:
        # A lone row of words passes for a header, and must not go unanswered for that.
        if source.names:
            _check_columns(model, source.names, source.names)
        return Scores(model.card.labels, [], kept, [])
    typed = {column.name: column for column in table.columns}
    _check_columns(model, typed, table.ignored)
    spellings = {
        column.name: _spellings(typed[column.name], column)
        for column in model.card.columns
        if column.type in ("category", "text")
    }
    positions = {label_text(label): at for at, label in enumerate(model.card.labels or ())}
    step = model.block_rows * _SPAN_BLOCKS

    def run(span: tuple[int, int], first_row: int) -> tuple[Fetch, Fetch]:
        batch, start = span
        rows = slice(start, start + step)
        columns = {
            name: spellings[name][column.codes(batch)[rows]]
            if name in spellings
            else column.numbers(batch)[rows]
            for name, column in typed.items()
        }
        outputs = model.run(columns)
        values = outputs[-1]
        if not np.isfinite(values).all():
            row = int(np.nonzero(~np.isfinite(values))[0][0])
            raise ProblemError(
                "prediction_overflow",
                f"The values at {source.place(first_row + row)} are so far beyond the training "
                "rows that the prediction overflows. Check their units.",
            )
        chosen = [positions[label] for label in outputs[0]] if positions else []
        return spill.put(pa.array(values.ravel())), spill.put(pa.array(chosen, pa.int32()))

    spans = [(batch, at) for batch, size in enumerate(table.sizes) for at in range(0, size, step)]
    firsts = [0, *accumulate(table.sizes)]
    first_rows = [firsts[batch] + start for batch, start in spans]
    if len(spans) == 1:
        pieces = list(map(run, spans, first_rows))
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            pieces = list(pool.map(run, spans, first_rows))
    warnings = [
        warning
        for watch in watches
        for warning in watch.warnings(typed[watch.name], spellings.get(watch.name))
    ]
    kept = {
        name: [partial(_slice, cells[batch], start, step) for batch, start in spans]
        for name, cells in kept.items()
    }
    return Scores(model.card.labels, pieces, kept, warnings)


def _slice(cells: Fetch, start: int, rows: int) -> pa.Array:
    return cells().slice(start, rows)


def _check_columns(model: Model, found: Collection[str], others: Sequence[str]) -> None:
    missing = [column.name for column in model.card.columns if column.name not in found]
    if not missing:
        return
    noun = "columns" if len(missing) > 1 else "column"
    raise ProblemError(
        "missing_columns",
        f"The model needs the {noun} {listed(missing, 50)}, which the "
        f"rows lack.{suggestion(missing[0], others)} Add each by name, blank where it is unknown.",
    )


def _spellings(typed: Typed, column: ModelInput) -> Array:
    """What the graph is given for each of the column's codes. The last is for a blank."""
    assert typed.values
    values: list[str] = [*typed.values().to_pylist(), ""]
    known = column.categories
    # A card of 0.1.0 has no `seen`. Its model was fitted with Y and Yes as two values.
    positions = match_spellings(values, known, answers=column.seen is not None)
    if -1 in positions[:-1]:
        by_number = _by_number(known)
        # 0.1.0 left single quotes on the cells that its models learnt from.
        in_quotes = {value[1:-1]: at for at, value in enumerate(known) if _QUOTED.fullmatch(value)}
        for index, value in enumerate(values):
            if positions[index] < 0:
                positions[index] = in_quotes.get(value, -1)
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
