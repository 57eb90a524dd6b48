"""The spec that `modelpick run` submits. The service checks it."""

import json
from pathlib import Path
from typing import Any

from service.cli.run.text import stop


def read_spec(path: Path | None, exclude: list[str], **options: object) -> dict[str, Any]:
    """The file's spec, if there is one, with the options that were given laid over it."""
    try:
        spec = json.loads(path.read_bytes()) if path else {}
    except (ValueError, RecursionError) as error:
        stop(f"{path} is not valid JSON: {error}")
    if not isinstance(spec, dict):
        stop(f'{path} must hold one JSON object, such as {{"target": "price"}}.')
    # A spec copied from a result names the dataset of that job. Here FILE is the table.
    spec.pop("dataset", None)
    spec |= {name: value for name, value in options.items() if value is not None}
    if "target" not in spec:
        stop("Name the column to predict with --target, or with `target` in the spec.", status=2)
    if exclude and isinstance(spec.setdefault("exclude", []), list):
        spec["exclude"] += exclude
    return spec


def families_of(spec: dict[str, Any]) -> list[str]:
    """Those that a worker needs for this spec, blend members included."""
    # Here, since `modelpick --help` imports this module.
    from schemas.candidates import family_names

    named = json.dumps(spec.get("candidates", [{"family": "auto"}]))
    searches = '"family": "auto"' in named
    return [family for family in family_names() if searches or f'"family": "{family}"' in named]
