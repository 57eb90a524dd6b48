"""The split that `auto` chooses, and the leaks that leave."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from engine.rehearsal import run_here
from schemas.errors import ProblemError
from tests.inline import job_for, run_inline
from tests.tables import numbers_of

LINE = [{"family": "polynomial", "lambda": 0.1}]
TREES = [{"family": "boosting", "iterations": 40, "min_leaf_rows": 3}]


def settled(frame, **spec):
    """The spec as it was used, the findings of settling it by code, and the test rows."""
    job = job_for(frame, **{"target": "y", "candidates": LINE} | spec)
    test = job.prepared.test.tolist()
    return job.plan.spec, {each.code: each for each in job.plan.findings}, test


def chosen(frame, **spec):
    split = settled(frame, **spec)[0].split
    return split.method, split.column


def panel(entities=40, visits=6, effect=2.0, name="patient_id", seed=0):
    """Shuffled. `trait` is the entity's own, and says nothing of the target."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(entities), visits)
    x, noise = random.normal(size=(2, len(who)))
    frame = pd.DataFrame({name: who + 100, "trait": random.normal(size=entities)[who], "x": x})
    frame["y"] = x + effect * random.normal(size=entities)[who] + 0.3 * noise
    return frame.sample(frac=1, random_state=seed)


def drifting(days=300):
    random = np.random.default_rng(0)
    x = random.normal(size=days)
    day = pd.date_range("2020-01-01", periods=days)
    return pd.DataFrame({"day": day, "x": x, "y": x + random.normal(size=days).cumsum()})


@pytest.mark.parametrize("as_strings", [False, True])
@pytest.mark.parametrize("sign", ["name", "partner", "target", "traits"])
def test_each_sign_of_an_entity_splits_by_it(sign, as_strings):
    name = "userid" if sign == "name" else "c1"
    frame = panel(name=name)
    if sign == "partner":
        frame["c2"] = frame.groupby(name).cumcount()
    if sign == "target":
        frame["y"] = (frame.groupby(name).y.transform("mean") > 0).astype(int)
    if sign == "traits":
        frame = frame.sort_values(name)
    if as_strings:
        frame[name] = frame[name].map("e{}".format)
    spec, findings, test = settled(frame)
    assert (spec.split.method, spec.split.column) == ("group", name)
    assert name not in spec.features and findings["split_by_group"].columns == [name]
    ids = frame[name].to_numpy()
    assert not set(ids[test]) & set(np.delete(ids, test))


def test_what_only_looks_like_an_entity_stays_random():
    random = np.random.default_rng(0)
    a, b = np.divmod(np.arange(900), 30)
    grid = pd.DataFrame({"a": a, "b": b, "y": np.sin(a / 5) * 3 + b / 10})
    copied = pd.DataFrame({"n": random.permutation(300), "x": random.normal(size=300)})
    copied = pd.concat([copied.assign(y=random.normal(size=300))] * 3)
    tables = {
        "an id that does not matter": panel(effect=0),
        "a numbered kind": panel(name="category_id"),
        "a count": panel(name="months_as_member"),
        "a grid of quantities": grid,
        "copied rows": copied,
        "the only column": panel()[["patient_id", "y"]],
    }
    methods = {name: chosen(frame)[0] for name, frame in tables.items()}
    assert methods == dict.fromkeys(tables, "random")


def test_the_test_rows_follow_from_the_table_and_not_from_the_rest_of_the_spec():
    frame = panel()
    frame["leak"] = 2 * frame.y
    test = settled(frame)[2]
    for spec in (
        {"exclude": ["patient_id", "leak"]},
        {"features": ["x"]},
        {"features": ["patient_id", "x"]},
        {"split": {"folds": 4}},
        {"split": {"cv": 0}},
        {"metric": "mae", "candidates": TREES},
    ):
        assert settled(frame, **spec)[2] == test


def test_an_explicit_method_stands():
    assert chosen(panel(), split={"method": "random"}) == ("random", None)
    assert chosen(drifting(), split={"method": "random"}) == ("random", None)


