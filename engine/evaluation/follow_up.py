"""Jobs to suggest, in findings and advice."""

from typing import Any

from schemas.spec import Spec


def next_job(spec: Spec, **changes: Any) -> dict[str, Any]:
    """The job's spec with these keys changed, as `POST /v1/jobs` takes it."""
    return spec.model_dump(mode="json", exclude={"webhook"}) | changes
