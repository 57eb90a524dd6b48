"""Finding copied rows, as opposed to rows that match by coincidence."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array, Ints
from engine.data.table import Table

# A pattern above both is a feature of the data, such as the all-zero row, and not a copy.
COMMON_ROWS = 10
COMMON_SHARE = 0.01

_MIX = np.uint64(0x9E3779B97F4A7C15)


def find_copies(table: Table, names: Sequence[str], rows: Ints) -> Ints | None:
    """For each of `rows`, the position of its first copy among them. None if none is copied."""
    fingerprints = np.zeros(len(rows), np.uint64)
    everything = len(rows) == table.rows
    for count, name in enumerate(names, 1):
        cells = table.keys(name) if everything else table.keys(name)[rows]
        fingerprints ^= (cells + 0.0).view(np.uint64)  # Adding zero makes -0.0 into 0.0.
        fingerprints ^= fingerprints >> np.uint64(32)
        fingerprints *= _MIX
        fingerprints ^= fingerprints >> np.uint64(29)
        # Most tables tell their rows apart in the first few columns.
        if count in (3, len(names)) and np.diff(np.sort(fingerprints)).all():
            return None

    _, first, pattern, sizes = np.unique(
        fingerprints, return_index=True, return_inverse=True, return_counts=True
    )
    uncommon = (sizes <= max(COMMON_ROWS, COMMON_SHARE * len(rows)))[pattern]
    matches = (sizes[pattern[uncommon]] - 1).sum() / 2
    if not matches:
        return None
    expected = _chance_matches(table, names, rows, uncommon)
    if matches <= max(2 * expected, expected + 3 * expected**0.5):
        return None
    return np.where(uncommon, first[pattern], np.arange(len(rows)))


def _chance_matches(table: Table, names: Sequence[str], rows: Ints, counted: Array) -> float:
    """The matching pairs that the `counted` rows would be in if the columns were independent."""
    others = len(rows) - 1
    partners = np.full(np.count_nonzero(counted), float(others))
    for name in names:
        _, value, sizes = np.unique(table.keys(name)[rows], return_inverse=True, return_counts=True)
        partners *= (sizes[value[counted]] - 1) / others
        if partners.sum() < 0.01:
            break
    return float(partners.sum() / 2)
