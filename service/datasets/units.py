"""Numbers with a unit after them, such as 127 hp."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags, Ints
from service.datasets import numbers
from service.datasets.strings import extracted

_LETTERS = "A-Za-zµμΩ°ºА-яłč元円원"
_SYMBOL = "[\"'\u2032\u2033‰℃℉]"
_QUANTITY = (
    f"^(?P<number>[^{_LETTERS}]*[0-9])[ \u00a0\u2009\u202f]?"
    rf"(?P<unit>(?:(?:sq|cu|fl|square|cubic|deg|mm)\.? ?)?/?[{_LETTERS}]{{1,15}}[23²³]?"
    rf"(?:[/·][0-9]* ?[{_LETTERS}]{{1,5}}[23²³]?)?\.?|{_SYMBOL})$"
)
_MATCHER = re.compile(_QUANTITY).match
# The ends of ordinals, times and days of the year.
_NO_UNIT = re.compile(
    "nd|rd|th|am|pm|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|(sep|sept|septem|oct|octo|nov|novem|dec|decem)(ber)?",
    re.IGNORECASE,
)
# In lower case these are other units.
_MEGA = {"MW", "MWh", "MV", "MJ", "MPa", "Mb", "MΩ"}
# More endings than this are the letters of postcodes or the names of streets.
_MOST_UNITS = 6


def is_quantity(cell: str) -> bool:
    found = _MATCHER(cell)
    return numbers.is_number(found["number"] if found else cell)


def unit_key(unit: str) -> str:
    """Equal for KM and km, for day and days, and for m² and m2."""
    text = re.sub("[. ]", "", unicodedata.normalize("NFKC", unit))
    if text in _MEGA:
        return text
    return re.sub(r"(?<=ch)es$|(?<=[a-z]{2})s$", "", text.casefold())


def split(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each value's number and its unit, which is "" for none and for a currency."""
    parts = extracted(values, _QUANTITY)
    whole = pc.or_(pc.equal(parts["unit"], ""), numbers.are_numbers(values))
    return pc.if_else(whole, values, parts["number"]), pc.if_else(whole, "", parts["unit"])


def by_unit(endings: pa.Array) -> dict[str, Flags]:
    """The values in each unit, under its first spelling."""
    coded = endings.dictionary_encode()
    spellings: dict[str, str] = {}
    units: list[str] = coded.dictionary.to_pylist()
    names = np.array([spellings.setdefault(unit_key(unit), unit) for unit in units], object)
    positions = coded.indices.to_numpy()
    # Enough to name in a refusal, however many there are.
    named = list(filter(None, spellings.values()))[: _MOST_UNITS + 1]
    return {name: (names == name)[positions] for name in named}


def are_units(units: dict[str, Flags], rows: Ints) -> bool:
    """Whether these endings could be units of measure."""
    common = [unit for unit, held in units.items() if rows[held].sum() >= 0.05 * rows.sum()]
    return 0 < len(units) <= _MOST_UNITS and not any(map(_NO_UNIT.fullmatch, common))
