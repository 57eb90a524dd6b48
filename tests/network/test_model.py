"""A trained network's transforms, predictions and exports."""

import numpy as np
import pytest

from schemas.candidates import Network
from tests.studies import make_study, make_table, no_pulse, run_exported
from worker.engine import columns
from worker.engine.arrays import pack, unpack
from worker.engine.families import network

ROWS = 200
SPEC = Network(hidden=[9, 6], learning_rate=0.01, epochs=10)


def mixed_study(classes):
    rng = np.random.default_rng(0)
    size = rng.normal(500, 100, ROWS)
    cells = {
        "size": np.where(rng.random(ROWS) < 0.1, np.nan, size),
        "colour": rng.choice(["red", "green", "blue", ""], ROWS),
        "sold": 1.7e9 + rng.uniform(0, 30 * 86_400, ROWS),
    }
    y = np.argsort(np.argsort(size)) * classes // ROWS if classes else 1e9 + size
    return make_study(cells, y, dates=["sold"])


@pytest.fixture(scope="module", params=[0, 2, 3], ids=["regression", "binary", "multiclass"])
def fitted(request):
    study = mixed_study(request.param)
    (fit,) = network.score([SPEC], study.folds, study, no_pulse)
    return study, fit, network.fit(SPEC, study, unpack(pack(fit.saved)), no_pulse)


def test_the_saved_model_and_a_refit_give_the_reported_numbers(fitted):
    study, fit, saved = fitted
    train, cv = study.final.train, study.final.cv
    for model in (saved, network.fit(SPEC, study, None, no_pulse)):
        assert np.array_equal(model.predict(study.table, cv), fit.cv_predictions)
        assert study.error(train, model.predict(study.table, train)) == fit.train_error
        assert model.transforms() == network.transforms([SPEC], study)[0]


def test_the_onnx_graph_predicts_what_the_model_does(fitted):
    study, fit, model = fitted
    exported = run_exported(model, study.table, study.final.cv, study.classes)
    np.testing.assert_allclose(exported, fit.cv_predictions, rtol=1e-14, atol=1e-9)


def test_plain_keras_loads_the_file_and_predicts_from_the_transformed_matrix(fitted, tmp_path):
    import keras
    from scipy.special import expit, softmax

    study, fit, model = fitted
    (tmp_path / "model.keras").write_bytes(model.files()["model.keras"])
    loaded = keras.models.load_model(tmp_path / "model.keras")
    transforms = model.transforms()
    matrix = columns.matrix(transforms.columns, study.table, study.final.cv)
    scores = loaded.predict(
        (matrix - transforms.steps[0].mean) / transforms.steps[0].scale, verbose=0
    )
    if study.classes == 2:
        scores = np.hstack([expit(-scores), expit(scores)])
    elif study.classes:
        scores = softmax(scores, axis=1)
    np.testing.assert_allclose(scores.squeeze(), fit.cv_predictions, rtol=1e-14, atol=1e-9)
    assert loaded.count_params() == fit.parameters


def test_numbers_are_scaled_by_the_training_rows_and_indicators_are_not():
    study = mixed_study(0)
    one, other = network.transforms([SPEC, Network()], study)
    assert one is other
    (scale,) = one.steps
    sold = study.table.numbers("sold")[study.final.train]
    assert (scale.mean[1], scale.scale[1]) == pytest.approx((sold.mean(), sold.std()))
    assert (set(scale.mean[2:]), set(scale.scale[2:])) == ({0}, {1})


@pytest.mark.parametrize("hidden", [[9, 6], [48, 40]])
def test_a_column_that_is_constant_in_training_has_no_effect(hidden):
    x = np.linspace(-1, 1, ROWS)
    study = make_study({"x": x, "level": np.full(ROWS, 0.1), "kind": np.full(ROWS, "a")}, x**2)
    model = network.fit(SPEC.replace(hidden=hidden, lambda_=1.0), study, None, no_pulse)
    changed = make_table({"x": x, "level": np.full(ROWS, 1e12), "kind": np.full(ROWS, "b")})
    rows = np.arange(ROWS)
    assert np.array_equal(model.predict(changed, rows), model.predict(study.table, rows))


def test_a_constant_target_is_predicted_exactly():
    study = make_study(np.arange(20.0)[:, None], np.full(20, 1e-9))
    (fit,) = network.score([SPEC], study.folds, study, no_pulse)
    assert set(fit.cv_predictions) == {1e-9}
