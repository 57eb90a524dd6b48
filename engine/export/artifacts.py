"""The files that a finished job stores."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine.arrays import Array, Floats, Ints
from engine.data.preparation import Prepared
from engine.data.split import NO_FOLD
from engine.data.target import Target
from engine.evaluation import metrics
from engine.evaluation.leaderboard import Leaderboard
from engine.export.final_fit import Exported
from engine.export.graph import assemble
from schemas.candidates import Blend
from schemas.labels import label_text
from schemas.results import Candidate, Selected
from schemas.spec import PARTS
from schemas.transforms import (
    CandidateTransforms,
    CategoryColumn,
    ModelCard,
    ModelInput,
    Transforms,
)


def winner_transforms(
    selected: Selected, members: Mapping[str, Exported], weights: Sequence[float], target: Target
) -> Transforms:
    own = [member.transforms for member in members.values()]
    whole = own[0]
    if isinstance(selected.spec, Blend):
        whole = Transforms(columns=[], members=own, weights=list(weights))
    return whole.model_copy(update={"labels": target.labels})


def onnx_model(members: Mapping[str, Exported], weights: Sequence[float], target: Target) -> bytes:
    inputs: dict[str, ModelInput] = {}
    for column in (each for member in members.values() for each in member.transforms.columns):
        known = column.categories if isinstance(column, CategoryColumn) else []
        if column.name not in inputs or len(known) > len(inputs[column.name].categories):
            inputs[column.name] = ModelInput(name=column.name, type=column.type, categories=known)
    card = ModelCard(
        task="classification" if target.classes else "regression",
        inputs=list(inputs.values()),
        labels=target.labels,
    )
    return assemble({name: member.nodes for name, member in members.items()}, weights, card)


def candidate_transforms(board: Leaderboard, winner: str) -> CandidateTransforms:
    """The transforms of every fitted candidate but the winner, which has its own file."""
    parsed = cache(CandidateTransforms.model_validate_json)

    def of(candidate: Candidate) -> Transforms:
        members = []
        for name, _ in board.members(candidate):
            unit = parsed(board.fits[name][-1].transforms)
            members.append(unit.distinct[unit.positions[name]])
        if isinstance(candidate.spec, Blend):
            return Transforms(columns=[], members=members, weights=candidate.weights)
        return members[0]

    others = [each.candidate for each in board.fitted if each.candidate.id != winner]
    return CandidateTransforms.of({each.id: of(each) for each in others})


def rows_file(prepared: Prepared, rows: Ints, predictions: Floats) -> bytes:
    """Each row's part and fold, and for `rows` the actual and predicted values."""
    assignment, target = prepared.assignment, prepared.target
    count = len(assignment.part)
    shown = np.zeros(count, bool)
    shown[rows] = True
    if target.labels is None:
        values = np.zeros(count)
        values[rows] = predictions
        actual, predicted = arrow_column(target.y, shown), arrow_column(values, shown)
    else:
        texts = list(map(label_text, target.labels))
        codes = np.zeros(count, np.int32)
        codes[rows] = metrics.predicted_classes(predictions)
        predicted = _words(codes, texts, shown)
        # A class that training never saw is written as the file has it.
        unseen = np.flatnonzero(shown & (target.y < 0))
        others, positions = target.written(unseen)
        codes = target.y.astype(np.int32)
        codes[unseen] = len(texts) + positions
        actual = _words(codes, texts + others, shown)
    everywhere = np.ones(count, bool)
    columns = {
        "row": arrow_column(np.arange(count), everywhere),
        "part": _words(assignment.part, PARTS, everywhere),
        "fold": arrow_column(assignment.fold, assignment.fold != NO_FOLD),
        "actual": actual,
        "predicted": predicted,
    }
    sink = pa.BufferOutputStream()
    table = pa.Table.from_arrays(list(columns.values()), list(columns))
    pq.write_table(table, sink, compression="lz4", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())


# Arrays are built from buffers, since `pyarrow.array` imports pandas where that is installed.
def arrow_column(values: Array, present: Array) -> pa.Array:
    values = np.where(present, values, 0)
    buffers = [pa.py_buffer(np.packbits(present, bitorder="little")), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _words(codes: Ints, words: Sequence[str], present: Array) -> pa.Array:
    encoded = [word.encode() for word in words]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    dictionary = pa.Array.from_buffers(pa.string(), len(words), buffers)
    return pa.DictionaryArray.from_arrays(arrow_column(codes.astype(np.int32), present), dictionary)
