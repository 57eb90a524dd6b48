"""Export units: the final fit of the winner, or of one member of a winning blend."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.arrays import Arrays, Floats, Ints, pack, unpack
from engine.context import Context
from engine.data.preparation import Prepared
from engine.export.graph import Graph
from engine.export.onnx_model import member_output
from engine.families import family_of
from engine.search.stored_fits import PREDICTED, read_saved
from schemas.transforms import Transforms
from schemas.work import Output, Unit


@dataclass(frozen=True)
class Exported:
    predictions: Floats
    transforms: Transforms
    nodes: bytes
    files: Mapping[str, bytes]


def run_export(unit: Unit, prepared: Prepared, rows: Ints, context: Context) -> Output:
    """Fit on the training data, which has no test rows, and only then predict `rows` of the table.

    Those begin with the training data's own.
    """
    # In two steps, so that the model and its graph are let go before their bytes are copied.
    return Output(blob=pack(_exported(unit, prepared, rows, context)))


def _exported(unit: Unit, prepared: Prepared, rows: Ints, context: Context) -> Arrays:
    ((name, spec),) = unit.candidates.items()
    saved = read_saved(context.read(unit.sources[0]), name) if unit.sources else None
    model = (
        family_of(spec)
        .fitter()
        .fit(spec, prepared.data.using(spec), saved, context.check_cancelled)
    )
    graph = Graph(name)
    graph.output(model.export(graph), member_output(name))
    texts = {
        "nodes": graph.serialise(),
        "transforms": model.transforms().model_dump_json().encode(),
        **{f"files/{file}": content for file, content in model.files().items()},
    }
    known = [saved[PREDICTED]] if saved and PREDICTED in saved else []
    with np.errstate(all="ignore"):
        rest = model.predict(prepared.table, rows[len(prepared.non_test_rows) if known else 0 :])
    arrays = {key: np.frombuffer(text, np.uint8) for key, text in texts.items()}
    return arrays | {"predictions": np.concatenate([*known, rest])}


def read_export(blob: bytes) -> Exported:
    arrays = unpack(blob)
    return Exported(
        predictions=arrays["predictions"],
        transforms=Transforms.model_validate_json(arrays["transforms"].tobytes()),
        nodes=arrays["nodes"].tobytes(),
        files={
            name.removeprefix("files/"): arrays[name].tobytes()
            for name in arrays
            if name.startswith("files/")
        },
    )
