"""What is in each column, and whether it can be a feature."""

import hashlib
import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Floats
from engine.data.names import names_an_id, words_of
from engine.wording import LONGEST_QUOTE
from schemas.datasets import FEW_VALUES, MOST_CODES, Column, ColumnType
from schemas.labels import label_text
from service.datasets.codes import MOST_CLASSES, is_named_as_code, may_be_classes
from service.datasets.gathering import Strings
from service.datasets.numbers import is_missing
from service.datasets.strings import concatenated
from service.datasets.text import SAMPLE_VALUES, are_keys, is_text
from service.datasets.typed import Typed
from service.datasets.units import is_quantity

_ID_ENDINGS = {"key", "index", "idx", "serial", "no", "nr", "num", "number", "code", "row", "ref"}
_FEWEST_ROWS = 5
_FEWEST_FRACTIONS = 5


@dataclass(frozen=True)
class Profile:
    """`digest` depends on the column's values alone."""

    column: Column
    digest: bytes


def profile(typed: Typed, rows: int) -> Profile:
    if typed.long_text:
        return _long_text(typed, rows)
    if typed.values is None:
        return _numbers(typed, rows)
    return _strings(typed, typed.values(), rows)


def _numbers(typed: Typed, rows: int) -> Profile:
    values = typed.all_numbers()
    blank = np.isnan(values)
    missing = int(np.count_nonzero(blank))
    # Equal values need equal bytes: NaN has many bit patterns, and adding zero turns −0 into 0.
    values += 0.0
    values[blank] = np.nan
    digest = hashlib.sha256(values.data).digest()
    counter = values[0] in (0, 1) and values[-1] == values[0] + rows - 1
    counter = counter and rows >= _FEWEST_ROWS and bool((np.diff(values) == 1).all())

    values.sort()
    known = values[: rows - missing]
    starts_run = np.ones(len(known), bool)
    starts_run[1:] = known[1:] != known[:-1]
    distinct = int(np.count_nonzero(starts_run))
    counts = None
    if distinct <= FEW_VALUES:
        runs = pairwise([*np.flatnonzero(starts_run).tolist(), len(known)])
        counts = {_label(float(known[start]), typed): stop - start for start, stop in runs}
    class_codes = False
    if distinct <= MOST_CLASSES and typed.type == "number" and not (typed.unit or typed.clock):
        starts = np.flatnonzero(starts_run)
        class_codes = may_be_classes(typed.name, known[starts], np.diff(starts, append=len(known)))
    unique = typed.type == "number" and distinct == rows
    column = Column(
        name=typed.name,
        type=typed.type or "number",
        missing=missing,
        distinct=distinct,
        identifier=unique and _identifies(typed.name, known, counter),
        written=typed.written,
        counts=counts,
        unit=typed.unit,
        clock=typed.clock,
        markers=list(typed.markers),
        may_be_classes=class_codes,
    )
    return Profile(column, digest)


def _label(value: float, typed: Typed) -> str:
    return label_text(int(value) if typed.written != "decimal" and value.is_integer() else value)


def _identifies(name: str, values: Floats, counter: bool) -> bool:
    words = words_of(name)
    if {"year", "yr"}.intersection(words):
        return False
    if counter:
        return True
    named = names_an_id(name) or is_named_as_code(name) or words[-1] in _ID_ENDINGS or name == "#"
    return named and len(values) >= _FEWEST_ROWS and bool((values == np.rint(values)).all())


def _strings(typed: Typed, values: pa.Array, rows: int) -> Profile:
    codes = np.concatenate([typed.codes(batch) for batch in range(len(typed.pieces))])
    distinct = len(values)
    present = int(np.count_nonzero(codes >= 0))
    text = concatenated(values)
    counts = None
    if distinct <= FEW_VALUES:
        tally = Strings(codes, values).counts().tolist()
        counts = dict(sorted(zip(values.to_pylist(), tally, strict=True)))
        # One format writes True, another TRUE, and a third has true booleans.
        if {value.lower() for value in counts} <= {"true", "false"}:
            text = text.lower()
    digest = hashlib.sha256(codes.data)
    lengths = pc.binary_length(values).to_numpy()
    offsets = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
    digest.update(offsets.data)
    digest.update(text)

    sample, spaces = values[:SAMPLE_VALUES].to_pylist(), text.count(b" ") / max(1, distinct)
    column = _string_column(typed, rows, present, distinct, spaces, sample)
    words = [] if typed.type else _words_among_numbers(sample)
    return Profile(column.model_copy(update={"counts": counts, "words": words}), digest.digest())


def _words_among_numbers(sample: list[str]) -> list[str]:
    """The first few, where most of many values are numbers."""
    if not any(map(is_quantity, sample[:FEW_VALUES])):
        return []
    known = [value for value in sample if not is_missing(value)]
    words = [value for value in known if not is_quantity(value)]
    numbers = len(known) - len(words)
    has_fractions = any(re.fullmatch(r"-?\d+[.,]\d+", value) for value in known)
    many = numbers > (_FEWEST_FRACTIONS if has_fractions else MOST_CODES)
    return [word[:LONGEST_QUOTE] for word in words[:5]] if many and numbers > len(words) else []


def _long_text(typed: Typed, rows: int) -> Profile:
    """Cells are told apart by a 64-bit hash, so one batch of them is in memory at a time."""
    hashes, present, spaces = np.empty(rows, np.int64), 0, 0
    sample: list[str] = []
    lengths, letters = hashlib.sha256(), hashlib.sha256()
    for piece in typed.pieces:
        cells = piece()
        text = concatenated(cells)
        lengths.update(pc.binary_length(cells).fill_null(0).to_numpy().data)
        letters.update(text)
        spaces += text.count(b" ")
        filled = cells.drop_null().to_pylist()
        hashes[present : present + len(filled)] = list(map(hash, filled))
        present += len(filled)
        sample = list(dict.fromkeys(sample + filled[:SAMPLE_VALUES]))[:SAMPLE_VALUES]
    hashes = hashes[:present]
    hashes.sort()
    distinct = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
    column = _string_column(typed, rows, present, distinct, spaces / present, sample)
    return Profile(column, lengths.digest() + letters.digest())


def _string_column(
    typed: Typed, rows: int, present: int, distinct: int, spaces: float, sample: list[str]
) -> Column:
    all_differ = distinct == present and present >= max(_FEWEST_ROWS, 0.9 * rows)
    nearly_all_differ = distinct > max(FEW_VALUES, 0.9 * present)
    kind: ColumnType = "text" if is_text(sample, present, distinct, spaces) else "category"
    return Column(
        name=typed.name,
        type=typed.type or kind,
        missing=rows - present,
        distinct=distinct,
        identifier=typed.type is None and (all_differ or nearly_all_differ) and are_keys(sample),
        written=typed.written,
    )
