"""The families. Each is a module or a package in here, whose `FAMILY` is a `base.Family`."""

from importlib import import_module
from typing import Any

from engine.families.base import Family
from schemas.candidates import Single

# `auto` probes them in this order.
_NAMES = ("boosting", "network", "forest", "polynomial")

FAMILIES: dict[str, Family[Any]] = {
    name: import_module(f"{__name__}.{name}").FAMILY for name in _NAMES
}


def family_of(spec: Single) -> Family[Any]:
    return FAMILIES[spec.family]
