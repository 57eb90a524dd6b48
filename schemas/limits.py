"""What the service refuses to go beyond. Each is a `MODELPICK_*` setting."""

from pydantic import BaseModel, PositiveFloat, PositiveInt


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 4 * 2**30
    max_json_bytes: PositiveInt = 64 * 2**20
    max_json_depth: PositiveInt = 32
    max_columns: PositiveInt = 10_000
    max_classes: PositiveInt = 1_000
    max_candidates: PositiveInt = 5_000
    max_terms: PositiveInt = 10_000
    max_network_parameters: PositiveInt = 20_000_000
    max_memory_bytes: PositiveInt = 8 * 2**30
    max_unfinished_jobs: PositiveInt = 1_000
    max_time_limit: PositiveFloat = 3_600.0
