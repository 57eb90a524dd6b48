"""Finding the rows that are unlike a model's training rows."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.special import bdtrc

from engine.arrays import Array, Flags
from engine.wording import counted, figure, listed, quoted
from schemas.datasets import Column
from schemas.labels import spelling_key
from schemas.predictions import FIRST_ROWS, RowWarning, WarningCode
from schemas.transforms import ModelInput, Seen
from service.datasets.typed import Typed

# What training rows also do now and then is reported when chance would give so much this seldom.
CHANCE = 0.002
# Proxies refuse an answer whose headers pass 4 KB.
_HEADER_BYTES = 3_000

# How many rows, and the first of them.
Found = tuple[int, list[int]]


class Watch:
    """Compares one column of new rows with the training rows."""

    def __init__(self, column: ModelInput, profile: Column) -> None:
        self.name, self._column = column.name, column
        self._seen = column.seen or _seen_in_profile(column, profile)

    def warnings(self, cells: Typed, spellings: Array | None) -> Iterator[RowWarning]:
        """`spellings` has what the graph is given for each of a category's codes."""
        if not self._seen.blanks:
            count, rows = _find(cells, np.isnan if spellings is None else lambda codes: codes < 0)
            if count:
                fact = "is blank, which it never was in training. A typical value stood in"
                yield self._warning("unexpected_missing", (count, rows), fact)
        if spellings is None:
            yield from self._out_of_range(cells)
        elif self._column.type == "category":
            yield from self._unseen(cells, spellings)

    @cached_property
    def _known(self) -> set[str]:
        return set(map(spelling_key, ["", *self._column.categories, *self._seen.rare]))

    def _unseen(self, cells: Typed, spellings: Array) -> Iterator[RowWarning]:
        is_new = np.array([spelling_key(value) not in self._known for value in spellings])
        if not is_new.any():
            return
        found, novel = _find(cells, is_new.take), self._seen.novel_rows
        if not novel or self._are_many(found[0], cells, novel):
            fact = f"has a value that no training row had: {listed(spellings[is_new].tolist(), 3)}"
            if known := [value for value in self._column.categories if value]:
                fact += f". The model knows {listed(known, 3)}"
            yield self._warning("unseen_category", found, fact)

    def _out_of_range(self, cells: Typed) -> Iterator[RowWarning]:
        seen = self._seen
        if not (seen.range and seen.near and seen.far):
            return
        low, high = max(seen.near[0], seen.far[0]), min(seen.near[1], seen.far[1])
        found = _find(cells, _outside(low, high))
        if found[0] and not self._are_many(found[0], cells, 1):
            # A batch that outnumbers the training rows reaches further into the tails.
            stretch = max(1, _rows(cells) / seen.rows) ** 0.5
            ends = zip(seen.range, seen.far, strict=True)
            found = _find(cells, _outside(*(end + stretch * (far - end) for end, far in ends)))
        if found[0]:
            show = _date if self._column.type == "datetime" else figure
            fact = (
                f"is far outside its training range, {show(seen.range[0])} to "
                f"{show(seen.range[1])}. Check its unit, and leave a missing value blank"
            )
            yield self._warning("out_of_range", found, fact)

    def _are_many(self, count: int, cells: Typed, in_training: int) -> bool:
        """Whether more of the new rows are odd than a share like the training rows' would give."""
        rows = _rows(cells)
        # Were both alike, each odd row would be among the new ones with this probability.
        share = rows / (rows + self._seen.rows)
        return bool(bdtrc(count - 1, count + in_training, share) < CHANCE)

    def _warning(self, code: WarningCode, found: Found, fact: str) -> RowWarning:
        count, rows = found
        message = f"In {counted(count, 'row')}, {quoted(self.name)} {fact}."
        return RowWarning(code=code, column=self.name, count=count, rows=rows, message=message)


def _seen_in_profile(column: ModelInput, profile: Column) -> Seen:
    """For a card of 0.1.0, which lists only the values that were not pooled."""
    unlisted = profile.distinct - len(list(filter(None, column.categories)))
    is_unknown = unlisted > 0 and profile.counts is None
    rare = [value for value in profile.counts or () if value not in column.categories]
    # Without training rows, no number of unseen values is too many.
    return Seen(rows=0, blanks=profile.missing > 0, rare=rare, novel_rows=int(is_unknown))


def _rows(cells: Typed) -> int:
    return sum(len(piece()) for piece in cells.pieces)


def _outside(low: float, high: float) -> Callable[[Array], Flags]:
    return lambda values: (values < low) | (values > high)


def _find(cells: Typed, test: Callable[[Array], Flags]) -> Found:
    count = start = 0
    first: list[int] = []
    for piece in cells.pieces:
        flags = test(piece().to_numpy())
        if found := np.count_nonzero(flags):
            count += int(found)
            first += (start + np.flatnonzero(flags)[: FIRST_ROWS - len(first)]).tolist()
        start += len(flags)
    return count, first


def _date(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s").astype("datetime64[D]"))


def as_headers(warnings: Sequence[RowWarning]) -> dict[str, str]:
    """For a CSV answer: their number, and as many as fit, in JSON that is all printable ASCII."""
    headers = {"Modelpick-Warning-Count": str(len(warnings))}
    texts = [json.dumps(each.model_dump(exclude={"message"})) for each in warnings]
    sizes = accumulate(len(text) + 1 for text in texts)
    fitting = [text for text, size in zip(texts, sizes, strict=True) if size <= _HEADER_BYTES]
    return headers | {"Modelpick-Warnings": f"[{','.join(fitting)}]"}
