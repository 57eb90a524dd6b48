"""Where the table starts in a grid of cells, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from schemas.errors import ProblemError
from service.datasets.dates import is_date
from service.datasets.formats.source import Reading, filled_names, no_rows, positional_name
from service.datasets.numbers import is_missing, is_number

Row = Sequence[str]

_BODY_ROWS = 20
_JUDGED_COLUMNS = 100
_BARE_NUMBER = re.compile(r"-?\d+([.,]\d+)?", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """`start` is the position of the table's first row, which is the header if there is one.

    A row must have `required` cells. Past `names` it may only have blank ones.
    """

    start: int
    header: bool
    names: Sequence[str]
    unnamed: frozenset[str]
    required: int
    header_rows: int = 1

    @property
    def body(self) -> int:
        """The position of the first row below the header."""
        return self.start + self.header_rows if self.header else self.start

    def keeps_blank_rows(self, grid: Sequence[Row], reading: Reading) -> bool:
        """Whether a blank row above a filled one needs a prediction.

        In a lone column a missing value leaves nothing else, unless the file is double-spaced.
        """
        between = grid[self.start + 1 :: 2]
        spaced = len(between) > 2 and not any(map(any, between))
        return reading.training is not None and len(self.names) == 1 and not spaced


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def find_layout(grid: Sequence[Row], reading: Reading) -> Layout:
    """From the first rows of a file, blank ones included, with their cells trimmed."""
    positions = [position for position, row in enumerate(grid) if any(row)]
    if not positions:
        if reading.training and (blank := _blank_row_above(grid, len(grid))) < len(grid):
            return _headerless(blank, grid[blank], [], reading)
        raise no_rows()
    rows = [grid[position] for position in positions]
    start = _named_row(rows, reading)
    if start is None:
        start = _first_row(rows, positions, reading)
        header = reading.options.header
        if header is None:
            header = _has_header(rows[start], rows[start + 1 :][:_BODY_ROWS], reading)
    else:
        header = True
    first, body, position = rows[start], rows[start + 1 :], positions[start]
    if reading.options.header is not False and (two := _two_rows(grid, position, reading)):
        return two
    if header:
        return _headed(position, first, reading)
    if reading.training and start == 0:
        position = _blank_row_above(grid, position)
    return _headerless(position, first, body, reading)


def _blank_row_above(grid: Sequence[Row], position: int) -> int:
    """The first row of only separators, or else `position`."""
    return next((above for above in range(position) if len(grid[above]) > 1), position)


def _headed(position: int, cells: Row, reading: Reading) -> Layout:
    names, unnamed = filled_names(cells)
    return Layout(position, True, reading.spelt(names), unnamed, _used(cells))


def _two_rows(grid: Sequence[Row], found: int, reading: Reading) -> Layout | None:
    """A header of groups above names, of which the row at `found` is either."""
    for top in range(max(0, found - 1), min(found + 1, len(grid) - 1)):
        upper, lower = grid[top : top + 2]
        if not _are_groups(upper, lower):
            continue
        body = [row for row in grid[top + 2 :][:_BODY_ROWS] if any(row)]
        pairs = _over_values(lower, body)
        are_words = pairs and not any(is_value(cell) for cell, _ in pairs)
        if not (are_words or (pairs and _are_headings(pairs))):
            continue
        layout = replace(_headed(top, _joined(upper, lower), reading), header_rows=2)
        # A model may know the columns by the lower row alone.
        if not reading.training or _named(layout.names, reading) >= _named(lower, reading):
            return layout
    return None


def _are_groups(upper: Row, lower: Row) -> bool:
    """A group is repeated over its columns, or else leaves blanks over all but the first."""
    if len(upper) != len(lower) or _filled(upper) < 2:
        return False
    if _repeats(upper):
        return True
    # Blanks alone may as well follow a title, so the lower row must need the upper one.
    spans = any(name and not group for group, name in zip(upper[1:], lower[1:], strict=True))
    has_gap = any(group and not name for group, name in zip(upper, lower, strict=True))
    has_twins = len(set(filter(None, lower))) < _filled(lower)
    is_too_full_for_title = _filled(upper) > len(upper) / 2 and not any(map(is_value, lower))
    is_header = (has_gap or is_too_full_for_title) and not any(map(is_value, upper))
    return spans and (has_twins or is_header)


def _repeats(row: Row) -> bool:
    return any(cell and cell == following for cell, following in pairwise(row))


def _joined(upper: Row, lower: Row) -> list[str]:
    names, group, is_repeated = [], "", _repeats(upper)
    for above, below in zip(upper, lower, strict=True):
        if above or is_repeated or not below:
            group = above
        names.append(below if group == below else f"{group} {below}".strip())
        if not below:
            group = ""
    return names


def _named(row: Row, reading: Reading) -> int:
    """How many of a model's columns the row names."""
    return len(reading.options.types.keys() & reading.spelt(row))


