"""Whole numbers that name things, and do not measure them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from engine.arrays import Floats, Ints
from engine.data.names import words_of
from schemas.datasets import MOST_CODES
from service.datasets.numbers import LARGEST_EXACT
from service.datasets.spill import SpillBuffer
from service.datasets.typed import Typed, in_batches

_THING = (
    "(?:account|agent|article|branch|category|city|class|client|company|country|county|cust"
    "|customer|department|dept|device|district|employee|emp|group|hospital|invoice|item|machine"
    "|member|merchant|model|movie|part|patient|person|player|policy|post|postal|product|region"
    "|route|school|seller|shop|site|state|station|store|student|subject|supplier|team|user|vendor"
    "|zip)"
)
# Of a name's words, in lower case with a space between them.
_CODE_NAME = re.compile(
    r"\b(id|uid|code|zip|postal|plz|postleitzahl|pincode|cep|fips|zcta|sku|naics|mcc)( prefix)?$"
    rf"|^(id|code|codigo) |\b{_THING} ?(id|code|key|no|nr|nbr|num|number)$"
)
# Such as lines_of_code, lOCode, n_zip and income_by_zip.
_AMOUNT_NAME = re.compile(
    r"^(n|num|number|count|total|mean|avg) |\b(of|o|by|per|in|lines?) "
    r"| (count|size|length|lines|churn|coverage|age)$"
)
_CLASS_WORDS = {"class", "label", "category", "type", "cluster", "segment"}
_FEWEST_ROWS = 5
MOST_CLASSES = 100
# Letters of an alphabet, numbered in a row.
_MOST_CONSECUTIVE_CLASSES = 30


def is_named_as_code(name: str) -> bool:
    words = " ".join(words_of(name.replace("#", " no")))
    return bool(_CODE_NAME.search(words)) and not _AMOUNT_NAME.search(words)


def as_category(column: Typed, sizes: Sequence[int], spill: SpillBuffer) -> Typed:
    """The column as a category if it is named as a code and repeats whole numbers."""
    is_bare = column.type == "number" and not (column.unit or column.clock)
    if not is_bare or not is_named_as_code(column.name):
        return column
    values = column.all_numbers()
    blank = np.isnan(values)
    values[blank] = 0
    if (values != np.rint(values)).any() or np.abs(values).max() >= LARGEST_EXACT:
        return column
    coded = pa.array(values.astype(np.int64), mask=blank).dictionary_encode()
    # Two values are the same thing either way, and values that all differ are an identifier.
    if not 2 < len(coded.dictionary) < len(values):
        return column
    pieces = in_batches(coded.indices.fill_null(-1).to_numpy(), sizes, spill)
    texts = spill.put(coded.dictionary.cast(pa.string()))
    return replace(column, type="category", pieces=pieces, values=texts)


def may_be_classes(name: str, values: Floats, rows: Ints) -> bool:
    """Whether these sorted, distinct numbers with this many rows each could be class codes."""
    distinct, total = len(values), int(rows.sum())
    whole = bool((values == np.rint(values)).all())
    if not whole or not 2 < distinct <= min(MOST_CLASSES, total / _FEWEST_ROWS):
        return False
    if words_of(name)[-1] in _CLASS_WORDS:
        return True
    if distinct <= MOST_CODES:
        return True
    # An amount has thin tails, or else stray values in its gaps.
    all_common = rows.min() >= max(2, total / distinct / 4)
    scattered = values[-1] - values[0] > 3 * distinct
    if scattered:
        return bool(all_common or rows.min() >= _FEWEST_ROWS)
    return bool(all_common and distinct <= _MOST_CONSECUTIVE_CLASSES)
