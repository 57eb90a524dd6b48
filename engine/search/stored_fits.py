"""A fit unit's blob: what later steps, on any worker, need of its fits."""

import numpy as np

from engine.arrays import Array, Arrays, Floats, pack, unpack
from engine.data.training_data import TrainingData
from engine.evaluation.thresholds import Tally
from engine.search.scoring import Scored
from schemas.transforms import CandidateTransforms
from schemas.work import Done, FoldScore

# Among a candidate's saved arrays, its predictions for every row of the training data.
PREDICTED = "predicted"
# A job may be exported by a later release than fitted it. Raise this number when a family's saved
# arrays change their meaning: the export then ignores the old ones, and fits the winner again.
_SAVED = "saved-2"


class FitWriter:
    def __init__(self, data: TrainingData) -> None:
        may_pool = data.metric.may_pool_folds and len(data.folds) > 1
        self._keeps_predictions = data.blending or may_pool or data.pools_folds
        self.scores: list[FoldScore] = []
        self._losses: list[Floats] = []
        self._arrays: dict[str, Array] = {}
        # Only the unit's likeliest winner keeps its predictions for the export.
        self._leader: dict[str, Array] = {}
        self._lowest = np.inf

    def add(self, fit: Scored) -> None:
        score = fit.score
        self.scores.append(score)
        self._losses.append(fit.losses)
        for part, predictions in (("cv", fit.cv_predictions), ("train", fit.train_predictions)):
            if self._keeps_predictions and predictions is not None:
                self._arrays[f"{part}/{_name(score)}"] = predictions
        if fit.tally:
            self._arrays[f"tally/{_name(score)}"] = fit.tally.array
        for part, values in (fit.saved or {}).items():
            self._arrays[f"{_SAVED}/{score.candidate}/{part}"] = values
        if fit.all_predictions is not None and (error := score.cv_error or 0.0) < self._lowest:
            self._leader = {f"{_SAVED}/{score.candidate}/{PREDICTED}": fit.all_predictions}
            self._lowest = error

    def add_transforms(self, transforms: CandidateTransforms) -> None:
        self._arrays["transforms"] = np.frombuffer(transforms.model_dump_json().encode(), np.uint8)

    def blob(self) -> bytes:
        names = np.array([_name(score) for score in self.scores])
        return pack(
            self._arrays | self._leader | {"names": names, "losses": np.array(self._losses)}
        )


def read_fits(done: Done, blob: bytes) -> list[Scored]:
    arrays = unpack(blob)
    losses = dict(zip(arrays["names"].tolist(), arrays["losses"], strict=True))
    stored = set(arrays)
    transforms = arrays["transforms"].tobytes() if "transforms" in stored else b""
    fits = []
    for score in done.scores:
        name = _name(score)
        cv, train = (arrays[k] if k in stored else None for k in (f"cv/{name}", f"train/{name}"))
        tally = Tally(*arrays[f"tally/{name}"]) if f"tally/{name}" in stored else None
        fits.append(Scored(score, losses[name], cv, train, tally=tally, transforms=transforms))
    return fits


def read_saved(blob: bytes, candidate: str) -> Arrays | None:
    arrays, prefix = unpack(blob), f"{_SAVED}/{candidate}/"
    saved = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    return saved or None


def _name(score: FoldScore) -> str:
    return f"{score.candidate}/{score.fold}"