def _used(row: Row) -> int:
    """The width without trailing blanks."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _named_row(rows: Sequence[Row], reading: Reading) -> int | None:
    """The row that names most of a model's columns."""
    if reading.training is None or reading.options.header is False:
        return None
    wanted, found = len(reading.options.types), []
    for row in rows:
        found.append(_named(row, reading))
        if found[-1] == wanted:
            break
    return found.index(max(found)) if max(found) > wanted / 2 else None


def _first_row(rows: Sequence[Row], positions: Sequence[int], reading: Reading) -> int:
    """Past titles and comments. In doubt a row is kept, and then refused if it does not fit."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = widths.most_common(1)[0][0] if widths else 1
    used = max((_used(row) for row in rows if len(row) == width), default=1)
    start = 0
    for index, row in enumerate(rows[:-1]):
        following, body = rows[index + 1], rows[index + 2 :][:_BODY_ROWS]
        comment = row[0].startswith("#")
        fits = len(row) == width or _used(row) == used
        apart = positions[index + 1] > positions[index] + 1
        alone = _filled(row) == 1 and used > 1 and not is_value("".join(row))
        if alone and fits and not apart:
            # One word above data is a row with missing values, or a header with blank names.
            word = " " not in "".join(row) or any(_recurs(row, body))
            alone = not word or _has_header(following, body, reading)
        if alone or (comment and not fits):
            start = index + 1
            continue
        half_empty = _filled(row) <= used / 2
        may_be_title = comment or apart or half_empty or not fits
        is_table_row = _is_data(row) and not comment and (fits or not half_empty)
        if is_table_row or not may_be_title:
            break
        if len(following) == width and _surely_names(following, body):
            return index + 1
        if _filled(row) < used / 2 and not fits:
            start = index + 1
    return start


def _most(flags: Iterable[bool]) -> bool:
    counts = Counter(flags)
    return counts[True] > counts[False]


def _is_data(row: Row) -> bool:
    judged = row[:_JUDGED_COLUMNS]
    return sum(map(is_value, judged)) > _filled(judged) / 2


def _over_values(first: Row, body: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Each cell that stands above a column of numbers or dates, with that column."""
    pairs = []
    for position, cell in enumerate(first[:_JUDGED_COLUMNS]):
        below = [row[position] for row in body if position < len(row)]
        below = [value for value in below if not is_missing(value)]
        if not is_missing(cell) and _most(map(is_value, below[:5])):
            pairs.append((cell, below))
    return pairs


def _recurs(row: Row, body: Sequence[Row]) -> list[bool]:
    """For each filled cell, whether its column holds the same further down."""
    return [
        any(cell in below[position : position + 1] for below in body)
        for position, cell in enumerate(row[:_JUDGED_COLUMNS])
        if cell
    ]


def _surely_names(row: Row, body: Sequence[Row]) -> bool:
    if any(_recurs(row, body)):
        return False
    if pairs := _over_values(row, body):
        return not any(is_value(cell) for cell, _ in pairs)
    return len(body) > 2 and all(any(_recurs(body[at], body[at + 1 :])) for at in (0, 1))


