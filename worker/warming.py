"""Loading the families ahead of the first job."""

import logging
import threading
from importlib import import_module

from engine.families import family
from engine.rehearsal import rehearse
from schemas.candidates import Blend
from schemas.results import Result
from schemas.settings import Settings
from schemas.work import FoldScore, Plan, Unit
from worker.slots import Slot

logger = logging.getLogger(__name__)

# TensorFlow hangs in a process that was forked after it started.
_AFTER_FORK = "network"


def warm_up_before_fork(settings: Settings) -> None:
    """A process that replaces a killed one then has these at once."""
    for schema in (Plan, Unit, FoldScore, Result):
        schema.model_rebuild()
    rehearse()
    for name in settings.warm_up:
        if name != _AFTER_FORK:
            family(name).warm_up()


def warm_up_after_fork(settings: Settings, slot: Slot) -> None:
    """In the background, so that jobs without a network do not wait for it."""

    def warm_up() -> None:
        try:
            import_module(f"engine.families.{_AFTER_FORK}.training")
            if settings.compile_ahead:
                family(_AFTER_FORK).warm_up()
        except Exception:
            logger.exception("networks could not be warmed up")
        slot.warm = True

    slot.warm = _AFTER_FORK not in settings.warm_up
    if not slot.warm:
        threading.Thread(target=warm_up, name="warm-up", daemon=True).start()


def needs_warm_process(plan: Plan) -> bool:
    return any(
        member.family in (_AFTER_FORK, "auto")
        for candidate in plan.candidates
        for member in (candidate.members if isinstance(candidate, Blend) else [candidate])
    )
