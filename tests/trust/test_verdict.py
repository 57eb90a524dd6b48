"""One verdict that nothing else in the result contradicts, and advice that agrees with it."""

import re
import time

import numpy as np
import pandas as pd
import pytest

from benchmarks import trust_advice
from engine.context import never_cancelled
from engine.diagnosis.changes import higher_degree
from engine.diagnosis.curve import learning_curve
from engine.diagnosis.evidence import Evidence, Growth
from engine.diagnosis.experiments import Experiments
from engine.diagnosis.verdict import MUTED, verdict
from engine.evaluation import cv_results
from engine.evaluation.cut_short import search_cut_short
from engine.evaluation.cv_results import trial
from engine.evaluation.leaderboard import skipped
from engine.job import JobRunner
from engine.rehearsal import run_here
from engine.search.units import fit_seconds
from engine.wording import figure
from schemas.candidates import Polynomial
from schemas.diagnosis import CurvePoint
from schemas.limits import Limits
from schemas.results import Candidate
from service.reports.summary import Summary
from tests.inline import job_for, plan_for, rows_of, run_inline

LINE = [{"family": "polynomial"}]
SIDES = {"method": "column", "column": "side"}


def noisy_line(rows, slope=1.0, seed=0):
    x, other, noise = np.random.default_rng(seed).normal(size=(3, rows))
    side = np.resize(["train"] * 3 + ["cv", "test"], rows)
    return pd.DataFrame({"x": x, "other": other, "y": slope * x + noise, "side": side})


def result_of(frame, **spec):
    return run_inline(frame, **{"target": "y", "candidates": LINE, "split": SIDES} | spec).result


def findings(result):
    return {each.code: each for each in result.findings}


def tries(result):
    return {each.action: each for each in result.diagnosis.actions if each.advice == "try"}


@pytest.mark.parametrize("metric", ["half_mse", "rmse", "mae"])
def test_a_small_r_squared_is_a_weak_signal_under_every_metric(metric):
    # R² is slope² / (1 + slope²): 0.08, and then 0.34.
    weak = result_of(noisy_line(6000, 0.3), metric=metric)
    assert (weak.diagnosis.verdict, list(tries(weak))) == ("weak_signal", ["more_features"])
    assert result_of(noisy_line(6000, 0.72), metric=metric).diagnosis.verdict == "good_fit"


def test_the_constant_is_scored_on_the_test_rows_unless_they_are_sealed():
    frame = noisy_line(500)
    train, test = frame.y[frame.side == "train"], frame.y[frame.side == "test"]
    baseline, square = result_of(frame).baseline, np.square(test - train.mean()).mean()
    assert (baseline.test_error, baseline.test_rmse) == pytest.approx((square / 2, square**0.5))

    baseline = result_of(frame.assign(y=np.where(frame.y > 0.5, "high", "low"))).baseline
    assert baseline.test_accuracy == pytest.approx((test <= 0.5).mean())
    assert baseline.test_error == pytest.approx((test > 0.5).mean())

    sealed = result_of(frame, score_test=False).baseline
    assert sealed.test_error is sealed.test_rmse is None


@pytest.mark.parametrize("slope_on_test", [-1.0, 1.8], ids=["beaten", "far above cv"])
def test_the_test_rows_can_mute_a_verdict_but_change_no_advice(slope_on_test):
    frame = noisy_line(2000, 3.0)
    moved = frame.assign(y=frame.y.where(frame.side != "test", noisy_line(2000, slope_on_test).y))
    before, after = result_of(frame), result_of(moved)
    assert (before.diagnosis.verdict, before.findings) == ("good_fit", [])
    assert (after.diagnosis.verdict, list(findings(after))) == ("unclear", ["test_disagrees"])
    assert findings(after)["test_disagrees"].spec is None
    assert after.diagnosis.actions == before.diagnosis.actions
    sealed = result_of(moved, score_test=False)
    assert (sealed.diagnosis.verdict, sealed.findings) == ("good_fit", [])


def test_a_leak_leaves_no_verdict():
    frame = noisy_line(300).assign(tax=lambda frame: frame.y / 5)
    result = result_of(frame, features=["x", "tax"])
    assert "target_leak" in findings(result)
    assert result.diagnosis.verdict == "unclear" and "leak" in result.diagnosis.summary


def test_a_label_that_is_never_predicted_is_no_good_fit_and_its_spec_comes_next():
    frame = noisy_line(3000, 5.0)
    labels = np.where(frame.y > 0, "high", "low")
    frame["y"] = np.where(frame.index % 51 == 0, "odd", labels)
    summary = trust_advice.finished(frame, target="y", candidates=LINE, split=SIDES)
    assert summary.result.diagnosis.verdict == "unclear" and not summary.is_good_news
    assert summary.next_job.spec == findings(summary.result)["class_never_predicted"].spec