def _has_header(first: Row, body: Sequence[Row], reading: Reading) -> bool:
    # pandas numbers the columns of a bare array, and leaves its index without a name.
    if len(first) > 2 and list(first[:3]) == ["", "0", "1"] and _has_index(body):
        return True
    if pairs := _over_values(first, body):
        values = [(cell, below) for cell, below in pairs if is_value(cell)]
        return 2 * len(values) <= len(pairs) or _are_headings(values)
    if reading.training and reading.training.read.header is False:
        return False
    if not body:
        return not any(map(is_value, first))
    # Only an index column has numbers and no name.
    if any(
        is_missing(cell) and is_value(below)
        for cell, below in zip(first[1:], body[0][1:], strict=False)
    ):
        return False
    # Among strings, a name is a value that does not come again.
    return not _most(_recurs(first, body))


def _has_index(body: Sequence[Row]) -> bool:
    return all(row[0] == str(number) for number, row in enumerate(body))


def _are_headings(pairs: Sequence[tuple[str, list[str]]]) -> bool:
    """Whether numbers or dates name their columns: years, 0 1 2, wavelengths."""
    if all(is_date(cell) and not is_date(below[0]) for cell, below in pairs):
        return True
    if not all(_BARE_NUMBER.fullmatch(cell) for cell, _ in pairs):
        return False
    numbers = [float(cell.replace(",", ".")) for cell, _ in pairs]
    steps = {after - before for before, after in pairwise(numbers)}
    unlike = _most(_stands_out(cell, below) for cell, below in pairs)
    whole = all(cell.isdigit() for cell, _ in pairs)
    if whole and all(1900 <= number <= 2100 for number in numbers):
        return unlike or (len(numbers) >= 3 and steps in ({1}, {-1}))
    if whole and numbers[0] in (0, 1) and steps == {1}:
        # pandas counts its columns from 0. So might a row of data, but then the next counts on.
        runs_on = pairs[0][1][0] == str(len(numbers)) or all(
            below[0] == str(int(cell) + 1) for cell, below in pairs
        )
        return unlike or len(numbers) >= (4 if numbers[0] == 0 and not runs_on else 6)
    return len(numbers) >= 5 and (min(steps) > 0 or max(steps) < 0) and unlike


def _stands_out(cell: str, below: Sequence[str]) -> bool:
    if (
        cell.isdigit()
        and len(below) >= 10
        and not any(text.lstrip("-").isdigit() for text in below)
    ):
        return True
    numbers = [float(text.replace(",", ".")) for text in below if _BARE_NUMBER.fullmatch(text)]
    if len(numbers) < 2:
        return False
    low, high = min(numbers), max(numbers)
    margin = 3 * (high - low)
    return not low - margin <= float(cell.replace(",", ".")) <= high + margin


def _headerless(start: int, first: Row, body: Sequence[Row], reading: Reading) -> Layout:
    used = max(_used(row) for row in (first, *body) if len(row) == len(first))
    names = [positional_name(position) for position in range(len(first))]
    layout = Layout(start, False, names, frozenset(names[used:]), used)
    training = reading.training
    if training is None or (training.read.header is not False and reading.options.header is None):
        return layout
    features = [name for name in training.names if name != training.target]
    # A blank last cell is a trailing separator or a missing value, so the filled width goes first.
    for width in (used, len(first)):
        for known in (training.names, features):
            if len(known) == width:
                return replace(layout, names=known, unnamed=frozenset())
    if len(first) > len(features) and training.names[-1] == training.target:
        return replace(layout, names=[*features, *names[len(features) :]])
    raise ProblemError(
        "missing_columns",
        f"The file has no header and {len(first)} columns. Send the training file's "
        f"{len(training.names)} columns in order, with or without the target, or add a header.",
    )
