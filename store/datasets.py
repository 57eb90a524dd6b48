"""Uploaded tables."""

from pathlib import Path

from sqlalchemy import bindparam, delete, exists, insert, select

from schemas.datasets import Dataset, DatasetPage
from schemas.errors import ProblemError
from schemas.jobs import UNFINISHED
from store import ids, trash
from store.blobs import Blobs
from store.database import Database
from store.tables import datasets, jobs

# No upload takes this long to store, so by then one that has no row was cut short.
_ABANDONED_SECONDS = 6 * 3600

OWNED = (datasets.c.id == bindparam("dataset")) & (datasets.c.owner == bindparam("caller"))
_DOCUMENT = select(datasets.c.document).where(OWNED)


def parquet_key(dataset_id: str) -> str:
    return f"{trash.dataset_folder(dataset_id)}/table.parquet"


class Datasets:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._trash = trash.Trash(database, blobs)

    def add(self, dataset: Dataset, parquet: Path, *, owner: str) -> None:
        folder = trash.dataset_folder(dataset.id)
        with self._database.writing() as transaction:
            trash.discard(transaction, [folder], after=_ABANDONED_SECONDS)
        self._blobs.put(parquet_key(dataset.id), parquet)
        with self._database.writing(durable=True) as transaction:
            trash.keep(transaction, folder)
            transaction.run(
                insert(datasets),
                id=dataset.id,
                owner=owner,
                digest=dataset.digest,
                created_at=dataset.created_at.timestamp(),
                document=dataset.model_dump_json(),
            )

    def get(self, dataset_id: str, *, owner: str) -> Dataset:
        return Dataset.model_validate_json(self._document(dataset_id, owner))

    def read(self, dataset_id: str, *, owner: str) -> bytes:
        """The table as Parquet."""
        self._document(dataset_id, owner)
        return self._blobs.get(parquet_key(dataset_id))

    def page(self, *, owner: str, limit: int, cursor: str | None = None) -> DatasetPage:
        query = select(datasets.c.document).where(datasets.c.owner == owner)
        with self._database.reading() as connection:
            found = connection.scalars(ids.newest_first(query, datasets.c.id, limit, cursor)).all()
        items = [Dataset.model_validate_json(document) for document in found[:limit]]
        return DatasetPage(items=items, next_cursor=items[-1].id if found[limit:] else None)

    def delete(self, dataset_id: str, *, owner: str) -> None:
        ids.checked(dataset_id, "dataset")
        needing = select(jobs.c.id).where(
            jobs.c.dataset_id == dataset_id, jobs.c.owner == owner, jobs.c.state.in_(UNFINISHED)
        )
        with self._database.writing(durable=True) as transaction:
            # Creating a job takes the same lock.
            self._database.lock(transaction, f"owner {owner}")
            if job_id := transaction.run(needing.limit(1)).scalar():
                detail = f"Job {job_id} needs this dataset. Cancel it, or wait for it to end."
                raise ProblemError("dataset_in_use", detail, status=409)
            removal = delete(datasets).where(OWNED)
            if not transaction.run(removal, dataset=dataset_id, caller=owner).rowcount:
                raise ids.not_found("dataset")
            self._trash.remove(transaction, [trash.dataset_folder(dataset_id)])

    def unused_since(self, moment: float, limit: int) -> list[tuple[str, str]]:
        """The id and owner of datasets from before `moment` that no job refers to."""
        query = select(datasets.c.id, datasets.c.owner).where(
            datasets.c.created_at < moment, ~exists().where(jobs.c.dataset_id == datasets.c.id)
        )
        with self._database.reading() as connection:
            return [(row.id, row.owner) for row in connection.execute(query.limit(limit))]

    def _document(self, dataset_id: str, owner: str) -> str:
        named = {"dataset": ids.checked(dataset_id, "dataset"), "caller": owner}
        with self._database.reading() as connection:
            document: str | None = connection.scalar(_DOCUMENT, named)
        if document is None:
            raise ids.not_found("dataset")
        return document