def test_an_entitys_id_and_its_other_names_are_no_features():
    frame = panel()
    frame["name"] = frame.patient_id.map("person {}".format)
    assert settled(frame)[0].features == ["trait", "x"]
    candidates = [LINE[0] | {"features": [["patient_id", "x"], ["trait"]]}]
    spec = settled(frame, features=["name", "patient_id", "x"], candidates=candidates)[0]
    assert (spec.features, spec.candidates[0].features) == (["name", "x"], [["x"], ["trait"]])
    with pytest.raises(ProblemError, match="cannot be the only feature"):
        settled(frame, features=["patient_id"])


def test_prose_is_neither_an_entity_nor_its_other_name(client):
    frame = panel(entities=120, visits=3)
    vocabulary = ["fever", "cough", "sleeps", "well", "badly", "today", "since", "monday", "pain"]

    def words(seed):
        return " ".join(np.random.default_rng(seed).choice(vocabulary, 10))

    spec = {"target": "y", "candidates": LINE, "diagnose": False}
    notes = frame.assign(note=[words(row) for row in range(len(frame))])
    assert "note" in client.succeed(notes, **spec)["spec"]["features"]
    repeated = frame.assign(note=frame.patient_id.map(words), y=frame.trait > 0)
    used = client.succeed(repeated[["note", "x", "y"]], **spec)["spec"]
    assert (used["split"]["method"], used["features"]) == ("random", ["note", "x"])


def test_more_folds_than_entities_become_as_many_as_can_be_filled():
    frame = panel(entities=10, visits=12)
    spec, findings, test = settled(frame, split={"folds": 20})
    assert (spec.split.method, spec.split.folds) == ("group", 8)
    assert "8 folds" in findings["split_by_group"].message
    assert test == settled(frame)[2]


def test_drift_is_split_by_time_and_the_date_stays_a_feature():
    frame = drifting().sample(frac=1, random_state=0)
    spec, findings, test = settled(frame)
    assert (spec.split.method, spec.split.column, spec.features) == ("time", "day", ["day", "x"])
    assert sorted(frame.index[test]) == list(range(240, 300))
    assert findings["split_by_time"].spec["split"]["method"] == "random"
    assert chosen(frame, exclude=["day"]) == ("time", "day")
    assert chosen(drifting().assign(day=np.arange(300) / 2)) == ("time", "day")
    # Nothing says that the file's order is one of time.
    assert chosen(drifting().drop(columns="day")) == ("random", None)


def test_a_time_split_that_would_train_on_one_class_gives_way():
    frame = drifting(600)
    frame["y"] = (frame.index >= 500).astype(int)
    outcome = run_inline(frame, target="y", candidates=LINE, diagnose=False)
    assert outcome.error is None
    assert "time_ordered" in [each.code for each in outcome.result.findings]


def test_a_group_split_that_cannot_be_filled_gives_way_and_says_so():
    frame = panel(entities=10, visits=40)
    frame["y"] = (frame.patient_id == 100).astype(int)
    split = {"test": 0.4, "stratify": False}
    found = [settled(frame, split=split | {"seed": seed}) for seed in range(6)]
    # The only patient with the label is among the test rows under some seeds.
    assert {(spec.split.method, *findings) for spec, findings, _ in found} == {
        ("group", "split_by_group"),
        ("random", "groups_parted"),
    }


def test_an_ordinary_category_stays_random_and_reports_its_unseen_values():
    frame = panel(visits=15, name="job").drop(columns="trait")
    frame["job"] = frame.job.map("job {}".format)
    spec, findings, _ = settled(frame)
    assert spec.split.method == "random" and "job" in spec.features
    by_job = findings["unseen_values_worse"].spec
    assert (by_job["split"]["column"], by_job["features"]) == ("job", ["x"])
    assert not settled(frame.assign(y=frame.x + np.sin(np.arange(600))))[1]


def leaky(rows=400):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=2 * frame.a + frame.b + random.normal(size=rows)), random


