"""Between Arrow, NumPy and Python, through buffers.

`pa.array`, `to_numpy` and any Python scalar in a compute call import pandas where that is
installed, which takes longer than a small job does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]


def from_numpy(values: NDArray[Any], present: Flags | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None or present.all() else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def from_strings(values: Sequence[str]) -> pa.Array:
    joined = "".join(values)
    data = joined.encode(errors="replace")
    sized = values if len(data) == len(joined) else [v.encode(errors="replace") for v in values]
    offsets = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, sized), np.int32, len(values)), out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def text_scalar(value: str) -> pa.Scalar:
    return from_strings([value])[0]


def to_numpy(cells: pa.Array, dtype: type, missing: float = np.nan) -> NDArray[Any]:
    """A view, or a copy with `missing` for each null. `dtype` is the array's own."""
    if not len(cells):
        return np.empty(0, dtype)
    values: NDArray[Any] = np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells))
    values = values[cells.offset :]
    return np.where(_unpack(cells, 0), values, missing) if cells.null_count else values


def to_flags(cells: pa.Array) -> Flags:
    """A null is false."""
    return _unpack(cells, 1) & _unpack(cells, 0) if cells.null_count else _unpack(cells, 1)


def text_bytes(cells: pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """Cell i of a string array is `data[offsets[i]:offsets[i + 1]]`."""
    _, starts, data = cells.buffers()
    width = np.int64 if cells.type == pa.large_string() else np.int32
    offsets = np.frombuffer(starts, width)[cells.offset : cells.offset + len(cells) + 1]
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def with_text(cells: pa.Array, data: bytes | None = None, present: Flags | None = None) -> pa.Array:
    """A string array with other bytes of the same lengths, or with other nulls."""
    offsets, own = text_bytes(cells)
    if cells.null_count:
        present = _unpack(cells, 0) if present is None else present & _unpack(cells, 0)
    validity = None if present is None else _bits(present)
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(own if data is None else data)]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)


def null_if_empty(cells: pa.Array) -> pa.Array:
    offsets = text_bytes(cells)[0]
    present = offsets[1:] > offsets[:-1]
    return cells if present.all() else with_text(cells, None, present)


def _bits(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _unpack(cells: pa.Array, buffer: int) -> Flags:
    packed = np.frombuffer(cells.buffers()[buffer] or b"", np.uint8)
    bits = np.unpackbits(packed, count=cells.offset + len(cells), bitorder="little")
    return bits[cells.offset :].view(np.bool_)
