"""Arrays that spill to disk, so that memory does not grow with the table."""

import os
import threading
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

Fetch = Callable[[], pa.Array]

MEMORY_BYTES = 128 * 2**20


class SpillBuffer:
    """Keeps the first arrays in memory and the rest in a temporary file."""

    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._room = memory_bytes
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, cells: pa.Array) -> Fetch:
        with self._lock:
            self._room -= cells.get_total_buffer_size()
            if self._room >= 0:
                return lambda: cells
            file = self._file = self._file or TemporaryFile()  # noqa: SIM115
            batch = pa.RecordBatch.from_arrays([cells], ["cells"])
            schema, start = batch.schema, file.tell()
            size = file.write(batch.serialize())
            file.flush()
        return lambda: pa.ipc.read_record_batch(os.pread(file.fileno(), size, start), schema)[0]

    def close(self) -> None:
        if self._file:
            self._file.close()
            # The table was large, and Arrow would keep its memory.
            pa.default_memory_pool().release_unused()
