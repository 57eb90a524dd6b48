"""The base of every schema."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Frozen, refuses unknown keys, and can never hold NaN or Infinity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        # A process builds only the validators that it uses, which shortens start-up.
        defer_build=True,
    )
