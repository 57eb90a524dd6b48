"""The artifacts that are rendered on request."""

from collections.abc import Iterator

from schemas.artifacts import LEADERBOARD, PREDICTIONS, REPORT, ROWS_FILE, SPLIT
from schemas.jobs import Job
from service.reports.page import render_page
from service.reports.sources import load_sources
from service.reports.tables import leaderboard_csv, rows_csv
from store import Store

_ROW_COLUMNS = {
    SPLIT: ["row", "part", "fold"],
    PREDICTIONS: ["row", "part", "actual", "predicted"],
}


def render_artifact(store: Store, job: Job, owner: str, name: str) -> Iterator[bytes]:
    """All that can be refused is refused before the first chunk."""
    if name == REPORT:
        return iter([render_page(job, load_sources(store, job, owner)).encode()])

    if name == LEADERBOARD:
        return leaderboard_csv(job)
    return rows_csv(store.jobs.file(job.id, ROWS_FILE, owner=owner), _ROW_COLUMNS[name])
