"""Reading a file as an upload does, without a service."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from schemas.datasets import Dataset, ReadOptions
from schemas.errors import ProblemError
from schemas.limits import Limits
from service.datasets.service import prepare_upload
from service.datasets.uploads import Upload


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    cells: dict

    def column(self, name):
        return next(column for column in self.dataset.columns if column.name == name)


def load(content, limits=None, **options):
    """The cells come from the stored Parquet, with None for a missing one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        upload = Upload(path, "table", ReadOptions(**options), {})
        prepared = prepare_upload(upload, limits or Limits())
        stored = pq.ParquetFile(prepared.parquet).read().to_pydict()
    cells = {name: [None if v != v else v for v in values] for name, values in stored.items()}
    return Loaded(prepared.dataset, cells)


def refusal(content, limits=None, **options):
    with pytest.raises(ProblemError) as raised:
        load(content, limits, **options)
    return raised.value.problem


def column_file(cells, separator="\t"):
    """These cells as the column `v`, beside one that says nothing about the dialect."""
    return "".join(
        f"{name}{separator}{cell}\n" for name, cell in [("k", "v"), *(("a", c) for c in cells)]
    )
