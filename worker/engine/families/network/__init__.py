"""The `network` family: ReLU layers and a linear output, trained with Adam in TensorFlow.

TensorFlow comes in with `training`, which is imported only to train or to warm up.
"""

from collections.abc import Iterator, Sequence

from schemas.candidates import Network
from schemas.transforms import Transforms
from worker.engine.arrays import Arrays
from worker.engine.families.base import Failure, Fit, Pulse, no_pulse
from worker.engine.families.network.inputs import Inputs
from worker.engine.families.network.model import NetworkModel
from worker.engine.families.network.planning import batches, seconds
from worker.engine.families.network.stopping import DivergenceError
from worker.engine.study import Fold, Study

__all__ = ["batches", "fit", "score", "seconds", "transforms", "warm_up"]


def score(
    specs: Sequence[Network], folds: Sequence[Fold], study: Study, pulse: Pulse
) -> Iterator[Fit | Failure]:
    from worker.engine.families.network.training import train

    for fold in folds:
        inputs = _inputs_by_knots(specs, fold, study, pulse)
        for index, spec in enumerate(specs):
            try:
                model = train(spec, fold, study, inputs[spec.knots], pulse)
            except DivergenceError as error:
                yield Failure(index, fold, str(error))
                continue
            on_train = model.predict(study.table, fold.train, pulse)
            on_cv = model.predict(study.table, fold.cv, pulse)
            saved = model.save() if fold is study.final else None
            yield from Fit.of(fold, study, on_train, on_cv, model.parameters, saved).at(index)


def fit(spec: Network, study: Study, saved: Arrays | None, pulse: Pulse) -> NetworkModel:
    if saved is not None:
        return NetworkModel.load(saved, len(spec.hidden) + 1, study.classes)
    from worker.engine.families.network.training import train

    inputs = Inputs.fit(study.table, study.final.train, spec.knots, pulse)
    return train(spec, study.final, study, inputs, pulse)


def transforms(specs: Sequence[Network], study: Study) -> list[Transforms]:
    inputs = _inputs_by_knots(specs, study.final, study, no_pulse)
    return [inputs[spec.knots].transforms for spec in specs]


def warm_up() -> None:
    from worker.engine.families.network.training import prepare_programs

    prepare_programs()


def _inputs_by_knots(
    specs: Sequence[Network], fold: Fold, study: Study, pulse: Pulse
) -> dict[int, Inputs]:
    distinct = {spec.knots for spec in specs}
    return {knots: Inputs.fit(study.table, fold.train, knots, pulse) for knots in distinct}
