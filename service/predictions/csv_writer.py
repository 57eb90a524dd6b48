"""Every CSV that the service writes. No text in it can run as a spreadsheet formula."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Array
from service.datasets.strings import concatenated

_BLOCK_CELLS = 2**18
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FORMULA = r"^(\s*[-+=@\x{FF0D}\x{FF0B}\x{FF1D}\x{FF20}]|[\t\r\n])"
# Where the list separator is a semicolon, a spreadsheet starts a new cell there despite quotes.
_INNER_FORMULA = r'([;\t\r\n][\s"]*)([=@]|[-+][^;]*[(|!])'

# A NaN or a null is written as a blank cell.
Cells: TypeAlias = Array | pa.Array | list[str]


def write_csv(names: Sequence[str], blocks: Iterable[Sequence[Cells]]) -> Iterator[bytes]:
    """The header, then each block of rows, which is a list of equally long columns."""
    yield (",".join(_escaped(pa.array(names)).to_pylist()) + "\n").encode()
    step = max(1, _BLOCK_CELLS // len(names))
    for block in blocks:
        columns = [_as_arrow(cells) for cells in block]
        for start in range(0, len(columns[0]), step):
            texts = [column.slice(start, step).cast(pa.string()) for column in columns]
            rows = pc.binary_join_element_wise(*texts, ",", null_handling="replace")
            yield concatenated(pc.binary_join_element_wise(rows, "\n", ""))


def _as_arrow(cells: Cells) -> pa.Array:
    cells = cells if isinstance(cells, pa.Array) else pa.array(cells)
    if pa.types.is_dictionary(cells.type):
        return pa.DictionaryArray.from_arrays(cells.indices, _as_arrow(cells.dictionary))
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_finite(cells), cells, None)
    is_text = cells.type in (pa.string(), pa.large_string())
    return _escaped(cells.cast(pa.string())) if is_text else cells


def _escaped(cells: pa.Array) -> pa.Array:
    """A leading apostrophe makes a spreadsheet show a cell as text."""
    inert = pc.replace_substring_regex(cells, _INNER_FORMULA, r"\1'\2")
    inert = pc.replace_substring_regex(inert, _FORMULA, r"'\1", max_replacements=1)
    cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, inert)
    doubled = pc.replace_substring(cells, '"', '""')
    quoted = pc.binary_join_element_wise('"', doubled, '"', "")
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), quoted, cells)