def test_leaks_leave_unless_the_features_are_listed():
    frame, random = leaky()
    frame["copy"] = 1.8 * frame.y + 32
    frame["part"] = random.normal(size=400)
    frame["rest"] = frame.y - frame.part
    spec, findings, _ = settled(frame)
    assert spec.features == ["a", "b", "c"]
    assert findings["leak_dropped"].columns == ["copy", "part", "rest"]
    own = [LINE[0] | {"features": ["a", "copy"]}]
    assert "leak_dropped" not in settled(frame, candidates=own)[1]
    assert "leak_dropped" in settled(frame, candidates=own + LINE)[1]
    everything = findings["leak_dropped"].spec["features"]
    assert settled(frame, features=everything)[0].features == [*"abc", "copy", "part", "rest"]


def test_a_leak_leaves_where_only_a_curve_predicts_the_target():
    frame, random = leaky()
    frame["y"] = np.cos(2 * frame.a) + 0.2 * random.normal(size=400)
    assert settled(frame.assign(copy=frame.y), candidates=TREES)[0].features == ["a", "b", "c"]


def test_a_formula_with_nothing_else_to_learn_from_stays():
    frame, _ = leaky()
    frame["y"] = 2 * frame.a + frame.b
    assert settled(frame, candidates=TREES)[0].features == ["a", "b", "c"]
    assert settled(frame.assign(copy=frame.y))[0].features == ["a", "b", "c"]


def test_a_leak_is_judged_on_the_training_rows_alone():
    frame, random = leaky()
    is_test = np.isin(np.arange(400), settled(frame)[2])
    noise = 5 * random.normal(size=400)
    assert "leak" not in settled(frame.assign(leak=frame.y + noise * is_test))[0].features
    assert "leak" in settled(frame.assign(leak=frame.y + noise * ~is_test))[0].features


def test_a_polynomial_job_settles_without_the_trees_library():
    script = (
        "import sys; from tests.trust.test_defaults import *; "
        "assert chosen(drifting())[0] == 'time' and chosen(panel())[0] == 'group'; "
        "assert 'lightgbm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_finished_spec_shows_what_was_used_and_gives_the_same_numbers(client):
    frame = panel()
    table = client.upload(frame.assign(leak=frame.y))
    job = client.succeed(table, target="y", candidates=TREES + LINE, split={"folds": 3})
    spec, findings = job["spec"], {each["code"]: each for each in job["result"]["findings"]}
    assert (spec["split"]["method"], spec["split"]["column"]) == ("group", "patient_id")
    assert spec["features"] == ["trait", "x"]
    advice = [each["spec"] for each in job["result"]["diagnosis"]["actions"] if each["spec"]]
    for carried in [findings["leak_dropped"]["spec"], *advice]:
        assert carried["split"] == spec["split"]

    again = client.succeed(table, **spec)
    first, second = (numbers_of(each["result"] | {"findings": []}) for each in (job, again))
    assert first == second
    flattered = client.succeed(table, **findings["split_by_group"]["spec"])
    assert flattered["spec"]["features"] == ["patient_id", "trait", "x"]
    assert flattered["result"]["selected"]["cv_error"] < first["selected"]["cv_error"] / 2


def test_labels_tossed_for_each_patient_are_predicted_no_better_than_chance():
    frame = panel(entities=200, visits=4)
    frame["y"] = np.random.default_rng(1).integers(2, size=300)[frame.patient_id]
    result = run_here(job_for(frame, target="y", candidates=TREES, diagnose=False)).result
    low, high = result.selected.test_interval
    assert low < 0.5 < high


@pytest.mark.parametrize(
    ("name", "target", "entity"),
    [
        ("wage_panel", "lwage", "nr"),
        ("pig_growth", "Weight", "Pig"),
        ("road_deaths", "fatal", "state"),
    ],
)
def test_real_tables_of_entities_are_split_by_them(client, shared_data, name, target, entity):
    table = shared_data / "pitfalls" / f"{name}.csv"
    job = client.succeed(table, target=target, candidates=TREES, diagnose=False)
    assert (job["spec"]["split"]["method"], job["spec"]["split"]["column"]) == ("group", entity)