def test_a_spec_with_another_metric_drops_the_goal_that_was_for_the_old_one():
    frame = noisy_line(1000).assign(y=lambda frame: np.where(frame.index % 11, "good", "bad"))
    spec = findings(result_of(frame, goal_error=0.02))["class_never_predicted"].spec
    assert (spec["metric"], spec["goal_error"]) == ("log_loss", None)


def listed(fitted=0, beaten=0, late=0):
    plain = Candidate(id="c", spec=Polynomial(), state="fitted")
    lost = skipped(plain, "It was clearly worse than c1 on the first fold.")
    return [plain] * fitted + [lost] * beaten + [skipped(plain)] * late


def one_second(specs):
    return len(specs)


def test_only_losing_to_the_clock_cuts_a_search_short():
    frame = noisy_line(50)
    auto, _ = plan_for(frame, target="y", time_limit=30)
    assert not search_cut_short(auto, listed(fitted=10, beaten=27), one_second)
    assert not search_cut_short(auto, listed(fitted=50, late=10), one_second)
    assert search_cut_short(auto, listed(fitted=10, late=27), one_second).spec["time_limit"] == 120

    grid, _ = plan_for(frame, target="y", candidates=[LINE[0] | {"degree": [1, 2, 3, 4]}])
    assert not search_cut_short(grid, listed(fitted=4), one_second)
    assert search_cut_short(grid, listed(fitted=3, late=1), one_second)


def test_more_time_stays_within_the_operators_limit():
    plan, _ = plan_for(noisy_line(50), target="y", time_limit=30)
    near, reached = (plan.model_copy(update={"limits": Limits(max_time_limit=n)}) for n in (45, 30))
    assert search_cut_short(near, listed(fitted=1, late=9), one_second).spec["time_limit"] == 45
    assert search_cut_short(reached, listed(fitted=1, late=9), one_second).spec is None


def test_beijings_air_on_a_busy_machine_asks_for_more_time_first(shared_data):
    frame = pd.read_csv(shared_data / "real" / "beijing_pm25.csv").drop(columns="No")
    job = JobRunner(*plan_for(frame, target="pm2.5"))
    run_inline(noisy_line(50), target="y", candidates=[{"family": "boosting"}], diagnose=False)
    # A tenth of one core.
    result = run_here(job, clock=lambda: 10 * time.process_time()).result
    summary = Summary(job.plan.spec, result, result.selected)
    assert result.diagnosis.verdict != "good_fit" and not summary.is_good_news
    assert summary.next_step.title == "Allow more time"
    assert summary.next_job.spec["time_limit"] == 120
    assert len(result.diagnosis.actions) == 6


def test_medical_costs_are_no_good_fit(shared_data):
    frame = pd.read_csv(shared_data / "pitfalls" / "medical_costs.csv")
    outcome = run_inline(frame, target="meddol", candidates=LINE, split={"folds": 5})
    rows, result = rows_of(outcome), outcome.result
    misses = frame.meddol[rows.part == "test"] - frame.meddol[rows.part == "train"].mean()
    assert result.baseline.test_error == pytest.approx(np.square(misses).mean() / 2)
    assert result.diagnosis.verdict == "weak_signal"
    assert not Summary(
        plan_for(frame, target="meddol")[0].spec, result, result.selected
    ).is_good_news

    more_data = result.diagnosis.actions[0]
    before, after = re.search(r"from (\S+) to about (\S+):", more_data.evidence).groups()
    assert (before, after) == (figure(result.selected.cv_error), figure(more_data.expected_error))
    assert more_data.expected_error <= result.selected.cv_error


def test_the_verdict_on_loans_agrees_with_its_findings(client, shared_data):
    table = client.upload(shared_data / "pitfalls" / "loans.csv")
    candidates = [{"family": "polynomial", "lambda": 1000}]
    spec = {"target": "Class", "metric": "balanced_error_rate", "candidates": candidates}

    at_even_odds = client.succeed(table, **spec, decision={"threshold": 0.5})["result"]
    assert "no_better_than_baseline" in {each["code"] for each in at_even_odds["findings"]}
    assert at_even_odds["diagnosis"]["verdict"] not in ("good_fit", "weak_signal")

    tuned = client.succeed(table, **spec)["result"]
    assert {each["code"] for each in tuned["findings"]}.isdisjoint(MUTED)
    assert tuned["baseline"]["test_error"] == pytest.approx(0.5)
    assert tuned["selected"]["test_error"] < 0.4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["polynomial", "boosting"])
