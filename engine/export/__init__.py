"""The ONNX graph, and the files that a job stores."""
