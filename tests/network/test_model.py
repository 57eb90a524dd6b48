"""A trained network's transforms, predictions and exports."""

import json
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from engine.arrays import pack, unpack
from engine.context import never_cancelled
from engine.data.dense_inputs import DenseInputs
from engine.families.network import FAMILY
from schemas.candidates import Network
from tests.training_data import make_data, make_table, run_exported

network = FAMILY.fitter()

ROWS = 200
SPEC = Network(hidden=[9, 6], learning_rate=0.01, epochs=10, knots=3)


def mixed_data(classes):
    rng = np.random.default_rng(0)
    size = rng.normal(500, 100, ROWS)
    cells = {
        "size": np.where(rng.random(ROWS) < 0.1, np.nan, size),
        "colour": rng.choice(["red", "green", "blue", ""], ROWS),
        "sold": 1.7e9 + rng.uniform(0, 30 * 86_400, ROWS),
    }
    y = np.argsort(np.argsort(size)) * classes // ROWS if classes else 1e9 + size
    return make_data(cells, y, dates=["sold"])


@pytest.fixture(scope="module", params=[0, 2, 3], ids=["regression", "binary", "multiclass"])
def fitted(request):
    data = mixed_data(request.param)
    (fit,) = network.score([SPEC], data.folds, data, never_cancelled)
    return data, fit, network.fit(SPEC, data, unpack(pack(fit.saved)), never_cancelled)


def test_the_saved_model_and_a_refit_give_the_reported_numbers(fitted):
    data, fit, saved = fitted
    train, cv = data.final.train, data.final.cv
    for model in (saved, network.fit(SPEC, data, None, never_cancelled)):
        assert np.array_equal(model.predict(data.table, cv), fit.cv_predictions)
        assert data.error(train, model.predict(data.table, train)) == fit.train_error
        assert model.transforms() == network.transforms([SPEC], data)[0]


def test_the_onnx_graph_predicts_what_the_model_does(fitted):
    data, fit, model = fitted
    exported = run_exported(model, data.table, data.final.cv, data.classes)
    np.testing.assert_allclose(exported, fit.cv_predictions, rtol=1e-14, atol=1e-9)


def test_plain_keras_loads_the_file_and_predicts_from_the_transformed_matrix(fitted, tmp_path):
    import keras
    from scipy.special import expit, softmax

    data, fit, model = fitted
    (tmp_path / "model.keras").write_bytes(model.files()["model.keras"])
    loaded = keras.models.load_model(tmp_path / "model.keras")
    transforms = model.transforms()
    matrix = DenseInputs.load(transforms.columns).matrix(data.table, data.final.cv)
    scale, hinges = transforms.steps
    matrix = (matrix - scale.mean) / scale.scale
    matrix = np.hstack([matrix, (matrix[:, hinges.columns] - hinges.knots).clip(min=0)])
    scores = loaded(matrix).numpy()
    # `predict` rounds its input to float32 first.
    np.testing.assert_allclose(loaded.predict(matrix, verbose=0), scores, rtol=1e-12, atol=1e-4)
    if data.classes == 2:
        scores = np.hstack([expit(-scores), expit(scores)])
    elif data.classes:
        scores = softmax(scores, axis=1)
    np.testing.assert_allclose(scores.squeeze(), fit.cv_predictions, rtol=1e-14, atol=1e-9)
    assert [layer.units for layer in loaded.layers[:-1]] == SPEC.hidden


def test_the_keras_file_has_no_setting_that_keras_3_0_lacks_and_no_date(fitted):
    *_, model = fitted
    content = model.files()["model.keras"]
    archive = ZipFile(BytesIO(content))
    first, *dense = json.loads(archive.read("config.json"))["config"]["layers"]
    assert first["config"].keys() == {"name", "dtype", "batch_shape"}
    assert all(each["config"].keys() == {"name", "dtype", "units", "activation"} for each in dense)
    assert {each["config"]["dtype"] for each in (first, *dense)} == {"float64"}
    assert json.loads(archive.read("metadata.json")).keys() == {"keras_version"}
    assert model.files()["model.keras"] == content


def test_numbers_are_scaled_by_the_training_rows_and_indicators_are_not():
    data = mixed_data(0)
    one, other = network.transforms([SPEC.replace(knots=0), Network()], data)
    assert one is other
    (scale,) = one.steps
    sold = data.table.numbers("sold")[data.final.train]
    assert (scale.mean[1], scale.scale[1]) == pytest.approx((sold.mean(), sold.std()))
    assert (set(scale.mean[2:]), set(scale.scale[2:])) == ({0}, {1})


@pytest.mark.parametrize("hidden", [[9, 6], [48, 40]])
def test_a_column_that_is_constant_in_training_has_no_effect(hidden):
    x = np.linspace(-1, 1, ROWS)
    data = make_data({"x": x, "level": np.full(ROWS, 0.1), "kind": np.full(ROWS, "a")}, x**2)
    model = network.fit(SPEC.replace(hidden=hidden, lambda_=1.0), data, None, never_cancelled)
    changed = make_table({"x": x, "level": np.full(ROWS, 1e12), "kind": np.full(ROWS, "b")})
    rows = np.arange(ROWS)
    assert np.array_equal(model.predict(changed, rows), model.predict(data.table, rows))


def test_a_constant_target_is_predicted_exactly():
    data = make_data(np.arange(20.0)[:, None], np.full(20, 1e-9))
    (fit,) = network.score([SPEC], data.folds, data, never_cancelled)
    assert set(fit.cv_predictions) == {1e-9}


def test_parameters_are_the_weights_and_biases():
    data = make_data(np.eye(20, 4), np.arange(20) % 3)
    (fit,) = network.score([Network(hidden=[5], epochs=1)], data.folds, data, never_cancelled)
    assert fit.parameters == (4 + 1) * 5 + (5 + 1) * 3


def test_knots_fall_on_quantiles_and_skip_what_cannot_bend():
    x = np.arange(1.0, 101.0)
    cells = {"even": x, "flag": x % 2, "mostly_zero": np.where(x > 85, x, 0), "level": x * 0}
    data = make_data(cells, x, cv=0)
    scale, hinges = network.transforms([SPEC], data)[0].steps
    raw = np.take(scale.scale, hinges.columns) * hinges.knots + np.take(scale.mean, hinges.columns)
    assert hinges.columns == [0] * 5 + [2] * 3
    assert raw == pytest.approx([1, 25, 50, 75, 100, 0, 90, 100], abs=1e-9)


def test_knots_alone_fit_a_zigzag_that_turns_at_them():
    x = np.arange(1.0, 101.0)
    y = np.interp(x, [1, 25, 50, 75, 100], [0, 9, -4, 7, 1])
    data = make_data(x[:, None], y, cv=0)
    spec = Network(hidden=[], knots=3, learning_rate=0.05, epochs=1_500, batch_size=100)
    model = network.fit(spec, data, None, never_cancelled)
    assert model.predict(data.table, np.arange(100)) == pytest.approx(y, abs=0.01)
