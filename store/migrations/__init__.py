"""Bringing a ledger to this version's tables."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import Connection

from schemas.errors import ProblemError
from store.faults import UNAVAILABLE
from store.tables import REVISION


def is_current(connection: Connection) -> bool:
    return _revision(connection) == REVISION


def upgrade(connection: Connection) -> None:
    """Needs a transaction that keeps other upgrades out."""
    revision = _revision(connection)
    if revision and revision > REVISION:
        detail = "The ledger was written by a newer modelpick. Upgrade this installation."
        raise ProblemError("ledger_too_new", detail, status=UNAVAILABLE)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()
