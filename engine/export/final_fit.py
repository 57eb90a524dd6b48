"""Export units: the final fit of the winner, or of one member of a winning blend."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack

from engine.arrays import Arrays, Floats, Ints, pack, unpack
from engine.context import Context
from engine.data.derived import Derivation, derive
from engine.data.preparation import Prepared
from engine.export.graph import Graph
from engine.export.onnx_model import member_output
from engine.families import family_of
from engine.search.stored_fits import PREDICTED, read_saved
from schemas.transforms import Transforms
from schemas.work import Output, Unit


@dataclass(frozen=True)
class Derived:
    """A member's derived columns, in pieces that other members may have too."""

    names: list[str]
    nodes: dict[str, bytes]
    # Each a `DerivedColumns` or a `ModelInput`, as JSON.
    descriptions: list[str]
    inputs: list[str]


@dataclass(frozen=True)
class Exported:
    predictions: Floats
    transforms: Transforms
    nodes: bytes
    derived: Derived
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
    data, check_cancelled = prepared.data.using(spec), context.check_cancelled
    derivation = derive(spec, data, data.final, check_cancelled)
    model = family_of(spec).fitter().fit(spec, derivation.data, saved, check_cancelled)
    graph = Graph(name)
    output = model.export(graph)
    if spec.non_negative:
        output = graph.op("Relu", output)
    graph.output(output, member_output(name))
    texts = {
        "nodes": graph.serialise(),
        "derived": msgpack.encode(_derived(derivation)),
        "transforms": model.transforms().with_bound_of(spec).model_dump_json().encode(),
        **{f"files/{file}": content for file, content in model.files().items()},
    }
    known = [saved[PREDICTED]] if saved and PREDICTED in saved else []
    with np.errstate(all="ignore"):
        unknown = rows[len(prepared.non_test_rows) :] if known else rows
        rest = derivation.predict(model.predict, prepared.table, unknown)
    arrays = {key: np.frombuffer(text, np.uint8) for key, text in texts.items()}
    return arrays | {"predictions": data.bounded(np.concatenate([*known, rest]))}


def _derived(derivation: Derivation) -> Derived:
    encoders = derivation.encoders
    return Derived(
        names=[name for each in encoders for name in each.names],
        nodes={key: part.serialise() for each in encoders for key, part in each.export().items()},
        descriptions=[part.model_dump_json() for each in encoders for part in each.describe()],
        inputs=[column.model_dump_json() for each in encoders for column in each.model_inputs],
    )


def read_export(blob: bytes) -> Exported:
    arrays = unpack(blob)
    # An export that 0.1.0 stored has none.
    derived = Derived(names=[], nodes={}, descriptions=[], inputs=[])
    if "derived" in arrays:
        derived = msgpack.decode(arrays["derived"].tobytes(), type=Derived)
    return Exported(
        predictions=arrays["predictions"],
        transforms=Transforms.model_validate_json(arrays["transforms"].tobytes()),
        nodes=arrays["nodes"].tobytes(),
        derived=derived,
        files={
            name.removeprefix("files/"): arrays[name].tobytes()
            for name in arrays
            if name.startswith("files/")
        },
    )
