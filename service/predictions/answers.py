"""Predictions as JSON or CSV, a block at a time."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from msgspec import json

from engine.arrays import Floats, Ints
from schemas.labels import Label, label_text
from service.predictions.csv_writer import Cells, write_csv
from service.predictions.scoring import Scores


def as_json(scores: Scores) -> Iterator[bytes]:
    yield b'{"predictions":'
    if scores.labels is None:
        yield from _array(map(_numbers, scores.blocks()))
    else:
        labels = [_label(label) for label in scores.labels]
        chosen = (codes.tolist() for codes in scores.chosen())
        yield from _array(b",".join(map(labels.__getitem__, codes)) for codes in chosen)
        yield b',"probabilities":'
        # Filling a template is several times faster than building a dict for each row.
        keys = [json.encode(label_text(label)).replace(b"%", b"%%") for label in scores.labels]
        row = b"{" + b",".join(key + b":%b" for key in keys) + b"}"
        yield from _array(
            b",".join([row] * len(block)) % tuple(_numbers(block.ravel()).split(b","))
            for block in scores.blocks()
        )
    yield b"}"


def _label(label: Label) -> bytes:
    return json.encode(label) if isinstance(label, str) else label_text(label).encode()


def _numbers(values: Floats) -> bytes:
    return json.encode(values.tolist())[1:-1]


def _array(parts: Iterable[bytes]) -> Iterator[bytes]:
    for number, part in enumerate(parts):
        yield (b"," if number else b"[") + part
    yield b"]"


def as_csv(scores: Scores) -> Iterator[bytes]:
    if scores.labels is None:
        return write_csv(["prediction"], ([block] for block in scores.blocks()))
    labels = [label_text(label) for label in scores.labels]

    def columns(chosen: Ints, block: Floats) -> list[Cells]:
        return [pa.DictionaryArray.from_arrays(chosen, labels), *block.T]

    names = ["prediction", *(f"probability_{label}" for label in labels)]
    return write_csv(names, map(columns, scores.chosen(), scores.blocks()))
