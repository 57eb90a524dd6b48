"""TensorFlow, imported quietly and on one thread. It hangs after a fork, so import this late."""

import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

_STDERR = 2
_NOTICES = re.compile(rb"^(WARNING: All log messages before absl|I0000 ).*\n", re.MULTILINE)


@contextmanager
def _without_notices() -> Iterator[None]:
    """TensorFlow's libraries write these before they read their log level. The rest is kept."""
    stderr = os.dup(_STDERR)
    with TemporaryFile() as held:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(stderr, _STDERR)
            held.seek(0)
            with os.fdopen(stderr, "wb") as original:
                original.write(_NOTICES.sub(b"", held.read()))


@contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow loads Keras if it can, and Keras loads pandas, matplotlib and scikit-learn.

    Training needs none of them, and they double the import's time. None hides a module.
    """
    sys.modules.setdefault("keras", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["keras"] is None:
            del sys.modules["keras"]


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", CUDA_VISIBLE_DEVICES="-1")
with _without_notices(), _without_keras():
    import tensorflow as tf
# Its objects live for good. Left to the collector, they would stall a later job for 0.15 s.
gc.freeze()

__all__ = ["tf"]
