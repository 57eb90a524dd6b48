"""The artifacts that are rendered on request. Each loads its libraries when first asked for."""

from collections.abc import Iterator
from importlib import import_module

from schemas.artifacts import LEADERBOARD, PREDICTIONS, REPORT, ROWS_FILE, SPLIT
from schemas.jobs import Job
from service.reports.summary import MOST_DRAWN_FEATURES
from store import Store

_ROW_COLUMNS = {
    SPLIT: ["row", "part", "fold"],
    PREDICTIONS: ["row", "part", "actual", "predicted"],
}


def warm_up(job: Job) -> None:
    """Load what this job's artifacts will need, for a process that is idle until it ends."""
    import_module("service.reports.tables")
    import_module("service.reports.page").template()
    if len(job.spec.features or ()) <= MOST_DRAWN_FEATURES:
        import_module("service.predictions.model")


def render_artifact(store: Store, job: Job, owner: str, name: str) -> Iterator[bytes]:
    """All that can be refused is refused before the first chunk."""
    if name == REPORT:
        from service.reports.page import render_page
        from service.reports.sources import load_sources

        return iter([render_page(job, load_sources(store, job, owner)).encode()])

    from service.reports.tables import leaderboard_csv, rows_csv

    if name == LEADERBOARD:
        return leaderboard_csv(job)
    return rows_csv(store.jobs.file(job.id, ROWS_FILE, owner=owner), _ROW_COLUMNS[name])
