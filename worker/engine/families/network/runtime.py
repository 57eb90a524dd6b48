"""TensorFlow, imported quietly and on one thread. It hangs after a fork, so import this late."""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(
    TF_NUM_INTRAOP_THREADS="1",
    TF_NUM_INTEROP_THREADS="1",
    # oneDNN's operators are no faster at these sizes, and announce themselves on every start.
    TF_ENABLE_ONEDNN_OPTS="0",
    CUDA_VISIBLE_DEVICES="-1",
)

# TensorFlow loads Keras if it can, and Keras loads pandas, matplotlib and scikit-learn. Training
# needs none of them, and they double the import's time. A None in `sys.modules` hides a module.
sys.modules.setdefault("keras", None)  # type: ignore[arg-type]
try:
    import tensorflow as tf
finally:
    if sys.modules["keras"] is None:
        del sys.modules["keras"]

__all__ = ["tf"]
