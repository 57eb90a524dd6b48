"""The options that settle an ambiguous file, which `run` and `predict` share."""

from collections.abc import Iterable
from typing import Annotated

import typer

FORMATS = "CSV, TSV, Parquet, xlsx, JSON or JSON Lines."

Header = Annotated[bool | None, typer.Option(help="Whether the first row holds names.")]
Separator = Annotated[str | None, typer.Option(help="The character between cells.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, typer.Option(help="Such as utf-8 or cp1252.")]
DateFormat = Annotated[str | None, typer.Option(help="Such as %d/%m/%Y.")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet.")]
Missing = Annotated[
    str | None, typer.Option(help="JSON: the cells that mean no value, such as [-9999].")
]


def option_hints(refusal: str, names: Iterable[str]) -> list[str]:
    """A sentence for each of these keys or form fields that the refusal speaks of."""
    return [
        f"On the command line, `{name}` is --{name.replace('_', '-')}."
        for name in names
        if f"`{name}`" in refusal
    ]
