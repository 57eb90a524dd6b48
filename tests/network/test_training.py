"""Early stopping, divergence, repeatability and the division of the work."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from schemas.candidates import Network
from tests.studies import make_study, make_table
from worker.engine.families import network
from worker.engine.families.base import Failure, Fit, no_pulse
from worker.engine.families.network import routes
from worker.engine.families.network.examples import Examples
from worker.engine.families.network.layers import Layer, Link
from worker.engine.families.network.planning import route_for
from worker.engine.families.network.stopping import stop_early
from worker.engine.study import Fold

SMALL, WIDE = [12, 8], [48, 40]


def noisy(rows=300, inputs=4, noise=0.3, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    return make_study(x, x[:, 0] + np.abs(x[:, 1]) + noise * rng.normal(size=rows), **options)


def scored(spec, study, pulse=no_pulse):
    (fit,) = network.score([spec], study.folds[:1], study, pulse)
    return fit


def cv_error(spec, study):
    fit = scored(spec, study)
    return study.error(fit.fold.cv, fit.cv_predictions)


def same_model(one, other):
    return all(np.array_equal(one.saved[name], other.saved[name]) for name in one.saved)


class Stop(BaseException):
    pass


def stop_after(pulses):
    left = iter(range(pulses))

    def pulse():
        if next(left, None) is None:
            raise Stop

    return pulse


def test_early_stopping_ends_an_overfitting_run_and_keeps_the_good_weights():
    study = noisy(rows=1_200, inputs=20, noise=1)
    spec = Network(hidden=WIDE, learning_rate=0.01, epochs=150)
    endless = spec.replace(early_stopping=True, epochs=1_000_000)
    stopped, overfitted = scored(endless, study, stop_after(1_000)), scored(spec, study)
    # The noise alone gives a half MSE of 0.5, so a much lower train error is memory.
    assert overfitted.train_error < 0.1
    assert stopped.train_error > 0.2
    assert cv_error(endless, study) < 0.85 * cv_error(spec, study)


def test_early_stopping_returns_the_best_weights_and_not_the_last():
    from worker.engine.families.network.descent import descending

    rng, spec = np.random.default_rng(0), Network(epochs=1_000)
    x = np.linspace(-1, 1, 32, dtype=np.float32)[:, None]
    # A line learns a slope of 1 from 0, a thousandth a step. The rows set aside want 0.1.
    taught, aside = (Examples(x, slope * x[:, 0], Link.IDENTITY) for slope in (1, 0.1))
    start = [Layer(np.zeros((1, 1), np.float32), np.zeros(1, np.float32))]
    route = routes.plain_route(spec, [1, 1], Link.IDENTITY, len(x))
    with descending(spec, start, taught, route, rng, no_pulse) as descent:
        (kept,), (last,) = stop_early(descent, start, aside), descent.layers()
    assert kept.kernel.item() == pytest.approx(0.1, abs=0.01)
    assert 0.3 < last.kernel.item() < 0.6


def test_early_stopping_ends_on_separable_classes():
    x = np.random.default_rng(0).normal(size=(200, 2))
    x[:, 0] += np.sign(x[:, 0])
    study = make_study(x, (x[:, 0] > 0).astype(int), metric="error_rate")
    spec = Network(hidden=SMALL, learning_rate=0.01, epochs=1_000_000, early_stopping=True)
    assert scored(spec, study, stop_after(1_000)).train_error == 0


def test_early_stopping_is_not_swayed_by_the_cv_rows():
    study = noisy()
    x = np.column_stack(list(study.table.columns.values()))
    y = study.y.copy()
    x[study.final.cv] *= -30
    y[study.final.cv] = 1e6
    spec = Network(hidden=SMALL, epochs=40, early_stopping=True)
    assert same_model(scored(spec, study), scored(spec, replace(study, table=make_table(x), y=y)))


def test_early_stopping_still_learns_a_class_that_only_the_latest_rows_have():
    y = np.append(np.arange(95) % 2, [2] * 5)
    study = replace(make_study(np.eye(3)[y], y, cv=0), ordered=True)
    spec = Network(hidden=SMALL, learning_rate=0.02, early_stopping=True, epochs=100)
    model = network.fit(spec, study, None, no_pulse)
    assert model.predict(study.table, np.array([0, 1, 99])).argmax(axis=1).tolist() == [0, 1, 2]


def test_early_stopping_with_a_single_group_trains_on_all_of_it():
    study = replace(noisy(), groups=np.zeros(300, int))
    spec = Network(hidden=SMALL, learning_rate=0.01, epochs=40, early_stopping=True)
    assert cv_error(spec, study) < 0.1


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("hidden", [SMALL, WIDE])
@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_diverging_fit_fails_early_and_the_next_is_fitted(rate, hidden, early_stopping):
    study = noisy()
    wild = Network(hidden=hidden, learning_rate=rate, epochs=2_000, early_stopping=early_stopping)
    sound = wild.replace(learning_rate=0.01, epochs=5)
    failure, fit = network.score([wild, sound], study.folds, study, no_pulse)
    assert isinstance(failure, Failure)
    assert "learning_rate" in failure.reason
    assert int(failure.reason.split("by epoch ")[1].split()[0]) < 200
    assert same_model(fit, scored(sound, study))


def test_an_outlying_target_is_not_taken_for_divergence():
    study = noisy(rows=3_000)
    study.y[study.final.train[0]] = 1e9
    assert isinstance(scored(Network(hidden=SMALL, epochs=3), study), Fit)


@pytest.mark.parametrize("hidden", [SMALL, WIDE, [256, 256]])
def test_a_fit_is_the_same_bit_for_bit_whatever_ran_before_it(hidden):
    study, spec = noisy(), Network(hidden=hidden, epochs=5, batch_size=max(32, hidden[0] // 2))
    alone = scored(spec, study)
    with pytest.raises(Stop):
        scored(spec.replace(epochs=500), study, stop_after(3))
    *_, after_others = network.score([spec.replace(epochs=9), spec], study.folds, study, no_pulse)
    assert same_model(alone, after_others)
    assert not same_model(alone, scored(spec, replace(study, seed=2)))


def test_the_targets_unit_changes_only_the_unit_of_the_predictions():
    study, spec = noisy(), Network(hidden=SMALL, epochs=10, **{"lambda": 1})
    moved = scored(spec, replace(study, y=study.y * 1e6 + 1e12)).cv_predictions
    assert (moved - 1e12) / 1e6 == pytest.approx(scored(spec, study).cv_predictions, abs=1e-4)


def test_a_network_without_hidden_layers_is_ridge_regression_with_the_same_lambda():
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    study = noisy()
    spec = Network(hidden=[], learning_rate=0.01, epochs=1_000, batch_size=999, **{"lambda": 100})
    x, fold = np.column_stack(list(study.table.columns.values())), study.final
    ridge = make_pipeline(StandardScaler(), Ridge(100)).fit(x[fold.train], study.y[fold.train])
    assert scored(spec, study).cv_predictions == pytest.approx(ridge.predict(x[fold.cv]), abs=1e-3)


@pytest.mark.parametrize("present", [[1, 3], [0, 2, 3]])
def test_a_class_absent_from_a_fold_gets_no_probability(present):
    y = np.arange(200) % 4
    study = make_study(np.eye(4)[y], y)
    fold = Fold(0, np.flatnonzero(np.isin(y, present)), np.arange(4))
    spec = Network(hidden=SMALL, learning_rate=0.02, epochs=40)
    (fit,) = network.score([spec], [fold], study, no_pulse)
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
    study = noisy(rows=10_000, folds=5)

    def programs(epochs):
        spec, widths = Network(epochs=epochs), [4, 64, 32, 1]
        sizes = [len(fold.train) for fold in (*study.folds, study.final)]
        return {route_for(spec, widths, Link.IDENTITY, study, rows).program for rows in sizes}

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
    study = noisy(folds=5)
    units = network.batches([Network(epochs=1), Network(epochs=5_000)], study)
    assert [(unit.specs, unit.folds) for unit in units] == [
        ([0], [0, 1, 2, 3, 4]),
        *[([1], [fold]) for fold in range(5)],
    ]


def test_planning_and_exporting_a_saved_model_do_not_load_tensorflow(tmp_path, pytestconfig):
    np.savez(tmp_path / "saved.npz", **scored(Network(epochs=1), noisy()).saved)
    script = f"""
import sys, numpy as np
from schemas.candidates import Network
from tests.studies import make_study
from worker.engine.families.base import no_pulse
from worker.engine.families import network
study, spec = make_study(np.eye(4), np.arange(4.0)), Network()
network.batches([spec], study), network.transforms([spec], study)
model = network.fit(spec, study, np.load({str(tmp_path / "saved.npz")!r}), no_pulse)
model.predict(study.table, np.arange(4)), model.files()
assert not {{"tensorflow", "keras"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath)


def test_warming_up_prints_nothing_and_leaves_keras_unloaded(pytestconfig):
    script = """
import sys
from worker.engine.families import network
network.warm_up()
assert not {"keras", "pandas", "matplotlib"} & sys.modules.keys()
print("still connected", file=sys.stderr)
"""
    command = [sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (ended.stdout, ended.stderr) == ("", "still connected\n")
