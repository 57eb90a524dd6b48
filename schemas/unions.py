"""A union whose members are looked up when its validator is first built.

A family that defines its spec in its own file is then accepted wherever the others are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import BaseModel, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema


@dataclass(frozen=True)
class OneOf:
    """For `Annotated`. The members are told apart by their `family`."""

    members: Callable[[], Sequence[type[BaseModel]]]

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = reduce(or_, self.members())
        return handler.generate_schema(Annotated[union, Field(discriminator="family")])
