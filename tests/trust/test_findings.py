import numpy as np
import pandas as pd
import pytest

from engine.data.preparation import prepare
from engine.evaluation.findings import before_search
from tests.inline import plan_for, run_inline

LINE = [{"family": "polynomial", "lambda": 0.1}]
RANDOM = {"method": "random"}
OURS = {"target_leak", "time_ordered", "no_better_than_baseline", "class_never_predicted"}


def found(frame, **spec):
    """The findings about the table, by code."""
    plan, parquet = plan_for(frame, **{"target": "y", "candidates": LINE} | spec)
    return {each.code: each for each in before_search(prepare(plan, parquet).data, plan.spec)}


def honest(rows=400, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=2 * frame.a + frame.b + noise * random.normal(size=rows)), random


REGRESSION_LEAKS = {
    "other units": lambda y, random: (1.8 * y + 32).round(1),
    "a noisy copy": lambda y, random: y + 0.1 * random.normal(size=len(y)),
    "an exponential": lambda y, random: np.exp(y),
    "a copy with blanks": lambda y, random: y.where(random.random(len(y)) < 0.6),
    "a code for each value": lambda y, random: pd.cut(y, 60, labels=False).map("band {}".format),
}
CLASS_LEAKS = {
    "another name": lambda y, random: y.map({0: "stayed", 1: "left"}),
    "finer reasons": lambda y, random: (2 * random.integers(6, size=len(y)) + y).map("r{}".format),
    "a score": lambda y, random: y + random.random(len(y)),
    "blank for one class": lambda y, random: pd.Series(random.random(len(y))).where(y == 1),
    "a few slips": lambda y, random: y ^ (np.arange(len(y)) % 200 == 0),
}


@pytest.mark.parametrize("kind", [*REGRESSION_LEAKS, *CLASS_LEAKS])
def test_a_column_made_from_the_target_is_named(kind):
    frame, random = honest()
    if kind in CLASS_LEAKS:
        frame["y"] = (frame.y > 1).astype(int)
    frame["leak"] = (REGRESSION_LEAKS | CLASS_LEAKS)[kind](frame.y, random)
    finding = found(frame)["target_leak"]
    assert finding.columns == ["leak"]
    assert finding.spec["features"] == list("abcd")


@pytest.mark.parametrize("classes", [False, True])
def test_parts_of_the_target_are_named_together(classes):
    frame, random = honest(1000)
    frame["first"] = frame.y / 2 + 2 * random.normal(size=1000)
    frame["second"] = frame.y - frame["first"]
    if classes:
        frame["y"] = (frame.y > 0.5).astype(int)
    else:
        frame.loc[::20, "first"] = np.nan
    assert found(frame)["target_leak"].columns == ["first", "second"]


def test_a_leak_is_found_among_two_thousand_columns():
    x = np.random.default_rng(0).normal(size=(400, 2000))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 7] - 2 * x[:, 1500])
    assert found(frame)["target_leak"].columns == ["x7", "x1500"]
    assert not found(frame.assign(y=x[::-1, 0]))


def test_a_leak_that_no_candidate_uses_is_no_leak():
    frame, _ = honest()
    candidates = [{"family": "polynomial", "features": [["a"], ["a", "b"]]}]
    assert not found(frame.assign(leak=frame.y), candidates=candidates)


@pytest.mark.parametrize("rows", [20, 60, 400, 3000])
def test_honest_tables_with_little_noise_raise_nothing(rows):
    for seed in range(3):
        frame, random = honest(rows, noise=0.02, seed=seed)
        assert not found(frame)
        assert not found(frame.assign(y=3 * frame.a + 0.1 * random.normal(size=rows)))
        assert not found(frame.assign(y=(frame.y > 0).astype(int)))
        assert not found(frame.sort_values("y"))
        x = np.linspace(0, 6, rows)
        assert not found(pd.DataFrame({"x": x, "y": np.sin(x) + 0.01 * frame.a}))


def test_drift_along_a_date_is_found_in_a_shuffled_file():
    frame, random = honest(1000)
    frame["day"] = pd.date_range("2020-01-01", periods=1000)
    assert not found(frame)
    frame["y"] += 0.3 * random.normal(size=1000).cumsum()
    finding = found(frame.sample(frac=1, random_state=0))["time_ordered"]
    assert finding.columns == ["day"]
    assert (finding.spec["split"]["method"], finding.spec["split"]["column"]) == ("time", "day")
    assert not found(frame, split={"method": "time", "column": "day"})


def codes(frame, **spec):
    result = run_inline(frame, target="y", diagnose=False, **spec).result
    return {each.code: each for each in result.findings}


def test_the_best_of_many_on_pure_noise_is_no_better_than_the_baseline():
    subsets = [{"family": "polynomial", "features": [[f"x{index}"] for index in range(20)]}]
    for seed in range(5):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(200, 20))).add_prefix("x")
        frame["y"] = random.normal(size=200)
        assert set(codes(frame, candidates=subsets)) == {"no_better_than_baseline"}


def test_a_low_error_rate_from_unbalanced_classes_is_called_out():
    frame, random = honest(2000)
    frame["y"] = np.where(random.random(2000) < 0.03, "fraud", "fine")
    finding = codes(frame, candidates=LINE)["class_never_predicted"]
    assert "'fraud'" in finding.message and finding.spec["metric"] == "log_loss"
    # A forest predicts the rare class on the rows that it has learnt, and on no others.
    assert "class_never_predicted" in codes(frame, candidates=[{"family": "forest", "trees": 40}])


def findings_of(job):
    return {each["code"]: each for each in job["result"]["findings"] if each["code"] in OURS}


def test_bike_rentals_leak_through_their_two_parts(client, shared_data):
    table = client.upload(shared_data / "real" / "bike_sharing_hour.csv")
    listed = {"features": ["dteday", "hr", "temp", "casual", "registered"], "split": RANDOM}
    job = client.succeed(table, target="cnt", candidates=LINE, diagnose=False, **listed)
    findings = findings_of(job)
    assert findings["target_leak"]["columns"] == ["casual", "registered"]
    for code, finding in findings.items():
        assert code not in findings_of(client.succeed(table, **finding["spec"]))


def test_a_random_split_flatters_beijings_air(client, shared_data):
    table = client.upload(shared_data / "real" / "beijing_pm25.csv")
    job = client.succeed(table, target="pm2.5", split=RANDOM, candidates=LINE, diagnose=False)
    assert set(findings_of(job)) == {"time_ordered"}
    by_time = client.succeed(table, **findings_of(job)["time_ordered"]["spec"])
    assert by_time["spec"]["split"]["method"] == "time"
    assert "time_ordered" not in findings_of(by_time)


@pytest.mark.parametrize(
    ("name", "target"),
    [("concrete", "strength"), ("insurance", "charges"), ("phoneme", "column_6")],
)
def test_sound_tables_raise_nothing(client, shared_data, name, target):
    candidates = [{"family": "polynomial", "degree": [1, 2], "lambda": 0.1}]
    table = shared_data / "real" / f"{name}.csv"
    assert not findings_of(client.succeed(table, target=target, candidates=candidates))
