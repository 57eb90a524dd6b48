"""What every format gives: named cells, in batches of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from engine.wording import quoted
from schemas.datasets import Column, Read, ReadOptions
from schemas.errors import ProblemError
from schemas.limits import Limits

LONGEST_NAME = 1_000


@dataclass(frozen=True)
class Training:
    """The file that a model was fitted on."""

    read: Read
    names: Sequence[str]
    target: str
    columns: Mapping[str, Column]


@dataclass(frozen=True)
class Reading:
    """How to read a table. With `training`, only the columns in `options.types` are read."""

    options: ReadOptions
    limits: Limits
    training: Training | None = None

    @property
    def date_format(self) -> str | None:
        """The caller's, or else the training file's."""
        trained = self.training.read.date_format if self.training else None
        return self.options.date_format or trained

    def trained(self, name: str) -> Column | None:
        return self.training.columns.get(name) if self.training else None

    def missing(self, name: str) -> list[float | str]:
        """The cells that mean no value in this column: the caller's, and the training file's."""
        cells = [*(self.options.missing_in(name) or ())]
        if self.training and (trained := self.trained(name)):
            cells += [*(self.training.read.missing_in(name) or ()), *trained.markers]
        return cells

    def wants(self, name: str) -> bool:
        return self.training is None or name in self.options.types

    def check_width(self, columns: int) -> None:
        if columns > self.limits.max_columns:
            fact = f"The table has {columns:,} columns"
            raise self.limits.refusal("max_columns", fact, "Leave some out", status=413)

    def check_size(self, rows: int, columns: int) -> None:
        """Parquet and JSON can describe a huge table in a few bytes, where CSV needs one a cell."""
        self.check_width(columns)
        if rows * columns > self.limits.max_upload_bytes:
            fact = f"Written out, the table would take at least {rows * columns:,} bytes"
            raise self.limits.refusal("max_upload_bytes", fact, "Send less of it", status=413)

    def check_names(self, names: Sequence[str], place: str) -> None:
        self.check_width(len(names))
        seen: dict[str, int] = {}
        for number, name in enumerate(names, 1):
            if not self.wants(name):
                continue
            if len(name) > LONGEST_NAME or "\0" in name:
                raise ProblemError(
                    "bad_column_name",
                    f"In {place}, the name of column {number} ({quoted(name)}) has a NUL or more "
                    f"than {LONGEST_NAME:,} characters. Rename it.",
                )
            if seen.setdefault(name, number) != number:
                raise ProblemError(
                    "duplicate_column",
                    f"In {place}, columns {seen[name]} and {number} are both named "
                    f"{quoted(name)}. Rename one, or send `header=false` if that row is data.",
                )


@dataclass(frozen=True)
class Batch:
    """Cells are strings, or of the format's own types. A column that is absent is blank."""

    rows: int
    columns: Mapping[str, pa.Array]
    # The names of all columns, the unwanted ones too.
    names: Sequence[str]


@dataclass(frozen=True)
class Source:
    """`batches` gives the same rows each time. `place` says where a row is, as in "line 7"."""

    read: Read
    batches: Callable[[], Iterator[Batch]]
    place: Callable[[int], str]
    unnamed: frozenset[str] = frozenset()


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def positional_name(position: int) -> str:
    return f"column_{position + 1}"


def filled_names(names: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Trimmed names, with one made up for each blank, and the made-up ones."""
    filled = [name.strip() for name in names]
    taken = set(filled)
    for position, name in enumerate(filled):
        if not name:
            name = positional_name(position)
            filled[position] = f"{name}_unnamed" if name in taken else name
    return filled, frozenset(filled) - taken


def no_rows() -> ProblemError:
    return ProblemError("no_rows", "The table has no rows. Send at least one row of data.")


def unreadable(kind: str, cause: object) -> ProblemError:
    return ProblemError(
        "unreadable_file",
        f"The file cannot be read as {kind} ({str(cause)[:200]}). Save it again as CSV, TSV, "
        "Parquet, xlsx, JSON or JSON Lines.",
    )
