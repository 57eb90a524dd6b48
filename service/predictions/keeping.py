"""The input columns that come back with the predictions."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from engine.wording import quoted
from schemas.datasets import matching_names
from schemas.errors import ProblemError
from service.datasets.formats.source import Batch, Reading, Source
from service.datasets.spill import Fetch, SpillBuffer
from service.faults import suggestion

# By column, a piece for each batch of rows.
Kept = dict[str, list[Fetch]]


def keeping(source: Source, reading: Reading, spill: SpillBuffer) -> tuple[Source, Kept]:
    """A source of the model's columns alone. Reading it sets the others' cells aside, untyped."""
    kept: Kept = {name: [] for name in reading.keep}
    types = reading.options.types

    def batches() -> Iterator[Batch]:
        names: dict[str, None] = {}
        for pieces in kept.values():
            pieces.clear()
        for batch in filter(lambda batch: batch.rows, source.batches()):
            names |= dict.fromkeys(batch.names)
            column_named = matching_names(batch.columns)
            for name, pieces in kept.items():
                cells = batch.columns.get(column_named(name), pa.nulls(batch.rows))
                pieces.append(spill.put(_plain(cells)))
            yield replace(batch, columns={n: c for n, c in batch.columns.items() if n in types})
        for name in kept:
            if names and matching_names(names)(name) not in names:
                raise ProblemError(
                    "unknown_column",
                    f"`keep` names {quoted(name)}, which is not a column of these rows."
                    f"{suggestion(name, names)}",
                )

    return (replace(source, batches=batches) if kept else source), kept


def _plain(cells: pa.Array) -> pa.Array:
    """Of a type that JSON has."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    return cells.cast(pa.string()) if pa.types.is_temporal(cells.type) else cells
