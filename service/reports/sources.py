"""What the report needs from the store, beside the job."""

from dataclasses import dataclass

from engine.data.table import read_columns
from schemas.artifacts import ONNX_MODEL, ROWS_FILE
from schemas.errors import ProblemError
from schemas.jobs import Job
from service.predictions.model import Model
from service.reports.fit_plot import Fitted
from service.reports.rows import PredictedRows
from service.reports.summary import MOST_DRAWN_FEATURES, Summary
from store import Store

# A larger forest takes seconds and gigabytes to load, which one plot is not worth.
_LARGEST_MODEL = 16 * 2**20


@dataclass(frozen=True)
class Sources:
    """The table's name and `fitted` come from the dataset, so they go when it is deleted."""

    predictions: PredictedRows
    table_name: str | None = None
    fitted: Fitted | None = None


def load_sources(store: Store, job: Job, owner: str) -> Sources:
    predictions = PredictedRows.read(store.jobs.file(job.id, ROWS_FILE, owner=owner))
    dataset = job.spec.dataset or ""
    try:
        name = store.datasets.get(dataset, owner=owner).name
        if len(Summary.of(job).features) > MOST_DRAWN_FEATURES:
            return Sources(predictions, name)
        graph = store.jobs.file(job.id, ONNX_MODEL, owner=owner)
        if len(graph) > _LARGEST_MODEL:
            return Sources(predictions, name)
        table = store.datasets.read(dataset, owner=owner)
    except ProblemError as error:
        if error.problem.status != 404:
            raise
        return Sources(predictions)

    model = Model(graph)
    # Text has no axis.
    if any(column.column for column in model.card.inputs):
        return Sources(predictions, name)
    columns = list(read_columns(table, [column.name for column in model.card.inputs]).values())
    return Sources(predictions, name, Fitted(model.card, columns, model.predict))
