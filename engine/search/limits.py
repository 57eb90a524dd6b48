"""Holding candidates to the operator's limits, from the table's profile alone.

Planning, `auto` and the advice all ask here, so that no suggested spec is refused.
"""

from collections.abc import Sequence
from dataclasses import replace

from engine.data.encoders import ENCODERS
from engine.data.shape import Shape, Width, derived_width
from engine.data.text_costs import text_bytes
from engine.families import family_of
from engine.families.base import DOUBLE
from engine.wording import large_count
from schemas.candidates import BaseCandidate
from schemas.datasets import Column
from schemas.errors import ProblemError
from schemas.limits import Limits
from schemas.spec import Spec

# These and the families' own memory were set against the measured peaks of whole jobs.
# The stored file, its decoded columns, and what checking and splitting the rows takes.
TABLE_COPIES = 4
# Scores, probabilities, gradients and losses.
OUTPUT_COPIES = 5


class SizeLimits:
    def __init__(self, spec: Spec, columns: Sequence[Column], rows: int, limits: Limits) -> None:
        """`spec` is resolved, and `rows` counts the whole table."""
        self.limits = limits
        self._features = tuple(spec.features or ())
        self._columns = {column.name: column for column in columns}
        target = self._columns[spec.target]
        self._rows = round((rows - target.missing) * (1 - spec.split.test))
        self._classes = target.distinct if spec.task == "classification" else 0
        # A worker holds the raw table, whichever columns it fits.
        self._table_bytes = TABLE_COPIES * DOUBLE * rows * len(columns)
        if any(self._columns[name].type == "text" for name in self._features):
            self._table_bytes += text_bytes(self._rows)
        self._shapes: dict[tuple[str, ...], Shape] = {}

    def allows(self, candidate: BaseCandidate) -> bool:
        """Whether a job with this one candidate would be accepted."""
        try:
            self.check_count(candidate.count)
            self.check(candidate)
        except ProblemError:
            return False
        return True

    def check_count(self, count: int) -> None:
        if count > self.limits.max_candidates:
            fact, remedy = f"The spec asks for {large_count(count)} candidates", "Shorten its lists"
            raise self.limits.refusal("max_candidates", fact, remedy, pointer="/candidates")

    def check(self, candidate: BaseCandidate, pointer: str | None = None) -> None:
        for spec in candidate.parts():
            family, shape = family_of(spec), self._shape(spec)
            if excess := family.excess(spec, shape, self.limits):
                raise self.limits.refusal(*excess, pointer=pointer)
            self._check_memory(spec, family.memory(spec, shape), pointer)
        self._check_memory(candidate, 0, pointer)

    def _check_memory(self, spec: BaseCandidate, for_model: int, pointer: str | None) -> None:
        shape = self._shape(spec)
        for_rows = DOUBLE * shape.rows * (shape.columns + OUTPUT_COPIES * shape.outputs)
        if (needed := self._table_bytes + for_rows + for_model) > self.limits.max_memory_bytes:
            fact = (
                f"Fitting this {spec.family} candidate on {shape.rows:,} rows would take about "
                f"{needed:,} bytes of memory"
            )
            remedy = "Use a smaller model, fewer features or fewer rows"
            raise self.limits.refusal("max_memory_bytes", fact, remedy, pointer=pointer)

    def _shape(self, spec: BaseCandidate) -> Shape:
        own = tuple(spec.features or ())
        if own not in self._shapes:
            columns = (self._columns[name] for name in own or self._features)
            widths = [
                ENCODERS[column.kind].widest(column.distinct, column.missing > 0, self._classes)
                for column in columns
                if column.varies
            ]
            self._shapes[own] = Shape(self._rows, self._classes, len(widths), Width.total(widths))
        raw = self._shapes[own]
        derived = derived_width(spec, raw.columns, raw.width, raw.classes)
        return replace(
            raw, columns=raw.columns + derived.numbers, width=Width.total([raw.width, derived])
        )