def test_advice_on_ozone_rests_on_all_ten_folds(shared_data, family, seed):
    frame = pd.read_csv(shared_data / "pitfalls" / "ozone.csv").astype({"Ozone": float})
    split = {"folds": 10, "seed": seed}
    result = run_inline(frame, target="Ozone", candidates=[{"family": family}], split=split).result
    assert "of the cv rows" not in result.diagnosis.summary
    for action in tries(result).values():
        assert not re.search("of the (cv rows|table)", action.evidence)
        if action.spec:
            assert f"from {figure(result.selected.cv_error)} to" in action.evidence
            assert "Temp" in action.spec["candidates"][0].get("features", ["Temp"])


@pytest.mark.parametrize(("conclusive", "expected"), [(True, "high_variance"), (False, "unclear")])
def test_a_verdict_rests_on_no_curve_that_is_too_rough_for_advice(conclusive, expected):
    job = job_for(noisy_line(600, 3.0), target="y", candidates=[{"family": "forest", "trees": 5}])
    data = job.prepared.data
    winner = trial({"c1": job.plan.listed[0]}, data.folds, data, never_cancelled)["c1"]
    point = CurvePoint(rows=100, train_error=0, cv_error=1)
    evidence = Evidence(
        data, job.plan.spec, winner, cv_results.baseline(data).cv_error, lambda _: True
    )
    evidence.learnt, evidence.growth = True, Growth(0.3, 0.05, point, point, conclusive)
    assert verdict(evidence)[0] == expected


@pytest.mark.parametrize(("method", "conclusive"), [("random", True), ("time", False)])
def test_a_curve_on_a_short_stretch_of_time_is_too_rough(method, conclusive):
    forest = [{"family": "forest", "trees": 10}]
    split = {"method": method, "folds": 3}
    job = job_for(noisy_line(20_000), target="y", candidates=forest, split=split)
    data, (spec,) = job.prepared.data, job.plan.listed
    winner = trial({"c1": spec}, data.folds, data, never_cancelled)["c1"]
    # Too little for a curve up to all the rows.
    experiments = Experiments(data, winner, 0.8 * fit_seconds(spec, data), never_cancelled)
    _, growth = learning_curve(experiments)
    assert growth.larger.rows < experiments.rows and growth.conclusive == conclusive


def test_a_try_never_treats_the_opposite_fault():
    # A line misses the square, and its useless columns cost it a little as well.
    x = np.random.default_rng(1).normal(size=(1500, 50))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] ** 2 + 0.3 * np.sin(99 * x[:, 1]))
    result = result_of(frame, split={"folds": 5})
    assert (result.diagnosis.verdict, list(tries(result))) == ("high_bias", ["polynomial_features"])
    fewer = next(each for each in result.diagnosis.actions if each.action == "fewer_features")
    assert fewer.advice == "unknown" and "underfits" in fewer.evidence


def test_what_was_not_tried_says_so():
    result = result_of(noisy_line(500).drop(columns="other"))
    evidence = {each.action: each.evidence for each in result.diagnosis.actions}
    assert evidence["decrease_lambda"] == "Not tried: lambda is 0 already."
    assert evidence["fewer_features"] == "Not tried: it uses one feature only."

    too_few = trust_advice.finished(noisy_line(15), target="y", candidates=LINE)
    assert too_few.why_no_step == "None of the six usual steps was tried."


def test_a_polynomial_in_place_of_trees_is_sized_without_their_derived_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 6)), columns=[*"abcdey"])
    job = job_for(frame, target="y", candidates=[{"family": "boosting", "paired_columns": 5}])
    changes = higher_degree(job.plan.listed[0], job.prepared.data)
    # Five columns make 20 and 55 terms.
    assert [each.spec.degree for each in changes] == [2, 3]


def test_what_is_suggested_for_a_blend_beats_the_blend():
    frame = noisy_line(1500).assign(y=lambda frame: frame.y + frame.other**2)
    members = [{"family": "polynomial", "features": ["x"]}]
    members.append({"family": "polynomial", "features": ["other"], "degree": 2})
    result = result_of(
        frame, split={"folds": 3}, candidates=[{"family": "blend", "members": members}]
    )
    for action in tries(result).values():
        if action.spec:
            followed = result_of(frame, split={"folds": 3}, candidates=action.spec["candidates"])
            assert followed.selected.test_error < result.selected.test_error
    assert "more_features" in tries(result)
    evidence = {each.action: each.evidence for each in result.diagnosis.actions}
    assert "for the polynomial member, lambda is 0" in evidence["decrease_lambda"]


def test_following_the_first_try_on_real_tables_seldom_does_harm():
    """A quick version of benchmarks/trust_advice.py, with the same target."""
    attempts = ["A line, one cv set", "A line, 10 folds", "Degree 2, 5 folds"]
    ratios = [each.ratio for each in trust_advice.cases(attempts) if each.ratio is not None]
    assert len(ratios) >= 20
    assert np.mean(np.array(ratios) > trust_advice.HARM) <= 0.05
