"""Making datasets. Preparing one stores nothing, so a request can still be refused after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from schemas.datasets import Dataset, ReadOptions
from schemas.limits import Limits
from service.datasets.blob import make_dataset
from service.datasets.formats import open_file
from service.datasets.formats.json_rows import open_rows
from service.datasets.formats.source import Reading
from service.datasets.uploads import Upload
from store import Store
from store.faults import on_disk


@dataclass(frozen=True)
class NewDataset:
    """A path lasts as long as the upload that it came from."""

    dataset: Dataset
    parquet: Path | bytes


def prepare_upload(upload: Upload, limits: Limits) -> NewDataset:
    reading = Reading(upload.options, limits)
    parquet = upload.path.with_name("dataset.parquet")
    source = open_file(upload.path, reading)
    return NewDataset(make_dataset(source, reading, upload.name, str(parquet)), parquet)


def prepare_rows(rows: Sequence[Any], limits: Limits) -> NewDataset:
    reading = Reading(ReadOptions(), limits)
    sink = pa.BufferOutputStream()
    dataset = make_dataset(open_rows(rows, reading), reading, None, sink)
    return NewDataset(dataset, sink.getvalue().to_pybytes())


def save(store: Store, prepared: NewDataset, owner: str) -> Dataset:
    if isinstance(prepared.parquet, Path):
        store.datasets.add(prepared.dataset, prepared.parquet, owner=owner)
        return prepared.dataset
    with on_disk("storage"), TemporaryDirectory(prefix="modelpick-") as folder:
        path = Path(folder) / "dataset.parquet"
        path.write_bytes(prepared.parquet)
        return save(store, NewDataset(prepared.dataset, path), owner)


def create_dataset(upload: Upload, limits: Limits, store: Store, owner: str) -> Dataset:
    return save(store, prepare_upload(upload, limits), owner)
