"""All that differs between a ledger on SQLite and one on PostgreSQL."""

import fcntl
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite

from store.faults import unavailable
from store.folders import private_folder

WAIT_SECONDS = 10
_POOL: dict[str, Any] = {
    "pool_size": 8,
    "max_overflow": 8,
    "pool_timeout": WAIT_SECONDS,
    "pool_use_lifo": True,
    # Parameters include webhook secrets, and errors reach the log.
    "hide_parameters": True,
}

# Waits up to so many seconds, and says whether some job has ended since the last call.
Listener = Callable[[float], bool]


class Dialect(Protocol):
    """Connections autocommit, so that a read is one statement and takes no lock."""

    engine: Engine

    def prepare(self) -> None:
        """Do what must come before the first connection."""

    def transaction(self, durable: bool) -> AbstractContextManager[Connection]:
        """One that is not `durable` may be undone, whole, by a power cut."""

    def lock(self, connection: Connection, name: str) -> None:
        """Keep out other transactions that lock this name, until this one ends."""

    def notify(self) -> None:
        """Tell every process's listener that a job has ended."""

    def listening(self) -> AbstractContextManager[Listener]: ...


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that takes `on_conflict_*`, which both dialects spell alike."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


class SQLite:
    def __init__(self, path: Path) -> None:
        self._path = path
        # Each notification overwrites this file with new random bytes.
        self._notice_path = path.with_name(f"{path.name}-notice")
        # SQLite waits for its lock by sleeping. Threads that queue here are woken at once.
        self._writing = threading.Lock()
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": WAIT_SECONDS},
            **_POOL,
        )

    def prepare(self) -> None:
        private_folder(self._path.parent)
        with self._open_notice() as notice:
            # Two processes that switch to WAL together get "database is locked" without a wait.
            fcntl.flock(notice, fcntl.LOCK_EX)
            if not self._path.exists():
                self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, timeout=WAIT_SECONDS)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self, durable: bool) -> Iterator[Connection]:
        if not self._writing.acquire(timeout=WAIT_SECONDS):
            raise unavailable("ledger", TimeoutError("another writer holds the lock"))
        try:
            with self.engine.begin() as connection:
                driver: Any = connection.connection.driver_connection
                driver.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writing.release()

    def lock(self, connection: Connection, name: str) -> None:
        """A transaction already has the whole database to itself."""

    def notify(self) -> None:
        with self._open_notice() as notice:
            os.pwrite(notice, os.urandom(8), 0)

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        with self._open_notice() as notice:
            last = os.pread(notice, 8, 0)

            def listener(seconds: float) -> bool:
                nonlocal last
                time.sleep(seconds)
                before, last = last, os.pread(notice, 8, 0)
                return last != before

            yield listener

    @contextmanager
    def _open_notice(self) -> Iterator[int]:
        descriptor = os.open(self._notice_path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


class PostgreSQL:
    def __init__(self, url: URL) -> None:
        patience = {"connect_timeout": "3", "tcp_user_timeout": str(WAIT_SECONDS * 1000)}
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**patience, **url.query}),
            connect_args={"autocommit": True},
            pool_pre_ping=True,
            **_POOL,
        )
        event.listen(self.engine, "connect", self._limit_stalls)

    @staticmethod
    def _limit_stalls(driver: Any, _record: object) -> None:
        # Frees the rows that a worker had locked when it froze.
        driver.execute(f"SET idle_in_transaction_session_timeout = '{WAIT_SECONDS}s'")

    def prepare(self) -> None:
        """The operator has made the database."""

    @contextmanager
    def transaction(self, durable: bool) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def lock(self, connection: Connection, name: str) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))

    def notify(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("NOTIFY modelpick_endings")

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("LISTEN modelpick_endings")
            driver: Any = connection.connection.driver_connection
            try:
                yield lambda seconds: bool(list(driver.notifies(timeout=seconds, stop_after=1)))
            finally:
                connection.invalidate()
