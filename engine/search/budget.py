"""Stopping in time for what must still be done before the job's deadline."""

import time
from dataclasses import dataclass, field

from engine.context import Context


class OutOfTime(BaseException):
    """Not an Exception, so that no library mistakes it for a failed fit."""


@dataclass(frozen=True)
class Clock:
    context: Context
    # Seconds that the job needs after any unit.
    closing: float
    # Seconds kept for refitting what has been fitted so far.
    reserve: float = 0.0
    # Seconds to keep for each second of this unit, in case its own candidate wins.
    own_share: float = 0.0
    started: float = field(default_factory=time.time)

    @property
    def elapsed(self) -> float:
        return time.time() - self.started

    @property
    def left(self) -> float:
        return self.context.deadline - self.closing - time.time()

    @property
    def expired(self) -> bool:
        """No unit could start now."""
        return self.left <= self.reserve

    def check_cancelled(self) -> None:
        self.context.check_cancelled()
        if self.left <= max(self.reserve, self.own_share * self.elapsed):
            raise OutOfTime
