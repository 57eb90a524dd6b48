"""What every format gives: named cells, in batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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

    @classmethod
    def of(cls, read: Read, columns: Sequence[Column], target: str) -> "Training":
        by_name = {column.name: column for column in columns}
        return cls(read, list(by_name), target, by_name)


@dataclass(frozen=True)
class Reading:
    """How to read a table. With `training`, only `options.types` and `keep` are read."""

    options: ReadOptions
    limits: Limits
    training: Training | None = None
    keep: Sequence[str] = ()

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
        if self.training is None or name in self.options.types:
            return True
        return any(name.casefold() == kept.casefold() for kept in self.keep)

    def as_trained(self, encoding: str) -> str:
        """A code page is the training file's, if that had one, so equal bytes are equal words."""
        trained = self.training.read.encoding if self.training else None
        if trained and not any(name.lower().startswith("utf") for name in (encoding, trained)):
            return trained
        return encoding

    def spelt(self, names: Sequence[str]) -> list[str]:
        """The names, with a wanted one in place of the only name that is it in another case."""
        if self.training is None:
            return list(names)
        absent = _by_key(set(self.keep) - set(names)) | _by_key(self.options.types.keys() - names)
        if not absent:
            return list(names)
        # A name that the training file had is that column, and no other.
        spare = _by_key(name for name in names if name not in self.training.columns)
        renamed = {spare[key]: absent[key] for key in spare.keys() & absent.keys()}
        return [renamed.get(name, name) for name in names]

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
    # Where they are known before any row is read.
    names: Sequence[str] = ()


def _by_key(names: Iterable[str]) -> dict[str, str]:
    """Those that differ from all others by more than case, or the quotes that 0.1.0 left on."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(name.strip(" '").casefold(), []).append(name)
    return {key: found[0] for key, found in alike.items() if len(found) == 1}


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


class NoRowsError(ProblemError):
    """A refusal at upload, and an empty answer at predict."""


def no_rows() -> NoRowsError:
    return NoRowsError("no_rows", "The table has no rows. Send at least one row of data.")


def unreadable(kind: str, cause: object) -> ProblemError:
    return ProblemError(
        "unreadable_file",
        f"The file cannot be read as {kind} ({str(cause)[:200]}). Save it again as CSV, TSV, "
        "Parquet, xlsx, JSON or JSON Lines.",
    )
