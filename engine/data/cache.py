"""Results that one job's units on one worker have in common."""

from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache

MOST_BYTES = 384 * 2**20


class SizedCache:
    """It changes only how long a job takes, and goes with the job."""

    def __init__(self) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(MOST_BYTES, lambda e: e[1])

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key, (None, 0))[0]

    def keep(self, key: Hashable, value: object, size: int) -> None:
        if size <= MOST_BYTES:
            self._entries[key] = value, size
