"""Candidates as a spec writes them, where each parameter takes a value or a list of values."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from math import prod
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Discriminator, Field, Tag, create_model

from schemas.base import Schema
from schemas.candidates import BaseCandidate, Requested, requestable
from schemas.unions import OneOf

_LIST_VALUED = {"features", "hidden", "members"}


def _form(name: str, value: object) -> Literal["one", "many"]:
    if not isinstance(value, list):
        return "one"
    if name in _LIST_VALUED and not (value and isinstance(value[0], list)):
        return "one"
    return "many"


def _form_of(name: str) -> Callable[[object], str]:
    return lambda value: _form(name, value)


class Grid(Schema):
    single: ClassVar[Any]
    family: str

    def _axes(self) -> dict[str, list[Any]]:
        return {name: value if _form(name, value) == "many" else [value] for name, value in self}

    @property
    def size(self) -> int:
        return prod(len(values) for values in self._axes().values())

    def expand(self) -> Iterator[Requested]:
        """Cross the lists. The family's last parameter changes fastest."""
        axes = self._axes()
        for values in product(*axes.values()):
            yield self.single.model_construct(**dict(zip(axes, values, strict=True)))


# A model's validator knows the classes of its fields, so each grid is made once.
@cache
def _grid_of(single: type[BaseCandidate]) -> type[Grid]:
    fields: dict[str, Any] = {}
    for name, field in single.model_fields.items():
        one: Any = field.rebuild_annotation()
        if name != "family":
            # Failing fast keeps a long list of bad values from costing a complaint for each.
            many = Annotated[list[one], Field(min_length=1, fail_fast=True), Tag("many")]
            form = Discriminator(_form_of(name))
            one = Annotated[Annotated[one, Tag("one")] | many, form]
        options = partial(Field, description=field.description, exclude_if=field.exclude_if)
        default = ... if name == "family" else field.default
        fields[name] = (one, options(default, alias=field.alias))
    grid = create_model(f"{single.__name__}Grid", __base__=Grid, __doc__=single.__doc__, **fields)
    grid.single = single
    return grid


AnyGrid = Annotated[Grid, OneOf(lambda: [_grid_of(each) for each in requestable()])]
