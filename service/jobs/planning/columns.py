"""Checking the columns that a spec names, and choosing the features when it names none."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from engine.wording import listed, quoted
from schemas.candidates import BaseCandidate
from schemas.datasets import Column, Dataset, missing_texts
from schemas.errors import ProblemError
from schemas.results import Finding
from schemas.spec import Spec
from service.faults import suggestion

Columns = Mapping[str, Column]


def column_named(name: str, columns: Columns, pointer: str) -> Column:
    if name not in columns:
        hint = suggestion(name, columns) or f" Its columns are {listed(columns)}."
        detail = f"The table has no column {quoted(name)}.{hint}"
        raise ProblemError("unknown_column", detail, pointer=pointer)
    return columns[name]


def resolve_features(spec: Spec, columns: Columns) -> tuple[list[str], list[Finding]]:
    """The job's features, and a finding for each column that was left out unasked."""
    for index, name in enumerate(spec.exclude):
        column_named(name, columns, f"/exclude/{index}")
    excluded = set(spec.exclude)
    taken = {spec.target, spec.split.column, *excluded}
    offered = [column for column in columns.values() if column.name not in taken]
    dropped = _dropped(offered)
    features = default = [column.name for column in offered if column.name not in dropped]
    if spec.features:
        _check_features(spec.features, spec, columns, "/features")
        features = [name for name in spec.features if name not in excluded]
    # A resolved spec lists the default features, and must give the same findings again.
    findings = list(dropped.values()) if features == default else []
    _check_some_vary(features, columns, "/features", findings)
    return features, findings


def marker_findings(features: Sequence[str], dataset: Dataset) -> list[Finding]:
    """One for each set of markers that was worked out, and not stated."""
    marked: dict[str, list[str]] = {}
    for column in dataset.columns:
        stated = dataset.read.missing_in(column.name) is not None
        if column.markers and not stated and column.name in features:
            marked.setdefault(", ".join(missing_texts(column.markers)), []).append(column.name)
    return [
        Finding(
            code="missing_marker",
            message=f"In {listed(names)}, {markers} lies far from the other values, so it was read "
            "as missing. If it is a real value, upload the table with `missing` set to [].",
            columns=names,
        )
        for markers, names in marked.items()
    ]


def check_candidate_features(spec: Spec, columns: Columns) -> None:
    excluded = set(spec.exclude)
    for pointer, names in _candidate_features(spec):
        _check_features(names, spec, columns, pointer)
        _check_some_vary(names, columns, pointer)
        if both := [name for name in names if name in excluded]:
            detail = f"A candidate lists {listed(both)}, and so does `exclude`. Take it out of one."
            raise ProblemError("invalid_features", detail, pointer=pointer)


def _candidate_features(spec: Spec) -> Iterator[tuple[str, list[str]]]:
    """Each list of columns among the candidates, with its pointer."""
    for index, grid in enumerate(spec.candidates):
        fields = dict(grid)
        yield from _lists(fields["features"], f"/candidates/{index}/features")
        members: list[BaseCandidate]
        for pointer, members in _lists(fields.get("members"), f"/candidates/{index}/members"):
            for position, member in enumerate(members):
                yield from _lists(member.features, f"{pointer}/{position}/features")


def _lists(value: list[Any] | None, pointer: str) -> Iterator[tuple[str, list[Any]]]:
    """A parameter that is a list, or a list of such lists."""
    if value and isinstance(value[0], list):
        for index, inner in enumerate(value):
            yield from _lists(inner, f"{pointer}/{index}")
    elif value:
        yield pointer, value


def _check_features(names: Sequence[str], spec: Spec, columns: Columns, pointer: str) -> None:
    unusable = {spec.target: "is the target"}
    # Time carries a trend and cycles. A group or a part has no value that later rows share.
    if spec.split.column and spec.split.method != "time":
        unusable[spec.split.column] = (
            "divides the rows, so the cv and test rows hold values of it that no training row has"
        )
    for index, name in enumerate(names):
        column_named(name, columns, f"{pointer}/{index}")
        if name in unusable:
            detail = f"{quoted(name)} {unusable[name]}. Take it out of this list."
            raise ProblemError("invalid_features", detail, pointer=f"{pointer}/{index}")
        unusable[name] = "is listed twice"


def _check_some_vary(
    names: Sequence[str], columns: Columns, pointer: str, dropped: Sequence[Finding] = ()
) -> None:
    if any(columns[name].varies for name in names):
        return
    detail = "No column is left to predict from."
    if names:
        detail += f" These are constant or empty: {listed(names)}."
    if dropped:
        unused = listed([finding.columns[0] for finding in dropped])
        detail += f" Identifiers are used only when listed in `features`: {unused}."
    raise ProblemError("no_features", f"{detail} Add a column that varies.", pointer=pointer)


def _dropped(offered: Sequence[Column]) -> dict[str, Finding]:
    varying = [column for column in offered if column.varies]
    # A lone x = 1…n is what the target is a function of.
    usable = [column for column in varying if not (column.identifier and column.type == "text")]
    lone = usable if len(usable) == 1 else []
    return {
        column.name: _finding(column)
        for column in varying
        if column.identifier and column not in lone
    }


def _finding(column: Column) -> Finding:
    fact = f"{column.name!r} only tells rows apart, so it was left out."
    message = f"{fact} List it in `features` to use it."
    return Finding(code="identifier_dropped", message=message, columns=[column.name])
