"""Candidates that differ only in length are stages of one long fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from engine.data.training_data import TrainingData
from engine.families.base import Family, FitBatch
from engine.search import costs
from schemas.candidates import Boosting, Forest

Spec = TypeVar("Spec", Boosting, Forest)


@dataclass(frozen=True)
class StagedRun(Generic[Spec]):
    # Of length 1, so that every stage has the same seed, with or without the others.
    spec: Spec
    # The positions of the specs of each length.
    stages: dict[int, list[int]]

    @property
    def length(self) -> int:
        return max(self.stages)


def runs(specs: Sequence[Spec], length: str) -> list[StagedRun[Spec]]:
    """Group the specs by everything but the parameter named `length`."""
    found: dict[str, StagedRun[Spec]] = {}
    for index, spec in enumerate(specs):
        first = spec.replace(**{length: 1})
        run = found.setdefault(first.key, StagedRun(first, {}))
        run.stages.setdefault(getattr(spec, length), []).append(index)
    return list(found.values())


def batches(
    family: Family[Spec], specs: Sequence[Spec], length: str, data: TrainingData
) -> list[FitBatch]:
    """Whole runs on one fold, short ones joined."""
    rows = max(len(fold.train) for fold in data.folds)
    groups: list[list[int]] = []
    least, spent = costs.seconds({"trees.least_unit": 1}), 0.0
    for run in runs(specs, length):
        if not groups or spent >= least:
            groups.append([])
            spent = 0.0
        groups[-1] += [index for stage in run.stages.values() for index in stage]
        spent += family.seconds(specs[run.stages[run.length][0]], data, rows)
    return [FitBatch(group, [fold]) for group in groups for fold in range(len(data.folds))]
