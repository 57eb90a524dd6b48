"""The `network` family: ReLU layers and a linear output, trained with Adam in TensorFlow.

TensorFlow comes in with `training`, which is imported only to train or to warm up.
"""

from collections.abc import Iterator, Sequence

from engine.arrays import Arrays
from engine.context import CancelCheck, never_cancelled
from engine.data.training_data import Fold, TrainingData
from engine.families.fits import Failure, Fit
from engine.families.network.inputs import Inputs
from engine.families.network.model import NetworkModel
from engine.families.network.stopping import DivergenceError
from schemas.candidates import Network
from schemas.transforms import Transforms


def score(
    specs: Sequence[Network],
    folds: Sequence[Fold],
    data: TrainingData,
    check_cancelled: CancelCheck,
) -> Iterator[Fit | Failure]:
    from engine.families.network.training import train

    for fold in folds:
        inputs = _inputs_by_knots(specs, fold, data, check_cancelled)
        for index, spec in enumerate(specs):
            try:
                model = train(spec, fold, data, inputs[spec.knots], check_cancelled)
            except DivergenceError as error:
                yield Failure(index, fold, str(error))
                continue
            on_train = model.predict(data.table, fold.train, check_cancelled)
            on_cv = model.predict(data.table, fold.cv, check_cancelled)
            saved = model.save() if fold is data.final else None
            yield from Fit.of(fold, data, on_train, on_cv, model.parameters, saved).at(index)


def fit(
    spec: Network, data: TrainingData, saved: Arrays | None, check_cancelled: CancelCheck
) -> NetworkModel:
    if saved is not None:
        return NetworkModel.load(saved, len(spec.hidden) + 1, data.classes)
    from engine.families.network.training import train

    inputs = Inputs.fit(data, data.final.train, spec.knots, check_cancelled)
    return train(spec, data.final, data, inputs, check_cancelled)


def transforms(specs: Sequence[Network], data: TrainingData) -> list[Transforms]:
    inputs = _inputs_by_knots(specs, data.final, data, never_cancelled)
    return [inputs[spec.knots].transforms for spec in specs]


def _inputs_by_knots(
    specs: Sequence[Network], fold: Fold, data: TrainingData, check_cancelled: CancelCheck
) -> dict[int, Inputs]:
    distinct = {spec.knots for spec in specs}
    return {knots: Inputs.fit(data, fold.train, knots, check_cancelled) for knots in distinct}
