"""Reads and transactions on the ledger, which is brought up to date at its first use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, exc, make_url

from schemas.errors import ProblemError
from schemas.settings import Settings
from store import faults, migrations
from store.dialects import Dialect, Listener, PostgreSQL, SQLite

_SQLITE_FULL = "SQLITE_FULL"
_POSTGRESQL_DISK_FULL = "53100"


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    # Called once the commit has succeeded, and never otherwise.
    afterwards: list[Callable[[], None]] = field(default_factory=list)

    def run(self, statement: Executable, /, **parameters: object) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)


class Database:
    def __init__(self, settings: Settings) -> None:
        self.dialect = _dialect(settings)
        self._current = False

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._ready(), self.dialect.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[Transaction]:
        """`durable` is for whatever a client is then told, as against work that can be redone."""
        with self._ready(), self.dialect.transaction(durable) as connection:
            transaction = Transaction(connection)
            yield transaction
        for action in transaction.afterwards:
            # The commit stands, and the sweeper makes up for whatever fails here.
            with suppress(ProblemError):
                action()

    def lock(self, transaction: Transaction, name: str) -> None:
        self.dialect.lock(transaction.connection, name)

    def notify(self) -> None:
        with self._ready():
            self.dialect.notify()

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        with self._ready(), self.dialect.listening() as listener:
            yield listener

    def close(self) -> None:
        """Drop the idle connections. The next use makes new ones."""
        self.dialect.engine.dispose()

    @contextmanager
    def _ready(self) -> Iterator[None]:
        driver: Any = self.dialect.engine.dialect.loaded_dbapi
        outages = (driver.OperationalError, driver.InterfaceError, driver.InternalError)
        try:
            with faults.on_disk("ledger"):
                if not self._current:
                    self._upgrade()
                yield
        except (exc.DBAPIError, exc.TimeoutError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            # At first use any refusal is the set-up's: a missing privilege, or a foreign file.
            if self._current and not isinstance(cause, (exc.TimeoutError, *outages)):
                raise
            code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
            if code in (_SQLITE_FULL, _POSTGRESQL_DISK_FULL):
                raise faults.disk_full() from error
            raise faults.unavailable("ledger", cause) from error

    def _upgrade(self) -> None:
        self.dialect.prepare()
        with self.dialect.engine.connect() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self.dialect.transaction(durable=True) as connection:
                self.dialect.lock(connection, "migrations")
                migrations.upgrade(connection)
        self._current = True


def _dialect(settings: Settings) -> Dialect:
    if settings.database_url is None:
        return SQLite(settings.data_dir / "ledger.sqlite")
    url = make_url(settings.database_url.get_secret_value())
    if url.drivername == "sqlite":
        return SQLite(Path(url.database or "").absolute())
    return PostgreSQL(url)
