"""Which workers are taking work."""

import time

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from store.database import Database
from store.tables import workers

BEAT_SECONDS = 2.0
_SILENT_SECONDS = 3 * BEAT_SECONDS

_STALE = workers.c.seen_at < bindparam("since")
_FORGET = delete(workers).where((workers.c.id == bindparam("worker")) | _STALE)
_PROCESSES = select(func.sum(workers.c.processes)).where(~_STALE)


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, worker_id: str, processes: int) -> None:
        """Say how many warmed-up processes this worker has. Due every `BEAT_SECONDS`."""
        now = time.time()
        with self._database.writing() as transaction:
            transaction.run(_FORGET, worker=worker_id, since=now - _SILENT_SECONDS)
            transaction.run(insert(workers), id=worker_id, processes=processes, seen_at=now)

    def processes(self) -> int:
        with self._database.reading() as connection:
            return warm_processes(connection)


def warm_processes(connection: Connection) -> int:
    return int(connection.scalar(_PROCESSES, {"since": time.time() - _SILENT_SECONDS}) or 0)
