"""What the engine needs from whoever runs it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

# Raises when the work must stop. It is cheap: call it at least every 0.1 s. What it raises derives
# from BaseException, not Exception, so that no library mistakes it for a failed fit.
CancelCheck = Callable[[], None]


def never_cancelled() -> None:
    """For work that is never stopped."""


@dataclass(frozen=True)
class Context:
    # The blob of a finished unit, by its key.
    read: Callable[[str], bytes]
    check_cancelled: CancelCheck
    # The job's start plus its time limit, on `clock`.
    deadline: float
    # The largest `Output.reserve` so far.
    reserve: float = 0.0
    clock: Callable[[], float] = time.time
