"""Early stopping, divergence, repeatability and the division of the work."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from engine.context import never_cancelled
from engine.data.training_data import Fold
from engine.families.fits import Failure, Fit
from engine.families.network import FAMILY, routes
from engine.families.network import fitting as network
from engine.families.network.examples import Examples
from engine.families.network.layers import Layer, Link
from engine.families.network.planning import route_for
from engine.families.network.stopping import stop_early
from schemas.candidates import Network
from tests.training_data import make_data, make_table

SMALL, WIDE = [12, 8], [48, 40]


def noisy(rows=300, inputs=4, noise=0.3, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    return make_data(x, x[:, 0] + np.abs(x[:, 1]) + noise * rng.normal(size=rows), **options)


def scored(spec, data, check_cancelled=never_cancelled):
    (fit,) = network.score([spec], data.folds[:1], data, check_cancelled)
    return fit


def cv_error(spec, data):
    fit = scored(spec, data)
    return data.error(fit.fold.cv, fit.cv_predictions)


def same_model(one, other):
    return all(np.array_equal(one.saved[name], other.saved[name]) for name in one.saved)


class Stop(BaseException):
    pass


def stop_after(checks):
    left = iter(range(checks))

    def check_cancelled():
        if next(left, None) is None:
            raise Stop

    return check_cancelled


def test_early_stopping_ends_an_overfitting_run_and_keeps_the_good_weights():
    data = noisy(rows=1_200, inputs=20, noise=1)
    spec = Network(hidden=WIDE, learning_rate=0.01, epochs=150)
    endless = spec.replace(early_stopping=True, epochs=1_000_000)
    stopped, overfitted = scored(endless, data, stop_after(1_000)), scored(spec, data)
    # The noise alone gives a half MSE of 0.5, so a much lower train error is memory.
    assert overfitted.train_error < 0.1
    assert stopped.train_error > 0.2
    assert cv_error(endless, data) < 0.85 * cv_error(spec, data)


def test_early_stopping_returns_the_best_weights_and_not_the_last():
    from engine.families.network.descent import descending

    rng, spec = np.random.default_rng(0), Network(epochs=1_000)
    x = np.linspace(-1, 1, 32, dtype=np.float32)[:, None]
    # A line learns a slope of 1 from 0, a thousandth a step. The rows set aside want 0.1.
    taught, aside = (Examples(x, slope * x[:, 0], Link.IDENTITY) for slope in (1, 0.1))
    start = [Layer(np.zeros((1, 1), np.float32), np.zeros(1, np.float32))]
    route = routes.plain_route(spec, [1, 1], Link.IDENTITY, len(x))
    with descending(spec, start, taught, route, rng, never_cancelled) as descent:
        (kept,), (last,) = stop_early(descent, start, aside), descent.layers()
    assert kept.kernel.item() == pytest.approx(0.1, abs=0.01)
    assert 0.3 < last.kernel.item() < 0.6


def test_early_stopping_ends_on_separable_classes():
    x = np.random.default_rng(0).normal(size=(200, 2))
    x[:, 0] += np.sign(x[:, 0])
    data = make_data(x, (x[:, 0] > 0).astype(int), metric="error_rate")
    spec = Network(hidden=SMALL, learning_rate=0.01, epochs=1_000_000, early_stopping=True)
    assert scored(spec, data, stop_after(1_000)).train_error == 0


def test_early_stopping_is_not_swayed_by_the_cv_rows():
    data = noisy()
    x = np.column_stack(list(data.table.columns.values()))
    y = data.y.copy()
    x[data.final.cv] *= -30
    y[data.final.cv] = 1e6
    spec = Network(hidden=SMALL, epochs=40, early_stopping=True)
    assert same_model(scored(spec, data), scored(spec, replace(data, table=make_table(x), y=y)))


def test_early_stopping_still_learns_a_class_that_only_the_latest_rows_have():
    y = np.append(np.arange(95) % 2, [2] * 5)
    data = replace(make_data(np.eye(3)[y], y, cv=0), ordered=True)
    spec = Network(hidden=SMALL, learning_rate=0.02, early_stopping=True, epochs=100)
    model = network.fit(spec, data, None, never_cancelled)
    assert model.predict(data.table, np.array([0, 1, 99])).argmax(axis=1).tolist() == [0, 1, 2]


def test_early_stopping_with_a_single_group_trains_on_all_of_it():
    data = replace(noisy(), groups=np.zeros(300, int))
    spec = Network(hidden=SMALL, learning_rate=0.01, epochs=40, early_stopping=True)
    assert cv_error(spec, data) < 0.1


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("hidden", [SMALL, WIDE])
@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_diverging_fit_fails_early_and_the_next_is_fitted(rate, hidden, early_stopping):
    data = noisy()
    wild = Network(hidden=hidden, learning_rate=rate, epochs=2_000, early_stopping=early_stopping)
    sound = wild.replace(learning_rate=0.01, epochs=5)
    failure, fit = network.score([wild, sound], data.folds, data, never_cancelled)
    assert isinstance(failure, Failure)
    assert "learning_rate" in failure.reason
    assert int(failure.reason.split("by epoch ")[1].split()[0]) < 200
    assert same_model(fit, scored(sound, data))


def test_an_outlying_target_is_not_taken_for_divergence():
    data = noisy(rows=3_000)
    data.y[data.final.train[0]] = 1e9
    assert isinstance(scored(Network(hidden=SMALL, epochs=3), data), Fit)


@pytest.mark.parametrize("hidden", [SMALL, WIDE, [256, 256]])
def test_a_fit_is_the_same_bit_for_bit_whatever_ran_before_it(hidden):
    data, spec = noisy(), Network(hidden=hidden, epochs=5, batch_size=max(32, hidden[0] // 2))
    alone = scored(spec, data)
    with pytest.raises(Stop):
        scored(spec.replace(epochs=500), data, stop_after(3))
    *_, after_others = network.score(
        [spec.replace(epochs=9), spec], data.folds, data, never_cancelled
    )
    assert same_model(alone, after_others)
    assert not same_model(alone, scored(spec, replace(data, seed=2)))


def test_the_targets_unit_changes_only_the_unit_of_the_predictions():
    data, spec = noisy(), Network(hidden=SMALL, epochs=10, **{"lambda": 1})
    moved = scored(spec, replace(data, y=data.y * 1e6 + 1e12)).cv_predictions
    assert (moved - 1e12) / 1e6 == pytest.approx(scored(spec, data).cv_predictions, abs=1e-4)


def test_a_network_without_hidden_layers_is_ridge_regression_with_the_same_lambda():
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data = noisy()
    spec = Network(hidden=[], learning_rate=0.01, epochs=1_000, batch_size=999, **{"lambda": 100})
    x, fold = np.column_stack(list(data.table.columns.values())), data.final
    ridge = make_pipeline(StandardScaler(), Ridge(100)).fit(x[fold.train], data.y[fold.train])
    assert scored(spec, data).cv_predictions == pytest.approx(ridge.predict(x[fold.cv]), abs=1e-3)


@pytest.mark.parametrize("present", [[1, 3], [0, 2, 3]])
def test_a_class_absent_from_a_fold_gets_no_probability(present):
    y = np.arange(200) % 4
    data = make_data(np.eye(4)[y], y)
    fold = Fold(0, np.flatnonzero(np.isin(y, present)), np.arange(4))
    spec = Network(hidden=SMALL, learning_rate=0.02, epochs=40)
    (fit,) = network.score([spec], [fold], data, never_cancelled)
    assert (fit.cv_predictions[present, present] > 0.8).all()
    assert not np.delete(fit.cv_predictions, present, axis=1).any()
    assert fit.cv_predictions.sum(axis=1) == pytest.approx(1)


def test_no_call_into_tensorflow_outlasts_a_pulse_even_on_one_huge_batch():
    for hidden in ([8], [128, 128], [2048, 2048]):
        for batch in (1, 32, 4096, 1_000_000):
            spec = Network(hidden=hidden, batch_size=batch)
            route = routes.choose_route(spec, [30, *hidden, 1], Link.IDENTITY, 1_000_000, 1)
            assert route.steps * route.step_seconds < 0.1


def test_only_a_long_job_compiles_and_its_folds_and_refit_share_the_program():
    data = noisy(rows=10_000, folds=5)

    def programs(epochs):
        spec, widths = Network(epochs=epochs), [4, 64, 32, 1]
        sizes = [len(fold.train) for fold in (*data.folds, data.final)]
        return {route_for(spec, widths, Link.IDENTITY, data, rows).program for rows in sizes}

    assert all(len(programs(epochs)) == 1 for epochs in range(1, 200))
    assert isinstance(programs(10).pop(), routes.Plain)
    assert programs(200) == {routes.Bucket((16, 64, 32, 1), 32)}


def test_code_is_generated_only_for_a_bounded_list_of_shapes():
    rng, shapes = np.random.default_rng(0), set()
    for _ in range(2_000):
        widths = [rng.integers(1, 600), *rng.integers(1, 600, 2).tolist(), rng.choice([1, 5, 30])]
        spec = Network(batch_size=int(rng.integers(1, 600)))
        route = routes.choose_route(spec, widths, Link.SOFTMAX, 100_000, 1)
        if isinstance(route.program, routes.Bucket) or route.program.large:
            shapes |= {route.rows, *route.widths}
    assert {256, 512} <= shapes <= {1, 16, 32, 64, 96, 128, 192, 256, 384, 512}


def test_batches_cover_each_fit_once_and_spread_the_long_ones():
    data = noisy(folds=5)
    units = FAMILY.batches([Network(epochs=1), Network(epochs=5_000)], data)
    assert [(unit.specs, unit.folds) for unit in units] == [
        ([0], [0, 1, 2, 3, 4]),
        *[([1], [fold]) for fold in range(5)],
    ]


def test_planning_and_exporting_a_saved_model_do_not_load_tensorflow(tmp_path, pytestconfig):
    np.savez(tmp_path / "saved.npz", **scored(Network(epochs=1), noisy()).saved)
    script = f"""
import sys, numpy as np
from schemas.candidates import Network
from tests.training_data import make_data
from engine.context import never_cancelled
from engine.families.network import FAMILY, fitting as network
data, spec = make_data(np.eye(4), np.arange(4.0)), Network()
FAMILY.batches([spec], data), network.transforms([spec], data)
model = network.fit(spec, data, np.load({str(tmp_path / "saved.npz")!r}), never_cancelled)
model.predict(data.table, np.arange(4)), model.files()
assert not {{"tensorflow", "keras"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath)


def test_warming_up_prints_nothing_and_leaves_keras_unloaded(pytestconfig):
    script = """
import sys
from engine.families.network import FAMILY
FAMILY.warm_up(compile_ahead=True)
assert not {"keras", "pandas", "matplotlib"} & sys.modules.keys()
print("still connected", file=sys.stderr)
"""
    command = [sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (ended.stdout, ended.stderr) == ("", "still connected\n")
