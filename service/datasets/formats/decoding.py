"""Text files as UTF-8."""

import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from chardet import EncodingEra, detect

from schemas.errors import ProblemError
from service.datasets.formats.source import Reading, unreadable

LONGEST_LINE = 2**24
_BLOCK = 2**18
_NUMBERS = re.compile(rb'[-0-9.,;\t\r\n" ]{4,}')
# The detector has no prior, and takes a lone ß for Arabic. A little English leans it to the West.
# The length was tuned on tables of names in 23 locales: more of it misreads Polish and Czech.
_ENGLISH = b" this is a table of the names and the values that were written in it "


def as_utf8(path: Path, reading: Reading) -> tuple[Path, str]:
    """The file itself or a converted copy beside it, and the encoding that it had."""
    encoding = reading.options.encoding or reading.as_trained(_encoding(path))
    if encoding in ("utf-8", "utf-8-sig"):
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
    """Judged on the first block that is not plain ASCII, however late that comes."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, _BLOCK), b"")
        sample = next((block for block in blocks if b"\0" in block or not block.isascii()), b"")
        sample += file.read(_BLOCK)
    # In UTF-16 and UTF-32, these bytes would be no text.
    if b"\0" not in sample:
        sample = sample.replace(b"\n", _ENGLISH + b"\n", 1)
    # The detector knows prose. Digits and repeated cells mislead it, and so do rare code pages.
    words = b" ".join(dict.fromkeys(_NUMBERS.split(sample)))
    found = detect(
        words, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True, compat_names=False
    )
    if found["encoding"] is None:
        raise unreadable("text", "name its encoding in the form field `encoding`")
    return found["encoding"]
