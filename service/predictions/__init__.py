"""Predictions from a job's stored graph."""

import os

# Otherwise onnxruntime reports to Microsoft from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
