"""The families, each imported on first use so that a job waits only for the libraries it needs."""

from importlib import import_module
from typing import Any, cast

from engine.families.base import Family


def family(name: str) -> Family[Any]:
    return cast("Family[Any]", import_module(f"{__name__}.{name}.fitting"))
