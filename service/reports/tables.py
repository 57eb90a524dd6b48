"""The CSV artifacts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas.jobs import Job
from service.predictions.csv_writer import Cells, write_csv
from service.reports.summary import Summary
from service.reports.wording import description

_BATCH_ROWS = 2**17
_FIGURES = ("train_error", "cv_error", "cv_standard_error", "parameters", "seconds")


def rows_csv(parquet: bytes, names: list[str]) -> Iterator[bytes]:
    """These columns of the job's stored rows, a batch at a time."""
    source = pq.ParquetFile(pa.BufferReader(parquet))
    batches = source.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
    return write_csv(names, (batch.columns for batch in batches))


def leaderboard_csv(job: Job) -> Iterator[bytes]:
    """Best first. The test error is left to the job and the report, which carry its cautions."""
    places = Summary.of(job).places
    candidates = [place.candidate for place in places]
    columns: dict[str, Cells] = {
        "rank": np.array([place.rank for place in places], float),
        "id": [each.id for each in candidates],
        "family": [each.spec.family for each in candidates],
        "description": [description(each) for each in candidates],
        "state": [each.state for each in candidates],
        "selected": np.array([place.selected for place in places]),
        "tied": np.array([place.tied for place in places]),
        **{name: np.array([getattr(c, name) for c in candidates], float) for name in _FIGURES},
        "reason": [each.reason or "" for each in candidates],
        "spec": [each.spec.model_dump_json() for each in candidates],
    }
    return write_csv(list(columns), [list(columns.values())])
