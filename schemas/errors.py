"""The one error type, and the RFC 9457 problem object that it becomes."""

from collections.abc import Sequence
from http import HTTPStatus

from pydantic import Field

from schemas.base import Schema


class Fault(Schema):
    """One thing that is wrong with a spec."""

    pointer: str = Field(description="A JSON Pointer into the spec.", examples=["/split/cv"])
    detail: str


class Problem(Schema):
    """Why a request was refused or a job failed."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs may branch on it.")
    detail: str = Field(description="The cause and the remedy.")
    errors: list[Fault] = []


class ProblemError(Exception):
    """A failure that the user can act on. `pointer` names the spec key at fault."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        status: int = 422,
        pointer: str | None = None,
        errors: Sequence[Fault] = (),
        retry_after: int | None = None,
    ) -> None:
        super().__init__(detail)
        faults = list(errors) if pointer is None else [Fault(pointer=pointer, detail=detail)]
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, errors=faults
        )
        self.retry_after = retry_after
