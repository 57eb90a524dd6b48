"""Expanding the grids, within the limits on what one job may ask for."""

from decimal import Decimal

from schemas.candidates import Blend, Network, Polynomial, Requested
from schemas.errors import ProblemError
from schemas.limits import Limits
from schemas.spec import Spec
from service.jobs.planning.memory import Shape, Shapes, peak_bytes


def has_auto(spec: Spec) -> bool:
    return any(grid.family == "auto" for grid in spec.candidates)


def resolve_candidates(spec: Spec, shapes: Shapes, limits: Limits) -> list[Requested]:
    count = sum(grid.size for grid in spec.candidates)
    _check_count(count, limits)
    _check_cv_rows_choose(spec, count)
    candidates, written = [], 0
    for index, grid in enumerate(spec.candidates):
        for candidate in grid.expand():
            if isinstance(candidate, Blend):
                _check_count(count := count + len(candidate.members), limits)
            for fitted in candidate.parts() if isinstance(candidate, Blend) else [candidate]:
                _check_written(written := written + len(fitted.key), limits)
                _check_size(fitted, shapes.of(fitted), limits, f"/candidates/{index}")
            candidates.append(candidate)
    return candidates


def _check_count(count: int, limits: Limits) -> None:
    if count > limits.max_candidates:
        fact = f"The spec asks for {_figure(count)} candidates"
        raise limits.refusal("max_candidates", fact, "Shorten its lists", pointer="/candidates")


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


def _check_size(candidate: Requested, shape: Shape, limits: Limits, pointer: str) -> None:
    if isinstance(candidate, Polynomial):
        terms = candidate.terms(shape.numeric, shape.indicators)
        if terms > limits.max_terms:
            fact = (
                f"Degree {candidate.degree} on {shape.columns:,} columns makes "
                f"{_figure(terms)} terms"
            )
            remedy = "Lower `degree` or `knots`, use fewer features"
            raise limits.refusal("max_terms", fact, remedy, pointer=pointer)
    if isinstance(candidate, Network):
        parameters = candidate.parameters(
            candidate.inputs(shape.numeric, shape.indicators), shape.outputs
        )
        if parameters > limits.max_network_parameters:
            fact = f"This network has {parameters:,} parameters"
            remedy = "Make `hidden` narrower"
            raise limits.refusal("max_network_parameters", fact, remedy, pointer=pointer)
    if (needed := peak_bytes(candidate, shape)) > limits.max_memory_bytes:
        fact = (
            f"Fitting this {candidate.family} candidate on {shape.rows:,} rows would take about "
            f"{needed:,} bytes of memory"
        )
        remedy = "Use a smaller model, fewer features or fewer rows"
        raise limits.refusal("max_memory_bytes", fact, remedy, pointer=pointer)


def _figure(count: int) -> str:
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.1e}"
