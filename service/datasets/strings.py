"""Small operations on Arrow's string arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags

_EMPTY, _NULL = pa.scalar(""), pa.scalar(None, pa.string())


def matches(cells: pa.Array, pattern: str) -> Flags:
    """For cells without nulls."""
    return np.asarray(pc.match_substring_regex(cells, pattern))


def extracted(cells: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of each cell. It is "" where the group or the pattern does not match."""
    found = pc.extract_regex(cells, pattern)
    return {
        group.name: part.fill_null("")
        for group, part in zip(found.type, found.flatten(), strict=True)
    }


def concatenated(cells: pa.Array) -> bytes:
    """All the cells as one text, which is far quicker to search than each cell."""
    filled = cells.drop_null().cast(pa.large_binary())
    one_list = pa.LargeListArray.from_arrays([0, len(filled)], filled)
    text: bytes = pc.binary_join(one_list, pa.scalar(b"", filled.type))[0].as_py()
    return text


def trimmed(cells: pa.Array) -> pa.Array:
    """Null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, _EMPTY), _NULL, cells)
