"""Text on its way to a terminal."""

import re
from typing import NoReturn

import typer

# Control characters, and those that reorder a line or break it.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """With every character that a terminal would act on spelt out, in a way that JSON reads."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def warn(*lines: str) -> None:
    typer.echo("\n".join(map(inert, lines)), err=True)


def stop(*lines: str, status: int = 1) -> NoReturn:
    warn(*lines)
    raise typer.Exit(status)
