"""What the service refuses to go beyond. Each is a `MODELPICK_*` setting."""

from pydantic import BaseModel, PositiveFloat, PositiveInt

from schemas.errors import ProblemError


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 4 * 2**30
    max_json_bytes: PositiveInt = 64 * 2**20
    max_json_depth: PositiveInt = 32
    max_spec_bytes: PositiveInt = 2**20
    max_columns: PositiveInt = 10_000
    max_classes: PositiveInt = 1_000
    max_candidates: PositiveInt = 5_000
    max_terms: PositiveInt = 10_000
    max_network_parameters: PositiveInt = 20_000_000
    max_memory_bytes: PositiveInt = 8 * 2**30
    max_unfinished_jobs: PositiveInt = 1_000
    max_time_limit: PositiveFloat = 3_600.0

    def refusal(
        self,
        limit: str,
        fact: str,
        remedy: str,
        *,
        status: int = 422,
        pointer: str | None = None,
        retry_after: int | None = None,
    ) -> ProblemError:
        """The error for passing a limit. Its code is the limit's name, as in `max_terms`."""
        return ProblemError(
            limit,
            f"{fact}, and the limit is {getattr(self, limit):,.16g}. {remedy}, "
            f"or raise MODELPICK_{limit.upper()}.",
            status=status,
            pointer=pointer,
            retry_after=retry_after,
        )
