"""Opening a file by what it holds, whatever its name."""

import re
from pathlib import Path

from service.datasets.formats.archives import gunzip, unzip
from service.datasets.formats.decoding import as_utf8, lines
from service.datasets.formats.delimited import open_delimited
from service.datasets.formats.json_rows import open_json
from service.datasets.formats.parquet import open_parquet
from service.datasets.formats.source import Reading, Source, unreadable
from service.datasets.formats.workbook import open_workbook

# A title or a column name may start with a bracket too.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*(\}|"(\\.|[^"\\])*"\s*:)|\[\s*[\[\]{])')
_ZIP = b"PK\x03\x04"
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
        path = gunzip(path, reading)
    if _start(path).startswith(_ZIP):
        path = unzip(path, reading)
    start = _start(path)
    if re.match(rb"PAR1[\x00-\x1f]", start):
        return open_parquet(path, reading)
    if start.startswith(_ZIP):
        return open_workbook(path, reading)
    for signature, kind in _OTHER_KINDS.items():
        if start.lstrip().startswith(signature):
            raise unreadable("a table", f"it is {kind}")
    path, encoding = as_utf8(path, reading)
    if _is_arff(path):
        raise unreadable("a table", "it is in Weka's ARFF format")
    return (open_json if _JSON.match(_start(path)) else open_delimited)(path, encoding, reading)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _is_arff(path: Path) -> bool:
    """Its first line, comments aside, names a relation."""
    uncommented = (line for line in map(str.strip, lines(path)) if line and line[0] != "%")
    return re.match(r"@relation\s", next(uncommented, ""), re.IGNORECASE) is not None
