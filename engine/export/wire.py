"""Protobuf's wire form, for what its Python classes would copy often or take one integer at a time.

Messages that are written end to end are read as one, so bytes are kept as pieces and joined once.
"""

from math import ceil

import numpy as np

from engine.arrays import Array

_LENGTH_DELIMITED = 2


def field(number: int, *pieces: bytes) -> list[bytes]:
    """A field below 16 that holds a message, or packed numbers."""
    head, size = [number << 3 | _LENGTH_DELIMITED], sum(map(len, pieces))
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return [bytes([*head, size]), *pieces]


def varints(values: Array) -> bytes:
    """Seven bits a byte, lowest first, the top bit meaning "more". All get the longest's length."""
    length = max(1, ceil(int(values.max()).bit_length() / 7))
    out = np.empty((len(values), length), np.uint8)
    for position in range(length):
        digits = (values >> 7 * position if position else values).astype(np.uint8)
        out[:, position] = digits | 0x80 if position < length - 1 else digits
    return out.tobytes()
