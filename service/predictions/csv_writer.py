"""Every CSV that the service writes. No text in it can run as a spreadsheet formula."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.datasets.arrays import Ints, from_numpy, from_strings, text_bytes, text_scalar

_BLOCK_CELLS = 2**18
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FORMULA = r"^(\s*[-+=@\x{FF0D}\x{FF0B}\x{FF1D}\x{FF20}]|[\t\r\n])"
# Where the list separator is a semicolon, a spreadsheet starts a new cell there despite quotes.
_INNER_FORMULA = r'([;\t\r\n][\s"]*)([=@]|[-+][^;]*[(|!])'


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`, or is blank where its code is negative."""

    codes: Ints
    values: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)


# A NaN or a null is written as a blank cell.
Cells: TypeAlias = NDArray[Any] | pa.Array | pa.ChunkedArray | Coded | list[str]


def write_csv(names: Sequence[str], blocks: Iterable[Sequence[Cells]]) -> Iterator[bytes]:
    """The header, then each block of rows, which is a list of equally long columns."""
    yield (",".join(_escaped(from_strings(names)).to_pylist()) + "\n").encode()
    step = max(1, _BLOCK_CELLS // len(names))
    for block in blocks:
        columns = [_as_arrow(cells) for cells in block]
        for start in range(0, len(columns[0]), step):
            texts = [column.slice(start, step).cast(pa.string()) for column in columns]
            rows = pc.binary_join_element_wise(*texts, text_scalar(","), null_handling="replace")
            lines = pc.binary_join_element_wise(rows, text_scalar(""), text_scalar("\n"))
            yield text_bytes(lines)[1].tobytes()


def _as_arrow(cells: Cells) -> pa.Array:
    if isinstance(cells, Coded):
        codes = from_numpy(cells.codes, cells.codes >= 0)
        return pa.DictionaryArray.from_arrays(codes, _escaped(from_strings(cells.values)))
    if isinstance(cells, np.ndarray):
        return from_numpy(cells, np.isfinite(cells))
    if isinstance(cells, list):
        return _escaped(from_strings(cells))
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        return pa.DictionaryArray.from_arrays(cells.indices, _as_arrow(cells.dictionary))
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_finite(cells), cells, pa.nulls(len(cells), cells.type))
    is_text = cells.type in (pa.string(), pa.large_string())
    return _escaped(cells.cast(pa.string())) if is_text else cells


def _escaped(cells: pa.Array) -> pa.Array:
    """A leading apostrophe makes a spreadsheet show a cell as text."""
    inert = pc.replace_substring_regex(cells, _INNER_FORMULA, r"\1'\2")
    inert = pc.replace_substring_regex(inert, _FORMULA, r"'\1", max_replacements=1)
    cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, inert)
    quote = text_scalar('"')
    doubled = pc.replace_substring(cells, '"', '""')
    quoted = pc.binary_join_element_wise(quote, doubled, quote, text_scalar(""))
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), quoted, cells)
