"""When a job with `auto` may start.

Its search ends with its time limit, so it finds only as much as its share of the workers allows. A
hundred that started together would all end on time with poor models. So they start in order, at
most one for each worker process. Other jobs never wait for this.
"""

from sqlalchemy import Connection, bindparam, func, select

from store.tables import jobs
from store.workers import warm_processes

HELD_BACK = jobs.c.searches & (jobs.c.state == "queued")

_RUNNING = select(func.count()).where(jobs.c.searches, jobs.c.state == "running")
_OLDEST = select(jobs.c.id).where(HELD_BACK).order_by(jobs.c.created_at).limit(bindparam("room"))


def admitted(connection: Connection) -> list[str]:
    """The queued searches that there is room for."""
    room = max(1, warm_processes(connection)) - connection.execute(_RUNNING).scalar_one()
    return list(connection.scalars(_OLDEST, {"room": room})) if room > 0 else []
