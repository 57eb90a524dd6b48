"""Blobs, in a folder or on S3.

A key is written once, and the ledger names it only when it is whole. So nobody reads half a blob.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from obstore.exceptions import BaseError
from obstore.store import S3Store

from schemas.errors import ProblemError
from schemas.settings import Settings
from store.faults import on_disk, unavailable
from store.folders import private_folder


class Blobs(Protocol):
    def put(self, key: str, content: bytes | Path) -> None:
        """Returns once the blob would survive a power cut. A given file must never change."""

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes:
        """All of it, or the bytes from `span[0]` up to `span[1]`."""

    def remove(self, folder: str) -> None:
        """Remove every blob whose key starts with `folder/`, if there is any."""

    def check(self) -> None:
        """Raise unless the storage answers."""


def open_blobs(settings: Settings) -> Blobs:
    return Folder(settings.storage_folder) if settings.storage_folder else Bucket(settings)


def _missing() -> ProblemError:
    detail = (
        "A stored file is gone. Unless it has just been deleted, "
        "check that every API and worker has the same MODELPICK_STORAGE_URL."
    )
    return ProblemError("blob_not_found", detail, status=404)


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes | Path) -> None:
        path = self._root / key
        with on_disk("storage"):
            self.check()
            for folder in reversed(Path(key).parents):
                (self._root / folder).mkdir(0o700, exist_ok=True)
            try:
                if isinstance(content, Path):
                    _link_or_copy(content, path)
                else:
                    path.write_bytes(content)
                path.chmod(0o600)
                # A new file is found again only through the folders above it.
                for each in (path, path.parent, path.parent.parent):
                    _flush(each)
            except OSError:
                path.unlink(missing_ok=True)
                raise

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes:
        with on_disk("storage"):
            try:
                with (self._root / key).open("rb") as file:
                    if span is None:
                        return file.read()
                    file.seek(span[0])
                    return file.read(span[1] - span[0])
            except FileNotFoundError:
                raise _missing() from None

    def remove(self, folder: str) -> None:
        path = self._root / folder
        with on_disk("storage"):
            # Two processes that remove it together trip over each other, and both stop short.
            while path.exists():
                with suppress(FileNotFoundError):
                    shutil.rmtree(path)

    def check(self) -> None:
        with on_disk("storage"):
            private_folder(self._root)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        # They are on different file systems.
        shutil.copyfile(source, target)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Bucket:
    def __init__(self, settings: Settings) -> None:
        assert settings.storage_url and settings.s3_access_key and settings.s3_secret_key
        endpoint = settings.s3_endpoint
        self._store = S3Store.from_url(
            settings.storage_url,
            config={"endpoint": endpoint} if endpoint else {},
            region=settings.s3_region,
            access_key_id=settings.s3_access_key.get_secret_value(),
            secret_access_key=settings.s3_secret_key.get_secret_value(),
            client_options={
                "allow_http": (endpoint or "").startswith("http://"),
                "timeout": timedelta(minutes=15),
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )

    def put(self, key: str, content: bytes | Path) -> None:
        with _on_s3():
            self._store.put(key, content)

    def get(self, key: str, span: tuple[int, int] | None = None) -> bytes:
        with _on_s3():
            try:
                if span is None:
                    return bytes(self._store.get(key).bytes())
                start, end = span
                # HTTP has no empty range.
                return (
                    bytes(self._store.get_range(key, start=start, end=end)) if end > start else b""
                )
            except FileNotFoundError:
                raise _missing() from None

    def remove(self, folder: str) -> None:
        with _on_s3():
            for batch in self._store.list(folder, chunk_size=1000):
                self._store.delete([blob["path"] for blob in batch])

    def check(self) -> None:
        with _on_s3():
            self._store.list_with_delimiter("ready")


@contextmanager
def _on_s3() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise unavailable("storage", error) from error
