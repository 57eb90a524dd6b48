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
from engine.families.network.descent import descending
from engine.families.network.examples import Examples
from engine.families.network.layers import Layer, Link
from engine.families.network.planning import route_for
from engine.families.network.stopping import DivergenceError, run_to_end, stop_early
from engine.search import costs
from schemas.candidates import Network
from tests.training_data import make_data, make_table

network = FAMILY.fitter()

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


def line(slopes, weights=(1,)):
    """32 points on a line of each slope."""
    x = np.linspace(-1, 1, 32, dtype=np.float32)
    inputs, targets = np.tile(x, len(slopes))[:, None], np.outer(slopes, x).ravel()
    return Examples(inputs, targets, np.repeat(weights, 32).astype(float), Link.IDENTITY)


FLAT = [Layer(np.zeros((1, 1), np.float32), np.zeros(1, np.float32))]


def learning_a_line(spec, examples):
    route, rng = routes.Route("graph", (1, 1), spec.batch_size), np.random.default_rng(0)
    return descending(network.programs, spec, FLAT, examples, route, rng, never_cancelled)


@pytest.mark.parametrize("aside", [line([0.1]), line([0, 1], weights=[9, 1])])
def test_early_stopping_returns_the_best_weights_and_not_the_last(aside):
    # A line learns a slope of 1 from 0, a thousandth a step. The rows set aside want 0.1.
    with learning_a_line(Network(epochs=1_000), line([1])) as descent:
        (kept,), (last,) = stop_early(descent, FLAT, aside), descent.layers()
    assert kept.kernel.item() == pytest.approx(0.1, abs=0.01)
    assert 0.3 < last.kernel.item() < 0.6


def test_divergence_is_judged_on_the_weighted_loss():
    # One step reaches a slope of 1,000. It suits the second line, and ruins the first.
    spec, slopes = Network(epochs=1, batch_size=64, learning_rate=1_000), [1, 1_000]
    with learning_a_line(spec, line(slopes, weights=[1, 1])) as descent:
        assert run_to_end(descent, FLAT)[0].kernel.item() == pytest.approx(1_000, rel=0.01)
    with (
        learning_a_line(spec, line(slopes, weights=[1, 1e-6])) as descent,
        pytest.raises(DivergenceError),
    ):
        run_to_end(descent, FLAT)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_rows_of_no_weight_change_nothing(early_stopping):
    data = noisy(weights=np.arange(300) % 3)
    x, y = np.column_stack(list(data.table.columns.values())), data.y.copy()
    x[::3] *= 50
    y[::3] = 1e9
    spec = Network(hidden=SMALL, epochs=10, knots=4, early_stopping=early_stopping)
    assert same_model(scored(spec, data), scored(spec, replace(data, table=make_table(x), y=y)))


def test_whole_number_weights_scale_and_place_knots_as_repeated_rows_do():
    rng, spec = np.random.default_rng(0), Network(hidden=[], epochs=1, knots=5)
    x, y, counts = rng.normal(size=(90, 2)), rng.normal(size=90), rng.integers(0, 5, 90)
    weighted = make_data(x, y, cv=0, weights=counts)
    repeated = make_data(x.repeat(counts, axis=0), y.repeat(counts), cv=0)
    one, other = (network.fit(spec, each, None, never_cancelled) for each in (weighted, repeated))
    scale, hinges = one.transforms().steps
    wanted_scale, wanted_hinges = other.transforms().steps
    assert scale.mean + scale.scale == pytest.approx(wanted_scale.mean + wanted_scale.scale)
    assert hinges.knots == pytest.approx(wanted_hinges.knots)
    targets = y.repeat(counts)
    assert (one.coding.mean, one.coding.spread) == pytest.approx((targets.mean(), targets.std()))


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


@pytest.mark.parametrize("hidden", [SMALL, WIDE])
def test_a_fit_is_the_same_after_many_exports_have_cleared_tensorflows_kernels(hidden):
    data, spec = noisy(), Network(hidden=hidden, epochs=5)
    before = scored(spec, data)
    for _ in range(40):
        network.fit(spec, data, before.saved, never_cancelled)
    assert same_model(before, scored(spec, data))


