"""Numbers and names as sentences, reports and the command line show them."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import islice

LONGEST_QUOTE = 100


def figure(value: float | None) -> str:
    """At least four significant digits, with an exponent only at the extremes."""
    if value is None:
        return "–"
    if 999.95 <= abs(value) < 1e11:
        return f"{value:,.0f}"
    return f"{value:#.4g}" if value else "0"


def large_count(count: int) -> str:
    """For one that may be too large for a float."""
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.1e}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(name: str) -> str:
    """A client's own word, cut short enough to put in a message."""
    return repr(name if len(name) <= LONGEST_QUOTE else f"{name[:LONGEST_QUOTE]}…")


def listed(names: Collection[str], most: int = 10) -> str:
    """Quoted: a pair with "and", and more with commas."""
    shown = [quoted(name) for name in islice(names, most)]
    if len(names) > most:
        return f"{', '.join(shown)} and {len(names) - most:,} more"
    return (" and " if len(shown) == 2 else ", ").join(shown)


def listing(names: Sequence[str], most: int = 3) -> str:
    """Unquoted, for a label."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def setting(parameter: str, value: object) -> str:
    """Such as `max leaves 31`."""
    name = parameter.replace("_", " ").strip()
    if isinstance(value, bool):
        return name if value else f"{name} off"
    if isinstance(value, list):
        return f"{name} {'-'.join(map(str, value)) or 'none'}"
    return f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
