"""`networks`: several networks, averaged as one."""

import numpy as np
import pytest

from engine.arrays import pack, unpack
from engine.context import never_cancelled
from engine.families.network import FAMILY
from engine.families.network.layers import Layer, forward, glorot, side_by_side
from engine.families.network.planning import parameter_count
from engine.search.auto.sizer import Sizer, fitted_width
from schemas.candidates import Network
from tests.network.test_model import mixed_data
from tests.network.test_training import noisy
from tests.training_data import run_exported


@pytest.mark.parametrize("widths", [[4, 2], [4, 5, 1], [4, 5, 7, 3]], ids=str)
def test_networks_side_by_side_give_the_mean_of_their_scores(widths):
    rng = np.random.default_rng(0)
    networks = [
        [Layer(kernel, rng.normal(size=len(bias))) for kernel, bias in glorot(widths, rng)]
        for _ in range(3)
    ]
    inputs = rng.normal(size=(20, 4))
    mean = np.mean([forward(each, inputs, never_cancelled) for each in networks], axis=0)
    joined = forward(side_by_side(networks), inputs, never_cancelled)
    np.testing.assert_allclose(joined, mean, atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_several_scaled_networks_are_saved_refitted_and_exported_as_one(classes):
    data, fitter = mixed_data(classes), FAMILY.fitter()
    spec = Network(hidden=[9, 6], epochs=5, knots=3, early_stopping=True)
    spec = spec.replace(input_scales=True, networks=3)
    (fit,) = fitter.score([spec], data.folds, data, never_cancelled)
    for saved in (unpack(pack(fit.saved)), None):
        model = fitter.fit(spec, data, saved, never_cancelled)
        assert np.array_equal(model.predict(data.table, data.final.cv), fit.cv_predictions)
    exported = run_exported(model, data.table, data.final.cv, classes)
    np.testing.assert_allclose(exported, fit.cv_predictions, rtol=1e-14, atol=1e-9)
    first, second, _ = np.split(model.trained[0].kernel, 3, axis=1)
    assert not np.allclose(first, second, atol=0.1)
    assert model.parameters == parameter_count(spec, len(first), model.coding.outputs)


def test_unset_parameters_stay_out_of_the_key_that_seeds_a_fit():
    assert not {"networks", "input_scales"} & set(Network().model_dump())


def test_auto_adds_networks_only_with_time_to_spare():
    data = noisy(rows=3_000)

    def first_probe(seconds):
        sizer = Sizer(
            data, fitted_width(data), None, seconds, lambda spec: FAMILY.seconds(spec, data, 3_000)
        )
        (spec,) = next(FAMILY.probes(sizer))
        assert sizer.cost(spec) <= 1.5 * seconds
        return spec

    assert first_probe(0.2).networks == 1
    assert first_probe(60).networks == 4
