"""Bringing a ledger to this version's tables.

Alembic takes longer to import than a small job takes to run, so only an old ledger loads it. A new
one is made from `store.tables`, and a test holds that to be what the revisions make.
"""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from schemas.errors import ProblemError
from store.faults import UNAVAILABLE
from store.tables import REVISION, metadata

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def is_current(connection: Connection) -> bool:
    return _revision(connection) == REVISION


def upgrade(connection: Connection) -> None:
    """Needs a transaction that keeps other upgrades out."""
    revision = _revision(connection)
    if revision is None:
        metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=REVISION))
    elif revision > REVISION:
        detail = "The ledger was written by a newer modelpick. Upgrade this installation."
        raise ProblemError("ledger_too_new", detail, status=UNAVAILABLE)
    elif revision < REVISION:
        run_revisions(connection)


def run_revisions(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_version.name):
        return None
    revision: str | None = connection.scalar(select(_version.c.version_num))
    return revision
