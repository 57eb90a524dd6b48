"""The artifacts that are rendered on request. Each loads its libraries when first asked for."""

from collections.abc import Iterator
from importlib import import_module

from schemas.jobs import Job
from schemas.work import ROWS_FILE
from service.reports.summary import MOST_DRAWN_FEATURES
from store import Store

_CSV = "text/csv; charset=utf-8"
RENDERED = {
    "split.csv": _CSV,
    "predictions.csv": _CSV,
    "leaderboard.csv": _CSV,
    "report.html": "text/html; charset=utf-8",
}
_ROW_COLUMNS = {
    "split.csv": ["row", "part", "fold"],
    "predictions.csv": ["row", "part", "actual", "predicted"],
}


def warm_up(job: Job) -> None:
    """Load what this job's artifacts will need, for a process that is idle until it ends."""
    import_module("service.reports.tables")
    import_module("service.reports.page").template()
    if len(job.spec.features or ()) <= MOST_DRAWN_FEATURES:
        import_module("service.predictions.model")


def render_artifact(store: Store, job: Job, owner: str, name: str) -> Iterator[bytes]:
    """All that can be refused is refused before the first chunk."""
    if name == "report.html":
        from service.reports.page import render_page
        from service.reports.sources import load_sources

        return iter([render_page(job, load_sources(store, job, owner)).encode()])

    from service.reports.tables import leaderboard_csv, rows_csv

    if name == "leaderboard.csv":
        return leaderboard_csv(job)
    return rows_csv(store.jobs.file(job.id, ROWS_FILE, owner=owner), _ROW_COLUMNS[name])
