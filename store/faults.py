"""What a caller is told when a store cannot do its part."""

import errno
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from schemas.errors import ProblemError

logger = logging.getLogger(__name__)

UNAVAILABLE = 503
FULL = 507

# An outage fails many calls a second, and is logged once in this long.
_LOG_SECONDS = 10.0
_quiet_until: dict[str, float] = {}


def unavailable(part: str, cause: BaseException) -> ProblemError:
    # The cause may name hosts and paths, so only the operator sees it.
    if time.monotonic() >= _quiet_until.get(part, 0.0):
        _quiet_until[part] = time.monotonic() + _LOG_SECONDS
        logger.warning("The %s is unavailable: %s", part, cause)
    detail = f"The {part} is not answering. Nothing is lost: try again shortly."
    return ProblemError(f"{part}_unavailable", detail, status=UNAVAILABLE, retry_after=2)


def disk_full() -> ProblemError:
    detail = (
        "The service's disk is full. Earlier results are whole. "
        "Delete datasets or jobs, or add space, and try again."
    )
    return ProblemError("disk_full", detail, status=FULL)


@contextmanager
def on_disk(part: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full() from error
        raise unavailable(part, error) from error
