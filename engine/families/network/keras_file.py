"""`model.keras`: saved by Keras, with only the settings that every Keras 3 accepts."""

import json
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, ZipInfo

from engine.families.network.layers import Layers, widths_of
from engine.families.network.runtime import keras
from schemas.artifacts import KERAS_MODEL

# Keras writes every setting, even at its default, and an older Keras refuses those it has not met.
_NEEDED_SETTINGS = ("name", "layers", "batch_shape", "units", "activation")


def keras_file(layers: Layers) -> bytes:
    """A float64 `Sequential` with a linear output: the prediction, or a classifier's logits."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / KERAS_MODEL
        _sequential(layers).save(path)
        with ZipFile(path) as saved:
            members = {name: saved.read(name) for name in saved.namelist()}
    config = json.loads(members["config.json"], object_hook=_with_needed_settings)
    members["config.json"] = json.dumps(config).encode()
    # With no date in the metadata or in a bare ZipInfo, equal models give equal files.
    members["metadata.json"] = json.dumps({"keras_version": keras.version()}).encode()
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def _sequential(layers: Layers) -> Any:
    inputs, *hidden, outputs = widths_of(layers)
    options = {"dtype": "float64", "kernel_initializer": "zeros"}
    stack = [keras.Input([inputs], dtype="float64", name="matrix")]
    for number, units in enumerate(hidden, 1):
        stack.append(keras.layers.Dense(units, "relu", name=f"hidden_{number}", **options))
    stack.append(keras.layers.Dense(outputs, name="output", **options))
    model = keras.Sequential(stack, name="modelpick")
    model.set_weights([array for layer in layers for array in layer])
    return model


def _with_needed_settings(entry: dict[str, Any]) -> dict[str, Any]:
    if "class_name" not in entry:
        return entry
    kept = {name: value for name, value in entry["config"].items() if name in _NEEDED_SETTINGS}
    return entry | {"config": kept | {"dtype": "float64"}}
