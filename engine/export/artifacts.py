"""The files that a finished job stores."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from engine.arrays import Floats, Ints
from engine.data.encoders import encoder_of
from engine.data.preparation import Prepared
from engine.data.split import NO_FOLD
from engine.data.target import Target
from engine.data.terms import terms
from engine.evaluation.decision import Cutoff, predicted_classes
from engine.evaluation.leaderboard import Leaderboard
from engine.export.final_fit import Exported
from engine.export.onnx_model import assemble
from engine.export.seen import seen_in
from schemas.candidates import Blend
from schemas.decisions import EVEN_ODDS, Threshold
from schemas.labels import label_text
from schemas.results import Candidate, Selected
from schemas.spec import PARTS
from schemas.transforms import (
    CandidateTransforms,
    DerivedColumns,
    ModelCard,
    ModelInput,
    Transforms,
)
from schemas.work import Plan


def winner_transforms(
    selected: Selected,
    members: Mapping[str, Exported],
    weights: Sequence[float],
    target: Target,
    plan: Plan,
) -> Transforms:
    own = [member.transforms for member in members.values()]
    whole = own[0]
    if isinstance(selected.spec, Blend):
        whole = Transforms(columns=[], members=own, weights=list(weights))
    texts = dict.fromkeys(text for each in members.values() for text in each.derived.descriptions)
    derived = list(map(TypeAdapter(DerivedColumns).validate_json, texts)) if texts else None
    shared = {"labels": target.labels, "derived": derived, "markers": plan.markers or None}
    return whole.model_copy(update=shared | {"decision": _threshold(selected)})


def onnx_model(
    selected: Selected,
    members: Mapping[str, Exported],
    weights: Sequence[float],
    prepared: Prepared,
    plan: Plan,
) -> bytes:
    data, target = prepared.data, prepared.target
    inputs: dict[str, ModelInput] = {}
    for column in (each for member in members.values() for each in _inputs(member)):
        known = inputs.setdefault(column.name, column)
        if len(column.categories) > len(known.categories):
            inputs[column.name] = column
    markers = plan.markers
    for read in plan.columns:
        if read.name in inputs:
            facts = {"markers": markers.get(read.name, []), "unit": read.unit, "clock": read.clock}
            seen = seen_in(data.table, inputs[read.name], data.final.train)
            inputs[read.name] = inputs[read.name].model_copy(update=facts | {"seen": seen})
    for name, text in inputs.items():
        if text.column in markers and text.characters:
            prepared_markers = [terms(str(each), text.characters) for each in markers[text.column]]
            inputs[name] = text.model_copy(update={"markers": prepared_markers})
    card = ModelCard(
        task="classification" if target.classes else "regression",
        inputs=list(inputs.values()),
        labels=target.labels,
        decision=_threshold(selected),
    )
    derived = {key: part for each in members.values() for key, part in each.derived.nodes.items()}
    nodes = {name: member.nodes for name, member in members.items()}
    return assemble(nodes, weights, card, derived.values())


def _inputs(member: Exported) -> list[ModelInput]:
    derived = set(member.derived.names)
    raw = [
        encoder_of(each).model_input
        for each in member.transforms.columns
        if each.name not in derived
    ]
    return raw + [ModelInput.model_validate_json(text) for text in member.derived.inputs]


def _threshold(selected: Selected) -> Threshold | None:
    decision = selected.decision
    if decision is None or decision.threshold == EVEN_ODDS:
        return None
    return Threshold(positive=decision.positive, threshold=decision.threshold)


def candidate_transforms(board: Leaderboard, winner: str, plan: Plan) -> CandidateTransforms:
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
    stored = CandidateTransforms.of({each.id: of(each) for each in others})
    markers = {"markers": plan.markers or None}
    distinct = [each.model_copy(update=markers) for each in stored.distinct]
    return CandidateTransforms(distinct=distinct, positions=stored.positions)


def rows_file(prepared: Prepared, rows: Ints, predictions: Floats, cutoff: Cutoff) -> bytes:
    """Each row's part and fold, and for `rows` the actual and predicted values."""
    assignment, target = prepared.assignment, prepared.target
    count = len(assignment.part)
    hidden = np.ones(count, bool)
    hidden[rows] = False
    if target.labels is None:
        values = np.zeros(count)
        values[rows] = predictions
        actual, predicted = pa.array(target.y, mask=hidden), pa.array(values, mask=hidden)
    else:
        texts = list(map(label_text, target.labels))
        codes = np.zeros(count, np.int32)
        codes[rows] = predicted_classes(predictions, cutoff)
        predicted = pa.DictionaryArray.from_arrays(codes, texts, mask=hidden)
        # A class that training never saw is written as the file has it.
        unseen = np.flatnonzero(~hidden & (target.y < 0))
        others, positions = target.written(unseen)
        codes = target.y.astype(np.int32)
        codes[unseen] = len(texts) + positions
        actual = pa.DictionaryArray.from_arrays(codes, texts + others, mask=hidden)
    columns = {
        "row": np.arange(count),
        "part": pa.DictionaryArray.from_arrays(assignment.part, PARTS),
        "fold": pa.array(assignment.fold, mask=assignment.fold == NO_FOLD),
        "actual": actual,
        "predicted": predicted,
    }
    sink = pa.BufferOutputStream()
    table = pa.table(columns)
    pq.write_table(table, sink, compression="lz4", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())
