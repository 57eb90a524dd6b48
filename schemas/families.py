"""The families that fit models. Each is a module in `engine.families`."""

from typing import Literal, get_args

FamilyName = Literal["polynomial", "boosting", "forest", "network"]
FAMILIES: tuple[FamilyName, ...] = get_args(FamilyName)
