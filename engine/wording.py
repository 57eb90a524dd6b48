"""Jobs to suggest, and figures to quote, in findings and advice."""

from typing import Any

from schemas.spec import Spec


def next_job(spec: Spec, **changes: Any) -> dict[str, Any]:
    """The job's spec with these keys changed, as `POST /v1/jobs` takes it."""
    return spec.model_dump(mode="json", exclude={"webhook"}) | changes


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def listed(names: list[str], most: int = 5) -> str:
    """Quoted, as in: 'a', 'b' and 'c'."""
    shown = [repr(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
