"""All of the service's state: the ledger, the blobs and the queue.

Any call may raise a `ProblemError`: 503 while a part is down, and 507 when a disk is full.
"""

from contextlib import suppress

from schemas.errors import ProblemError
from schemas.settings import Settings
from store.blobs import open_blobs
from store.claims import Claims
from store.counters import Figures, read_figures
from store.database import Database
from store.datasets import Datasets
from store.deliveries import Deliveries
from store.endings import Endings
from store.faults import UNAVAILABLE
from store.jobs import Jobs
from store.leases import Leases
from store.queue import open_queue
from store.stranded import Stranded
from store.sweeper import Resender, expire
from store.trash import Trash
from store.workers import Workers


class Store:
    """Safe to share between threads. It connects at its first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.database = database = Database(settings)
        self.blobs = blobs = open_blobs(settings)
        self.queue = queue = open_queue(settings)
        self.datasets = Datasets(database, blobs)
        self.jobs = Jobs(database, blobs, queue, settings)
        self.endings = Endings(database)
        self.deliveries = Deliveries(database, settings)
        self.claims = Claims(database, blobs, queue, settings)
        self.leases = Leases(database, queue, settings)
        self.stranded = Stranded(database, settings)
        self.workers = Workers(database)
        self._resender = Resender(database, queue)

    def check_ready(self) -> None:
        """Raise unless every part answers and a warmed-up worker is taking work."""
        processes = self.workers.processes()
        self.queue.check()
        self.blobs.check()
        if not processes:
            detail = (
                "No warmed-up worker is taking work yet. Jobs are accepted, and wait for one. "
                "If this lasts, start `modelpick worker` or read its log."
            )
            raise ProblemError("no_worker", detail, status=UNAVAILABLE, retry_after=1)

    def figures(self) -> Figures:
        processes = self.workers.processes()
        with self.database.reading() as connection:
            return read_figures(connection, processes)

    def sweep(self) -> None:
        """Due about once a second. A part that is down holds up only the steps that need it."""
        for step in (
            self.leases.reclaim_expired,
            self._resender.sweep,
            lambda: expire(self._settings, self.jobs, self.datasets),
            Trash(self.database, self.blobs).empty,
        ):
            with suppress(ProblemError):
                step()

    def close(self) -> None:
        self.database.close()
