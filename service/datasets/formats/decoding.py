"""Text files as UTF-8."""

import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from schemas.errors import ProblemError
from service.datasets.formats.source import unreadable

LONGEST_LINE = 2**24
_BLOCK = 2**18


def as_utf8(path: Path, encoding: str | None) -> tuple[Path, str]:
    """The file itself or a converted copy beside it, and the encoding that it had."""
    encoding = encoding or _encoding(path)
    if encoding == "utf-8":
        return path, encoding
    copy = path.with_name("decoded")
    try:
        with (
            path.open(encoding=encoding, newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(source, target)
    except UnicodeError as error:
        raise _wrong_encoding(encoding, "The file") from error
    return copy, encoding


def lines(path: Path) -> Iterator[str]:
    """Of a UTF-8 file, each with its own line end."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise unreadable("text", f"line {number} has over {LONGEST_LINE:,} characters")
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise _wrong_encoding("UTF-8", f"Line {number}")
            yield line


def _wrong_encoding(encoding: str, what: str) -> ProblemError:
    return ProblemError(
        "wrong_encoding",
        f"{what} is not valid {encoding}. Name the file's encoding in the form field `encoding`, "
        "or save it as UTF-8.",
    )


def _encoding(path: Path) -> str:
    """Judged on the first part that is not plain ASCII, however late that comes."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, _BLOCK), b"")
        sample = next((block for block in blocks if b"\0" in block or not block.isascii()), None)
        if sample is None:
            return "utf-8"
        if b"\0" not in sample:
            sample += file.readline(_BLOCK)

    from charset_normalizer import from_bytes

    # The library tries UTF-16 and UTF-32 by those names only after a byte-order mark.
    unmarked = ["utf_16_le", "utf_16_be"] if b"\0" in sample[:2] else ["utf_8", "cp1252"]
    allowed = [*unmarked, "utf_16", "utf_32"]
    matches = from_bytes(sample, cp_isolation=allowed, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise unreadable("text", "name its encoding in the form field `encoding`")
    # Its ranking can put garbled Windows-1252 above valid UTF-8, which is never an accident.
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding.replace("_", "-")
