"""What is in each column, and whether it can be a feature."""

import hashlib
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemas.datasets import FEW_VALUES, Column, ColumnType
from schemas.labels import label_text
from service.datasets.arrays import Floats, text_bytes
from service.datasets.table import Typed

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "serial"}
_ID_ENDINGS = {"no", "nr", "num", "number", "code", "row", "ref"}
# "userid" and "pid" are identifiers, and these are not.
_WORDS_IN_ID = ("paid", "acid", "grid", "lipid", "liquid", "fluid", "solid", "valid", "covid")
_FEWEST_ROWS = 5
_SENTENCE_SPACES = 5
_NAN_BITS = np.float64(np.nan).view(np.int64)


@dataclass(frozen=True)
class Profile:
    """`digest` depends on the column's values alone."""

    column: Column
    digest: bytes


def profile(typed: Typed, rows: int) -> Profile:
    if typed.long_text:
        return _long_text(typed, rows)
    return _numbers(typed, rows) if typed.values is None else _words(typed, typed.values(), rows)


def _numbers(typed: Typed, rows: int) -> Profile:
    values, start = np.empty(rows), 0
    for batch in range(len(typed.pieces)):
        piece = typed.numbers(batch)
        # Adding zero makes −0 and 0 the same bytes.
        np.add(piece, 0.0, out=values[start : start + len(piece)])
        start += len(piece)
    blank = np.isnan(values)
    missing = int(np.count_nonzero(blank))
    # NaN has many bit patterns.
    if missing and np.count_nonzero(values.view(np.int64) == _NAN_BITS) < missing:
        np.putmask(values, blank, np.nan)
    digest = hashlib.sha256(values.data).digest()
    counter = values[0] in (0, 1) and values[-1] == values[0] + rows - 1
    counter = counter and rows >= _FEWEST_ROWS and bool((np.diff(values) == 1).all())

    values.sort()
    known = values[: rows - missing]
    changes = known[1:] != known[:-1]
    distinct = int(np.count_nonzero(changes)) + bool(len(known))
    counts = None
    if distinct <= FEW_VALUES:
        edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(known)]
        counts = {
            _label(float(known[edges[i]]), typed): edges[i + 1] - edges[i] for i in range(distinct)
        }
    unique = typed.type == "number" and distinct == rows
    column = Column(
        name=typed.name,
        type=typed.type or "number",
        missing=missing,
        distinct=distinct,
        identifier=unique and _identifies(typed.name, known, counter),
        written=typed.written,
        counts=counts,
    )
    return Profile(column, digest)


def _label(value: float, typed: Typed) -> str:
    return label_text(int(value) if typed.written != "decimal" and value.is_integer() else value)


def _identifies(name: str, values: Floats, counter: bool) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]
    if {"year", "yr"}.intersection(words):
        return False
    if counter:
        return True
    last = words[-1]
    joined = last.endswith("id") and not last.endswith(_WORDS_IN_ID) and last not in ("aid", "bid")
    named = words[0] == "id" or last in _ID_WORDS | _ID_ENDINGS or joined or name == "#"
    return named and len(values) >= _FEWEST_ROWS and bool((values == np.rint(values)).all())


def _words(typed: Typed, values: pa.Array, rows: int) -> Profile:
    codes = np.concatenate([typed.codes(batch) for batch in range(len(typed.pieces))])
    distinct = len(values)
    present = int(np.count_nonzero(codes >= 0))
    offsets, data = text_bytes(values)
    counts = None
    if distinct <= FEW_VALUES:
        tally = np.bincount(codes + 1, minlength=distinct + 1)[1:].tolist()
        counts = dict(sorted(zip(values.to_pylist(), tally, strict=True)))
        # One format writes True, another TRUE, and a third has true booleans.
        if {value.lower() for value in counts} <= {"true", "false"}:
            data = np.frombuffer(data.tobytes().lower(), np.uint8)
    digest = hashlib.sha256(codes.data)
    digest.update(offsets.astype(np.int64).data)
    digest.update(data.data)

    column = _word_column(typed, rows, present, distinct, _spaces(data) / max(1, distinct))
    return Profile(column.model_copy(update={"counts": counts}), digest.digest())


def _long_text(typed: Typed, rows: int) -> Profile:
    """Cells are told apart by a 64-bit hash, so one batch of them is in memory at a time."""
    hashes, present, spaces = np.empty(rows, np.int64), 0, 0
    lengths, letters = hashlib.sha256(), hashlib.sha256()
    for piece in typed.pieces:
        cells = piece()
        offsets, data = text_bytes(cells)
        lengths.update(np.diff(offsets).data)
        letters.update(data.data)
        spaces += _spaces(data)
        filled = cells.drop_null().to_pylist()
        hashes[present : present + len(filled)] = list(map(hash, filled))
        present += len(filled)
    hashes = hashes[:present]
    hashes.sort()
    distinct = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
    column = _word_column(typed, rows, present, distinct, spaces / present)
    return Profile(column, lengths.digest() + letters.digest())


def _spaces(data: NDArray[np.uint8]) -> int:
    return int(np.count_nonzero(data == ord(" ")))


def _word_column(typed: Typed, rows: int, present: int, distinct: int, spaces: float) -> Column:
    """`spaces` is the mean count in a value."""
    most = present / (5 if spaces >= _SENTENCE_SPACES else 2)
    kind: ColumnType = "text" if distinct > max(FEW_VALUES, most) else "category"
    return Column(
        name=typed.name,
        type=typed.type or kind,
        missing=rows - present,
        distinct=distinct,
        identifier=typed.type is None and distinct == present >= max(_FEWEST_ROWS, 0.9 * rows),
        written=typed.written,
    )
