"""TensorFlow and Keras, on one thread of the CPU. Both read their settings as they load."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# By itself, TensorFlow turns oneDNN on only for processors with VNNI or AMX.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.update(
    TF_NUM_INTRAOP_THREADS="1",
    TF_NUM_INTEROP_THREADS="1",
    CUDA_VISIBLE_DEVICES="-1",
    KERAS_BACKEND="tensorflow",
)

import keras
import tensorflow as tf

__all__ = ["keras", "tf"]
