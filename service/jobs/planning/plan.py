"""From a spec and a table's profile to a plan, or to the reason why there can be none."""

from engine.search.limits import SizeLimits
from schemas.datasets import Dataset
from schemas.limits import Limits
from schemas.spec import Spec
from schemas.work import Plan
from service.jobs.planning.candidates import has_auto, resolve_candidates
from service.jobs.planning.columns import (
    check_candidate_features,
    column_named,
    marker_findings,
    resolve_features,
)
from service.jobs.planning.decision import resolve_decision
from service.jobs.planning.names import with_table_names
from service.jobs.planning.sheets import check_target_sheet, sheet_findings
from service.jobs.planning.split import resolve_split
from service.jobs.planning.target import as_target, resolve_metric, resolve_task

AUTO_SECONDS = 30.0


def make_plan(spec: Spec, dataset: Dataset, limits: Limits) -> Plan:
    """Planning a plan's own spec gives the same plan, but for its features being listed."""
    columns = {column.name: column for column in dataset.columns}
    spec = with_table_names(spec, columns)
    check_target_sheet(spec.target, dataset)
    target = as_target(column_named(spec.target, columns, "/target"), dataset.read)
    rows = dataset.rows - target.missing
    task = resolve_task(spec.task, target, rows, limits)
    seconds = _time_limit(spec, limits)
    split = resolve_split(spec, task, columns, rows, seconds)
    features, findings = resolve_features(spec, columns)
    check_candidate_features(spec, columns)
    metric = resolve_metric(spec, task, target)
    resolved = spec.model_copy(
        update={
            "dataset": dataset.id,
            "task": task,
            "features": features,
            "split": split,
            "metric": metric,
            "decision": resolve_decision(spec, task, metric, target),
            "time_limit": seconds,
        }
    )
    sizes = SizeLimits(resolved, dataset.columns, dataset.rows, limits)
    return Plan(
        spec=resolved,
        columns=dataset.columns,
        candidates=resolve_candidates(resolved, sizes),
        findings=[*findings, *marker_findings(features, dataset), *sheet_findings(dataset)],
        read=dataset.read,
        drops_leaks=not spec.features,
        # The limits alone, and none of the other settings.
        limits=Limits(**limits.model_dump(include=set(Limits.model_fields))),
    )


def _time_limit(spec: Spec, limits: Limits) -> float:
    if spec.time_limit is None:
        return min(AUTO_SECONDS, limits.max_time_limit) if has_auto(spec) else limits.max_time_limit
    if spec.time_limit > limits.max_time_limit:
        fact = f"The spec asks for {spec.time_limit:,g} seconds"
        raise limits.refusal("max_time_limit", fact, "Ask for fewer", pointer="/time_limit")
    return spec.time_limit
