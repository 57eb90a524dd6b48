"""Array types, and named arrays as bytes."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Arrays = Mapping[str, Array]


def pack(arrays: Arrays) -> bytes:
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(blob: bytes) -> Arrays:
    """Each array is decoded when it is asked for."""
    arrays: Arrays = np.load(BytesIO(blob))
    return arrays
