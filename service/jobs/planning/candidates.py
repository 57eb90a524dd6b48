"""Expanding the grids, within the limits on what one job may ask for."""

from engine.search.limits import SizeLimits
from schemas.candidates import Requested
from schemas.errors import ProblemError
from schemas.limits import Limits
from schemas.spec import Spec


def has_auto(spec: Spec) -> bool:
    return any(grid.family == "auto" for grid in spec.candidates)


def resolve_candidates(spec: Spec, sizes: SizeLimits) -> list[Requested]:
    asked = sum(grid.size for grid in spec.candidates)
    sizes.check_count(asked)
    _check_cv_rows_choose(spec, asked)
    candidates, count, written = [], 0, 0
    for index, grid in enumerate(spec.candidates):
        for candidate in grid.expand():
            count += candidate.count
            written += sum(len(each.key) for each in candidate.parts()) or len(candidate.key)
            sizes.check_count(count)
            _check_written(written, sizes.limits)
            _check_bound(candidate, spec, f"/candidates/{index}")
            sizes.check(candidate, f"/candidates/{index}")
            candidates.append(candidate)
    return candidates


def _check_bound(candidate: Requested, spec: Spec, pointer: str) -> None:
    if spec.task == "classification" and any(each.non_negative for each in candidate.parts()):
        detail = "`non_negative` bounds a regression's predictions. Leave it out for classes."
        raise ProblemError("invalid_request", detail, pointer=pointer)


def _check_written(size: int, limits: Limits) -> None:
    """Crossing copies a list of features into every candidate."""
    if size > limits.max_json_bytes:
        fact = "Written out, the candidates make too many bytes of JSON"
        remedy = "List the features once for the whole job"
        raise limits.refusal("max_json_bytes", fact, remedy, status=413, pointer="/candidates")


def _check_cv_rows_choose(spec: Spec, count: int) -> None:
    family = spec.candidates[0].family
    if spec.split.has_cv or (count == 1 and family not in ("auto", "blend")):
        return
    choice = f"among {count:,} candidates"
    if count == 1:
        choice = "a blend's weights" if family == "blend" else "among the candidates of `auto`"
    fact = f"no rows are left to choose {choice}"
    if spec.split.test:
        fact = (
            f"only the test rows are left to choose {choice}, and a model chosen on the test rows "
            "gets a test error that is too low"
        )
    detail = f"With `cv: 0` {fact}. Give one plain candidate, or set `split.cv` or `split.folds`."
    raise ProblemError("no_cv_rows", detail, pointer="/split/cv")
