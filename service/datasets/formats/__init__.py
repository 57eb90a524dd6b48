"""Opening a file by what it holds, whatever its name."""

import gzip
import re
import zlib
from pathlib import Path

from service.datasets.formats.decoding import as_utf8
from service.datasets.formats.delimited import open_delimited
from service.datasets.formats.json_rows import open_json
from service.datasets.formats.parquet import open_parquet
from service.datasets.formats.source import Reading, Source, unreadable
from service.datasets.formats.workbook import open_workbook

# A title or a column name may start with a bracket too.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*(\}|"(\\.|[^"\\])*"\s*:)|\[\s*[\[\]{])')
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an .xls file, or a workbook with a password",
    b"%PDF-": "a PDF",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
}


def open_file(path: Path, reading: Reading) -> Source:
    """May write other files beside `path`."""
    if _start(path).startswith(b"\x1f\x8b"):
        path = _gunzip(path, reading)
    start = _start(path)
    if re.match(rb"PAR1[\x00-\x1f]", start):
        return open_parquet(path, reading)
    if start.startswith(b"PK\x03\x04"):
        return open_workbook(path, reading)
    for signature, kind in _OTHER_KINDS.items():
        if start.lstrip().startswith(signature):
            raise unreadable("a table", f"it is {kind}")
    path, encoding = as_utf8(path, reading.options.encoding)
    return (open_json if _JSON.match(_start(path)) else open_delimited)(path, encoding, reading)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _gunzip(path: Path, reading: Reading) -> Path:
    plain = path.with_name("decompressed")
    try:
        with gzip.open(path) as source, plain.open("wb") as target:
            while block := source.read(2**20):
                if target.tell() + len(block) > reading.limits.max_upload_bytes:
                    fact, remedy = "The file holds too many bytes once decompressed", "Send less"
                    raise reading.limits.refusal("max_upload_bytes", fact, remedy, status=413)
                target.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable("gzip", error) from error
    return plain
