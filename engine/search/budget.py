"""A job's time: what is left, and what must be kept for the steps that are still to come."""

from dataclasses import dataclass, replace

from engine.context import Context
from engine.data import text_costs
from engine.data.preparation import Prepared
from engine.search import costs

# The diagnosis gets this share of the limit at most, and these seconds at least.
DIAGNOSIS_SHARE = 0.08
LEAST_DIAGNOSIS_SECONDS = 0.2


class OutOfTime(BaseException):
    """Not an Exception, so that no library mistakes it for a failed fit."""


@dataclass(frozen=True)
class TimeBudget:
    context: Context
    limit: float
    # Estimates of a worker's time to load the table and learn its text, and of the job's after
    # its last fit, beside the winner's own export.
    loading: float
    closing: float
    # When this step or unit began.
    started: float
    # Seconds kept for refitting what has been fitted so far.
    reserve: float = 0.0
    # Seconds to keep for each second of this unit, in case its own candidate wins.
    own_share: float = 0.0

    @classmethod
    def start(cls, limit: float, prepared: Prepared, context: Context) -> "TimeBudget":
        rows, columns = prepared.table.rows, len(prepared.table.columns)
        loading = costs.seconds(costs.loading(rows, columns))
        closing = costs.STORING + costs.seconds(costs.closing(rows, columns, prepared.data.classes))
        loading += text_costs.reading_seconds(prepared.data)
        closing += text_costs.export_seconds(prepared.data)
        return cls(context, limit, loading, closing, context.clock())

    def restarted(self) -> "TimeBudget":
        return replace(self, started=self.context.clock())

    def keeping(self, reserve: float, own_share: float) -> "TimeBudget":
        return replace(self, reserve=reserve, own_share=own_share)

    @property
    def for_fits(self) -> float:
        """What a worker has of the whole limit. An estimate, and so the same in every run."""
        return max(0.0, self.limit - self.loading)

    def for_diagnosis(self, search_seconds: float) -> float:
        """About as long as the search, by its estimate."""
        return max(LEAST_DIAGNOSIS_SECONDS, min(search_seconds, DIAGNOSIS_SHARE * self.limit))

    @property
    def elapsed(self) -> float:
        """Since this step or unit began."""
        return self.context.clock() - self.started

    @property
    def spent(self) -> float:
        """Since the job began."""
        return self.limit - (self.context.deadline - self.context.clock())

    @property
    def left(self) -> float:
        """Until the job must begin to close."""
        return self.limit - self.closing - self.spent

    @property
    def expired(self) -> bool:
        """No unit could start now."""
        return self.left <= self.reserve

    def check(self) -> None:
        """A `CancelCheck` that also stops for time."""
        self.context.check_cancelled()
        if self.left <= max(self.reserve, self.own_share * self.elapsed):
            raise OutOfTime
