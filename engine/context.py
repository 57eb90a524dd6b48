"""What the engine needs from whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.families.base import CancelCheck


@dataclass(frozen=True)
class Context:
    # The blob of a finished unit, by its key.
    read: Callable[[str], bytes]
    # Raises to stop the work. What it raises must derive from BaseException, not Exception.
    check_cancelled: CancelCheck
    # The job's start plus its time limit, as `time.time()`.
    deadline: float
    # The largest `Output.reserve` so far.
    reserve: float = 0.0
