"""A table inside a gzip or a zip file."""

import gzip
import re
import zipfile
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from engine.wording import listed
from service.datasets.formats.source import Reading, unreadable

# RuntimeError stands for a password, or an unknown way of compressing.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
# Folders, what macOS and Windows add, and what describes a table.
_NO_TABLE = re.compile(
    r"/$|(^|/)(\.[^./]|__MACOSX/|thumbs\.db|desktop\.ini|readme|licen[cs]e)|\.(md|pdf|names)$",
    re.IGNORECASE,
)


def gunzip(path: Path, reading: Reading) -> Path:
    try:
        with gzip.open(path) as source:
            return _copy(source, path.with_name("decompressed"), reading)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable("gzip", error) from error


def unzip(path: Path, reading: Reading) -> Path:
    """The archive's one table. A workbook is a zip file too, and is its own table."""
    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return path
            names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
            if len(names) != 1:
                held = listed(names, 3) or "no table"
                raise unreadable("a table", f"a zip file must hold one, and this holds {held}")
            with archive.open(names[0]) as source:
                return _copy(source, path.with_name("unzipped"), reading)
    except ZIP_ERRORS as error:
        raise unreadable("a zip file or an xlsx workbook", error) from error


def _copy(source: IO[bytes] | BufferedIOBase, path: Path, reading: Reading) -> Path:
    with path.open("wb") as target:
        while block := source.read(2**20):
            if target.tell() + len(block) > reading.limits.max_upload_bytes:
                fact, remedy = "The file holds too many bytes once decompressed", "Send less"
                raise reading.limits.refusal("max_upload_bytes", fact, remedy, status=413)
            target.write(block)
    return path
