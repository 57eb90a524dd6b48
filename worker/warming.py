"""Loading the families ahead of the first job."""

import gc
import logging
import threading

from engine.families import FAMILIES, family_of
from engine.rehearsal import rehearse
from schemas.results import Result
from schemas.settings import Settings
from schemas.work import FoldScore, Plan, Unit
from worker.slots import Slot

logger = logging.getLogger(__name__)


def warm_up_before_fork(settings: Settings) -> None:
    """A process that replaces a killed one then has these at once."""
    for schema in (Plan, Unit, FoldScore, Result):
        schema.model_rebuild()
    rehearse()
    _warm_up([name for name in settings.warm_up if FAMILIES[name].survives_fork], settings)


def warm_up_after_fork(settings: Settings, slot: Slot) -> None:
    """In the background, so that jobs of the other families do not wait for it."""
    names = [name for name in settings.warm_up if not FAMILIES[name].survives_fork]

    def warm_up() -> None:
        _warm_up(names, settings)
        # A library's objects live for good. The collector would stall a job to go through them.
        gc.freeze()
        slot.warm = True

    slot.warm = not names
    if names:
        threading.Thread(target=warm_up, name="warm-up", daemon=True).start()


def needs_warm_process(plan: Plan) -> bool:
    families = (family_of(part) for each in plan.candidates for part in each.parts())
    return bool(plan.searches) or not all(family.survives_fork for family in families)


def _warm_up(names: list[str], settings: Settings) -> None:
    """A family that cannot load fails its own fits with the cause, and the others still work."""
    for name in names:
        try:
            FAMILIES[name].warm_up(settings.compile_ahead)
        except Exception:
            logger.exception("a family could not be warmed up", extra={"family": name})
