"""Removing blobs, so that a crash at any point leaves none behind.

A folder is listed here in the transaction that stops referring to it, and struck off once it is
gone. Nothing is ever removed for merely being unknown to the ledger: a wrong or restored database
then costs no data.
"""

import time
from collections.abc import Collection

from sqlalchemy import bindparam, delete, select

from store.blobs import Blobs
from store.database import Database, Transaction
from store.dialects import upsert
from store.tables import trash

_DUE = select(trash.c.folder).where(trash.c.due_at <= bindparam("now")).limit(500)
_STRIKE = delete(trash).where(trash.c.folder.in_(bindparam("folders")))


def dataset_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def work_folder(job_id: str) -> str:
    return f"work/{job_id}"


def results_folder(job_id: str) -> str:
    return f"results/{job_id}"


def discard(transaction: Transaction, folders: Collection[str], after: float = 0.0) -> None:
    """List the folders, for the sweeper to remove `after` so many seconds."""
    connection = transaction.connection
    rows = [{"folder": folder, "due_at": time.time() + after} for folder in folders]
    connection.execute(upsert(connection, trash).on_conflict_do_nothing(), rows)


def keep(transaction: Transaction, folder: str) -> None:
    transaction.run(_STRIKE, folders=[folder])


class Trash:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def remove(self, transaction: Transaction, folders: Collection[str]) -> None:
        """Remove the folders as soon as the transaction commits."""
        discard(transaction, folders)
        transaction.afterwards.append(lambda: self._remove(folders))

    def empty(self) -> None:
        with self._database.reading() as connection:
            folders = connection.scalars(_DUE, {"now": time.time()}).all()
        if folders:
            self._remove(folders)

    def _remove(self, folders: Collection[str]) -> None:
        for folder in folders:
            self._blobs.remove(folder)
        with self._database.writing() as transaction:
            transaction.run(_STRIKE, folders=list(folders))
