"""`model.keras`, written directly: importing Keras to save it would take longer than most jobs.

The format is a zip of the model's JSON config and its weights in HDF5.
"""

import json
from io import BytesIO
from typing import Any
from zipfile import ZipFile, ZipInfo

import h5py

from engine.families.network.layers import Layers, widths_of


def keras_file(layers: Layers) -> bytes:
    """A float64 `Sequential` with a linear output: the prediction, or a classifier's logits."""
    members = {
        "metadata.json": json.dumps({"keras_version": "3.0.0"}).encode(),
        "config.json": json.dumps(_config(layers)).encode(),
        "model.weights.h5": _weights(layers),
    }
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def _config(layers: Layers) -> dict[str, Any]:
    inputs, *hidden, outputs = widths_of(layers)
    stack = [
        _object("InputLayer", name="matrix", batch_shape=[None, inputs]),
        *(
            _object("Dense", name=f"hidden_{number}", units=units, activation="relu")
            for number, units in enumerate(hidden, 1)
        ),
        _object("Dense", name="output", units=outputs, activation="linear"),
    ]
    model = _object("Sequential", "keras", name="modelpick", layers=stack)
    return model | {"build_config": {"input_shape": [None, inputs]}}


def _object(kind: str, module: str = "keras.layers", **config: Any) -> dict[str, Any]:
    return {"module": module, "class_name": kind, "config": config | {"dtype": "float64"}}


def _weights(layers: Layers) -> bytes:
    buffer = BytesIO()
    with h5py.File(buffer, "w") as file:
        for depth, (kernel, bias) in enumerate(layers):
            # Keras files a layer's weights under its class and position, not under its name.
            group = file.create_group(
                f"layers/dense_{depth}/vars" if depth else "layers/dense/vars"
            )
            group["0"], group["1"] = kernel, bias
    return buffer.getvalue()
