"""Turning pydantic's complaints into faults that point into the JSON that the client sent."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from engine.wording import LONGEST_QUOTE, listed, quoted
from schemas.errors import Fault, ProblemError
from schemas.unions import OneOf

Model = TypeVar("Model", bound=BaseModel)
Path = Sequence[str | int]

MOST_FAULTS = 20


def suggestion(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence, with its leading space, that names the nearest of `known` if any is near."""
    folded = {each.casefold(): each for each in known}
    nearest = get_close_matches(name[:LONGEST_QUOTE].casefold(), folded, 1, likeness)
    return f" Did you mean {quoted(folded[nearest[0]])}?" if nearest else ""


def pointer(path: Path) -> str:
    """RFC 6901."""
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def validated(model: type[Model], value: Any, code: str = "invalid_request") -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        complaints = error.errors(include_url=False)[: 10 * MOST_FAULTS]
    details: dict[str, list[str]] = {}
    for complaint in complaints:
        path = _path(complaint, value)
        details.setdefault(pointer(path), []).append(_detail(complaint, model))
    # A value that fits no member of a union gets a complaint from each.
    faults = [
        Fault(pointer=where, detail=" Or: ".join(dict.fromkeys(texts)))
        for where, texts in details.items()
    ][:MOST_FAULTS]
    summary = " ".join(f"{fault.pointer or 'The body'}: {fault.detail}" for fault in faults[:3])
    raise ProblemError(code, summary, errors=faults)


def _path(complaint: ErrorDetails, value: Any) -> Path:
    """The steps that lead through the client's value. The others name members of unions."""
    path: list[str | int] = []
    for step in complaint["loc"]:
        in_object = isinstance(value, dict) and step in value
        if in_object or (isinstance(value, list) and isinstance(step, int)):
            path.append(step)
            value = value[step]
    if complaint["type"] == "missing":
        path.append(complaint["loc"][-1])
    if complaint["type"].startswith("union_tag") and isinstance(value, dict):
        path.append(complaint["ctx"]["discriminator"].strip("'"))
    return path


def _detail(complaint: ErrorDetails, model: type[BaseModel]) -> str:
    context, given, location = complaint.get("ctx", {}), complaint["input"], complaint["loc"]
    match complaint["type"]:
        case "missing" | "union_tag_not_found":
            return "This key is required."
        case "extra_forbidden":
            return _unknown_key(str(location[-1]), _model_at(model, location[:-1]))
        case "too_short":
            return "This list may not be empty."
        case "int_type" | "float_type" | "bool_type" if isinstance(given, list):
            return "Input should be one value. Only a top-level candidate's parameters take lists."
        case "less_than" | "less_than_equal":
            # Most often a count or a percentage was sent for a share.
            return f"{complaint['msg']}. {_meaning(model, location)}".strip()
        case "union_tag_invalid":
            return _choice(context["tag"], f"one of {context['expected_tags']}")
        case "literal_error":
            return _choice(str(given), context["expected"])
        case "model_type" | "model_attributes_type" | "dict_type":
            return "Input should be an object."
    return f"{complaint['msg'].removeprefix('Value error, ').rstrip('.')}."


def _unknown_key(key: str, model: type[BaseModel]) -> str:
    keys = _keys(model)
    homes = (
        f" It belongs inside `{name}`."
        for name, field in keys.items()
        if any(key in _keys(inner) for inner in _models_in(field.annotation))
    )
    hint = next(homes, "") or suggestion(key, keys, likeness=0.7)
    return f"{quoted(key)} is not a known key.{hint or f' The keys here are {listed(keys, 20)}.'}"


def _meaning(model: type[BaseModel], location: Path) -> str:
    """The description of the innermost key at this location."""
    fields = (_keys(_model_at(model, location[:at])).get(str(s)) for at, s in enumerate(location))
    return [field.description or "" for field in fields if field][-1]


def _choice(given: str, expected: str) -> str:
    choices = expected.split("'")[1::2]
    return f"Input should be {expected}.{suggestion(given, choices)}"


def _keys(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _model_at(model: type[BaseModel], location: Path) -> type[BaseModel]:
    """The model that pydantic was filling at this location."""
    models = [model]
    for step in location:
        if len(models) > 1:
            models = [each for each in models if _is_tagged(each, step)] or models
        elif step in _keys(models[0]):
            models = list(_models_in(_keys(models[0])[str(step)].annotation)) or models
    return models[0]


def _is_tagged(model: type[BaseModel], tag: str | int) -> bool:
    return any(get_args(field.annotation) == (tag,) for field in _keys(model).values())


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    if isinstance(annotation, OneOf):
        yield from annotation.members()
    for argument in get_args(annotation):
        yield from _models_in(argument)
