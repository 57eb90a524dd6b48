import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from engine.context import never_cancelled
from engine.diagnosis import diagnose
from engine.evaluation.cv_results import trial
from engine.search.budget import OutOfTime
from schemas.diagnosis import ActionName
from schemas.results import Candidate
from schemas.spec import Spec
from tests.inline import run_inline
from tests.training_data import make_data

SIX = list(get_args(ActionName))


def polynomial(**parameters):
    return [{"family": "polynomial", **parameters}]


def linear(rows, columns=5, used=5, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=frame.iloc[:, :used].sum(axis=1) + random.normal(size=rows))


def diagnosed(frame, candidates, **spec):
    """The diagnosis, and its actions by name."""
    diagnosis = run_inline(frame, target="y", candidates=candidates, **spec).result.diagnosis
    assert [each.action for each in diagnosis.actions] == SIX
    return diagnosis, {each.action: each for each in diagnosis.actions}


def test_a_line_through_the_labs_curve_has_high_bias(client, shared_data):
    table = client.upload(shared_data / "lab" / "data_w3_ex1.csv")
    job = client.succeed(table, target="column_2", candidates=polynomial())
    diagnosis = job["result"]["diagnosis"]
    action = diagnosis["actions"][SIX.index("polynomial_features")]
    assert (diagnosis["verdict"], action["advice"]) == ("high_bias", "try")
    assert not job["result"]["findings"]

    better = client.succeed(table, **action["spec"])["result"]
    assert better["selected"]["cv_error"] == pytest.approx(action["expected_error"])
    assert better["diagnosis"]["verdict"] == "good_fit"


@pytest.mark.parametrize("seed", range(5))
def test_degree_four_on_noisy_lines_has_high_variance(seed):
    diagnosis, actions = diagnosed(linear(200, seed=seed), polynomial(degree=4))
    assert diagnosis.verdict == "high_variance"
    assert actions["increase_lambda"].advice == actions["more_data"].advice == "try"
    assert actions["increase_lambda"].spec["candidates"][0]["lambda"] > 0
    assert actions["polynomial_features"].advice != "try"


def test_the_right_model_on_plenty_of_rows_needs_nothing():
    diagnosis, actions = diagnosed(linear(3000), polynomial())
    assert diagnosis.verdict == "good_fit"
    assert {name for name in SIX if actions[name].advice != "skip"} == {"more_features"}
    # The noise has variance 1, and the metric is half of that.
    assert diagnosis.reference_error == pytest.approx(0.5, rel=0.15)
    assert [point.rows for point in diagnosis.learning_curve] == [225, 450, 900, 1800]


def test_the_estimate_for_more_data_follows_least_squares_theory():
    # On n rows and p normal columns, the expected error is the noise times 1 + p / (n - p - 1).
    expected = (1 + 40 / (4 * 300 - 41)) / (1 + 40 / (300 - 41))
    ratios = []
    for seed in range(4):
        diagnosis, actions = diagnosed(linear(500, 40, 40, seed), polynomial())
        ratios.append(actions["more_data"].expected_error / diagnosis.learning_curve[-1].cv_error)
    assert np.mean(ratios) == pytest.approx(expected, abs=0.05)


def test_useless_columns_are_dropped_and_useful_ones_kept():
    _, actions = diagnosed(linear(250, 50, 3), polynomial())
    assert actions["fewer_features"].advice == "try"
    kept = actions["fewer_features"].spec["candidates"][0]["features"]
    assert {"x0", "x1", "x2"} <= set(kept) and len(kept) < 25


def test_too_much_lambda_and_too_few_columns_are_bias():
    diagnosis, actions = diagnosed(linear(500), polynomial(**{"lambda": 1000}))
    assert (diagnosis.verdict, actions["decrease_lambda"].advice) == ("high_bias", "try")
    diagnosis, actions = diagnosed(linear(500), polynomial(features=["x0"]))
    assert (diagnosis.verdict, actions["more_features"].advice) == ("high_bias", "try")
    assert len(actions["more_features"].spec["candidates"][0]["features"]) == 5


def test_a_degree_beyond_a_losing_neighbour_is_found():
    frame = linear(600, 1, 0)
    frame["y"] += 3 * (frame.x0.clip(-2, 2) ** 3 - 2.5 * frame.x0)
    result = run_inline(frame, target="y", candidates=polynomial(degree=[1, 2])).result
    action = result.diagnosis.actions[SIX.index("polynomial_features")]
    assert action.advice == "try"


def test_a_neighbour_in_the_search_is_quoted():
    _, actions = diagnosed(linear(500), polynomial(degree=[1, 2]))
    assert actions["polynomial_features"].advice == "skip"
    assert "candidate c2" in actions["polynomial_features"].evidence


def test_the_goal_decides_whether_new_columns_are_needed():
    diagnosis, actions = diagnosed(linear(1000), polynomial(), goal_error=0.1)
    assert (diagnosis.verdict, actions["more_features"].advice) == ("high_bias", "try")
    diagnosis, actions = diagnosed(linear(1000), polynomial(), goal_error=0.8)
    assert (diagnosis.verdict, actions["more_features"].advice) == ("good_fit", "skip")


def test_pure_noise_asks_for_other_columns():
    diagnosis, actions = diagnosed(linear(1000, used=0), polynomial())
    assert (diagnosis.verdict, actions["more_features"].advice) == ("unclear", "try")


