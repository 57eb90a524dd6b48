"""Predictions as JSON or CSV, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from msgspec import json

from engine.arrays import Floats, Ints
from schemas.labels import label_text
from service.datasets.spill import Fetch
from service.predictions.csv_writer import Cells, write_csv
from service.predictions.scoring import Scores


def as_json(scores: Scores) -> Iterator[bytes]:
    labels = scores.labels
    yield b'{"predictions":'
    if labels is None:
        yield from _array(block.tolist() for block in scores.blocks())
    else:
        yield from _array([labels[at] for at in chosen.tolist()] for chosen in scores.chosen())
        yield b',"probabilities":'
        keys = [label_text(label) for label in labels]
        yield from _array(
            [dict(zip(keys, row, strict=True)) for row in block.tolist()]
            for block in scores.blocks()
        )
    if scores.kept:
        for number, (name, pieces) in enumerate(scores.kept.items()):
            yield (b"," if number else b',"kept":{') + json.encode(name) + b":"
            yield from _array(piece().to_pylist() for piece in pieces)
        yield b"}"
    yield b',"warnings":' + json.encode([each.model_dump() for each in scores.warnings]) + b"}"


def _array(blocks: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """One JSON array of all the blocks' items."""
    yield b"["
    for number, block in enumerate(blocks):
        yield (b"," if number else b"") + json.encode(block)[1:-1]
    yield b"]"


def as_csv(scores: Scores) -> Iterator[bytes]:
    labels = [label_text(label) for label in scores.labels or ()]
    names = ["prediction", *(f"probability_{label}" for label in labels)]
    for name in scores.kept:
        while name in names:
            name = f"kept_{name}"
        names.append(name)

    def columns(chosen: Ints, block: Floats, *kept: Fetch) -> list[Cells]:
        own = [pa.DictionaryArray.from_arrays(chosen, labels), *block.T] if labels else [block]
        return [*own, *(piece() for piece in kept)]

    return write_csv(names, map(columns, scores.chosen(), scores.blocks(), *scores.kept.values()))