def test_the_targets_unit_changes_only_the_unit_of_the_predictions():
    data, spec = noisy(), Network(hidden=SMALL, epochs=10, **{"lambda": 1})
    moved = scored(spec, replace(data, y=data.y * 1e6 + 1e12)).cv_predictions
    assert (moved - 1e12) / 1e6 == pytest.approx(scored(spec, data).cv_predictions, abs=1e-4)


@pytest.mark.parametrize("weights", [None, np.arange(300) % 4 * 2.5], ids=["plain", "weighted"])
def test_a_network_without_hidden_layers_is_ridge_regression_with_the_same_lambda(weights):
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data = noisy(weights=weights)
    spec = Network(hidden=[], learning_rate=0.01, epochs=1_000, batch_size=999, **{"lambda": 100})
    x, fold = np.column_stack(list(data.table.columns.values())), data.final
    own = data.weights[fold.train]
    ridge = make_pipeline(StandardScaler(), Ridge(100))
    ridge.fit(
        x[fold.train],
        data.y[fold.train],
        standardscaler__sample_weight=own,
        ridge__sample_weight=own,
    )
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


def test_a_call_into_tensorflow_is_short_or_takes_a_single_step():
    for hidden in ([8], [128, 128], [2048, 2048], [4] * 100):
        for batch in (1, 32, 4096, 1_000_000):
            spec = Network(hidden=hidden, batch_size=batch)
            route = routes.choose_route(spec, [30, *hidden, 1], 1_000_000, 1)
            steps, setup = route.steps_per_call, costs.seconds(route.work(0))
            assert steps == 1 or costs.seconds(route.work(steps)) - setup < 0.1


def test_only_a_long_job_compiles_and_its_folds_and_refit_share_the_program():
    data = noisy(rows=10_000, folds=5)

    def programs(epochs):
        spec, widths = Network(epochs=epochs), [4, 64, 32, 1]
        sizes = [len(fold.train) for fold in (*data.folds, data.final)]
        return {route_for(spec, widths, data, rows) for rows in sizes}

    assert all(len(programs(epochs)) == 1 for epochs in range(1, 200))
    assert programs(10).pop().backend == "graph"
    assert programs(200) == {routes.Route("xla", (16, 64, 32, 1), 32, compilations=2 / 5)}


def test_code_is_generated_only_for_a_bounded_list_of_shapes():
    rng, shapes = np.random.default_rng(0), set()
    for _ in range(2_000):
        widths = [rng.integers(1, 600), *rng.integers(1, 600, 2).tolist(), rng.choice([1, 5, 30])]
        spec = Network(batch_size=int(rng.integers(1, 600)))
        route = routes.choose_route(spec, widths, 100_000, 1)
        if route.backend != "graph":
            shapes |= {route.rows, *route.widths}
    assert {256, 512} <= shapes <= {1, 16, 32, 64, 96, 128, 192, 256, 384, 512}


def test_batches_cover_each_fit_once_and_spread_the_long_ones():
    data = noisy(folds=5)
    units = FAMILY.batches([Network(epochs=1), Network(epochs=5_000)], data)
    assert [(unit.specs, unit.folds) for unit in units] == [
        ([0], [0, 1, 2, 3, 4]),
        *[([1], [fold]) for fold in range(5)],
    ]


def test_planning_loads_no_tensorflow_and_warming_up_prints_only_its_notice(pytestconfig):
    script = """
import sys, numpy as np
from schemas.candidates import Network
from tests.training_data import make_data
from engine.families.network import FAMILY
FAMILY.batches([Network()], make_data(np.eye(4), np.arange(4.0)))
assert not {"tensorflow", "keras"} & sys.modules.keys()
FAMILY.warm_up(compile_ahead=True)
"""
    command = [sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (ended.returncode, ended.stdout) == (0, "")
    # TensorFlow writes that oneDNN is on before it reads its log level.
    lines = ended.stderr.splitlines()
    assert [each for each in lines if "oneDNN" not in each and "absl::" not in each] == []