def test_an_exact_fit_needs_nothing_but_flawless_labels_prove_little():
    frame = linear(100, 1, 1)
    diagnosis, actions = diagnosed(frame.assign(y=2 * frame.x0**2), polynomial(degree=2))
    assert (diagnosis.verdict, actions["more_data"].advice) == ("good_fit", "skip")
    apart = frame.assign(x0=frame.x0 + np.sign(frame.x0), y=(frame.x0 > 0).astype(int))
    diagnosis, actions = diagnosed(apart, polynomial())
    assert (diagnosis.verdict, actions["more_data"].advice) == ("good_fit", "unknown")


@pytest.mark.parametrize(("rows", "split"), [(15, {}), (500, {"cv": 0})])
def test_without_enough_cv_rows_nothing_is_claimed(rows, split):
    diagnosis, actions = diagnosed(linear(rows), polynomial(), split=split)
    assert diagnosis.verdict == "unclear"
    assert {each.advice for each in actions.values()} == {"unknown"}


def test_a_blends_advice_names_its_stand_in_and_keeps_the_blend():
    frame = linear(400, 2, 2)
    frame["y"] += 2 * frame.x0 * frame.x1
    members = polynomial(features=["x0", "x1"]) + polynomial(features=["x0"])
    blend = [{"family": "blend", "members": members}]
    diagnosis, actions = diagnosed(frame, blend, split={"folds": 3})
    action = actions["polynomial_features"]
    assert action.advice == "try" and "the blend's polynomial member" in diagnosis.summary
    candidates = Spec.model_validate(action.spec).model_dump()["candidates"]
    assert candidates[0]["members"][-1]["degree"] > 1


@pytest.mark.parametrize(
    "split", [{"folds": 4}, {"method": "time"}, {"method": "group", "column": "g"}]
)
@pytest.mark.parametrize("family", [{"family": "boosting", "iterations": 10}, *polynomial()])
def test_every_split_and_kind_of_column_gets_the_same_diagnosis_twice(split, family):
    frame = linear(300, 2, 2)
    frame = frame.assign(
        y=np.digitize(frame.y, [-1, 1]),
        x0=frame.x0.where(frame.index % 9 > 0),
        g=(frame.index % 20).astype(str),
    )
    first, second = (diagnosed(frame, [family], split=split)[0] for _ in range(2))
    assert first == second
    assert len(first.learning_curve) >= 3 and first.reference_error is not None
    assert not any("failed" in each.evidence for each in first.actions)


def diagnose_directly(frame, budget, check_cancelled):
    spec = {"target": "y", "candidates": polynomial(degree=2)}
    result = run_inline(frame[:100], diagnose=False, **spec).result
    data = make_data(dict(frame.drop(columns="y")), frame.y)
    winner = trial({"c1": result.selected.spec}, data.folds, data, never_cancelled)["c1"]
    result = result.model_copy(
        update={"candidates": [Candidate(id="c1", spec=result.selected.spec)]}
    )
    return diagnose(data, Spec(**spec), result, winner, budget, check_cancelled, lambda _: True)


def test_what_was_measured_before_the_deadline_is_kept():
    calls = []
    whole = diagnose_directly(linear(400), 0.2, lambda: calls.append(1))
    calls.pop()

    def running_out():
        if not calls:
            raise OutOfTime
        calls.pop()

    cut = diagnose_directly(linear(400), 0.2, running_out)
    assert cut.learning_curve == whole.learning_curve
    late = cut.actions[SIX.index("polynomial_features")]
    assert late.advice == "unknown" and "time limit" in late.evidence


def test_a_small_budget_fits_samples_and_no_budget_fits_nothing():
    frame = linear(100_000, 10, 10)
    sampled = diagnose_directly(frame, 0.03, never_cancelled)
    assert sampled.learning_curve[-2].rows < 37_500 and sampled.learning_curve[-1].rows == 75_000
    assert sampled.actions[0].advice == "skip"
    nothing = diagnose_directly(frame[:1000], 0.0, lambda: pytest.fail("something was fitted"))
    assert nothing.verdict == "unclear" and len(nothing.learning_curve) == 1


def test_the_engine_and_the_api_load_no_model_library_until_it_is_used():
    script = (
        "import sys, engine.job, service.app;"
        "print([name for name in ('tensorflow', 'lightgbm', 'sklearn') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_an_error_that_is_nothing_beside_the_baseline_needs_no_advice():
    frame = linear(2_000).assign(y=lambda frame: frame.x0 * frame.x1)
    model = polynomial(degree=2, **{"lambda": 0.01})
    diagnosis, actions = diagnosed(frame, model)
    assert diagnosis.verdict == "good_fit"
    assert {each.advice for each in actions.values()} == {"skip"}
    _, actions = diagnosed(frame, model, goal_error=1e-14)
    assert actions["decrease_lambda"].advice == "try"


def test_a_bias_that_no_power_cures_still_has_something_to_try(client, shared_data):
    """Charges depend on BMI for smokers alone, and indicators are never crossed with numbers."""
    job = client.succeed(
        shared_data / "real" / "insurance.csv", target="charges", candidates=polynomial()
    )
    diagnosis = job["result"]["diagnosis"]
    assert diagnosis["verdict"] == "high_bias"
    tries = [each["action"] for each in diagnosis["actions"] if each["advice"] == "try"]
    assert tries == ["more_features"]
