"""The models that were used last, kept loaded."""

import threading

from cachetools import LRUCache, cached

from schemas.artifacts import ONNX_MODEL
from schemas.datasets import Read
from schemas.errors import ProblemError
from schemas.limits import Limits
from service.datasets.formats.source import Training
from service.predictions.loaded import Loaded
from service.predictions.model import Model
from store import Store

# The share of `max_memory_bytes` that loaded models may take.
_SHARE = 8


class Models:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits
        self._guard = threading.Condition()
        room = max(1, limits.max_memory_bytes // _SHARE)
        # A larger model pushes out all others, since it would take seconds to load each time.
        self._cache: LRUCache[tuple[str, str], Loaded] = LRUCache(
            room, getsizeof=lambda loaded: min(room, loaded.model.bytes)
        )
        # Requests that arrive during a load wait for it.
        self._load_once = cached(self._cache, condition=self._guard)(self._load)

    def get(self, job_id: str, owner: str) -> Loaded:
        """The ledger is asked each time, since any API process may have deleted the job."""
        try:
            self._store.jobs.check(job_id, owner=owner)
        except ProblemError:
            with self._guard:
                self._cache.pop((job_id, owner), None)
            raise
        return self._load_once(job_id, owner)

    def _load(self, job_id: str, owner: str) -> Loaded:
        model = Model(self._store.jobs.file(job_id, ONNX_MODEL, owner=owner))
        plan = self._store.jobs.plan(job_id, owner=owner)
        training = Training.of(plan.read or Read(format="csv"), plan.columns, plan.spec.target)
        return Loaded(model, training, self._limits)
