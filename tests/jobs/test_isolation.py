"""No row has a say that its part does not give it."""

import numpy as np
import pandas as pd
import pytest

from engine.data.preparation import prepare
from tests.inline import plan_for, rows_of, run_inline
from tests.serving import serving
from tests.tables import FAMILIES, SINGLES, csv_artifact, mixed_table, notes_on, numbers_of

SPLIT = {"method": "column", "column": "side"}
TEST_RESULTS = {"test_error", "test_interval", "test_figures"}


def sided(classes):
    return mixed_table(classes=classes).assign(side=np.resize(["train"] * 3 + ["cv", "test"], 400))


def scrambled(table, side):
    """With other numbers, blanks, categories, dates and targets in that side's rows."""
    table, rows = table.copy(), table.side == side
    table.loc[rows, "floor size"] = np.resize([np.nan, 1e4, -3.0], rows.sum())
    table.loc[rows, "depth"] *= -7
    table.loc[rows, "town"] = np.resize(["NORTH", "west"], rows.sum())
    table.loc[rows, "day"] += pd.Timedelta(days=4000, hours=5)
    others = [50.0, -9.0] if table.y.dtype.kind == "f" else ["low", "another"]
    table.loc[rows, "y"] = np.resize(others, rows.sum())
    return table


def without_test_results(result):
    """The test rows may also mute the verdict, and raise findings about themselves."""
    baseline = {"test_error", "test_rmse", "test_accuracy"}
    exclude = {"selected": TEST_RESULTS, "baseline": baseline, "diagnosis": {"verdict", "summary"}}
    rest = numbers_of(result.model_dump(exclude=exclude))
    findings = [each for each in rest["findings"] if "test rows" not in each["message"]]
    return rest | {"findings": findings}


@pytest.mark.parametrize(("classes", "folds"), [(0, None), (3, None), (0, 3), (2, 3)])
def test_changing_test_rows_changes_only_the_test_results(classes, folds):
    table = sided(classes)
    spec = {"target": "y", "split": SPLIT | {"folds": folds}, "candidates": [*FAMILIES.values()]}
    before, after = run_inline(table, **spec), run_inline(scrambled(table, "test"), **spec)
    assert before.result.selected.test_error != after.result.selected.test_error
    assert without_test_results(before.result) == without_test_results(after.result)
    if classes:
        assert "test rows, so each is missed: 'another'" in str(after.result.findings)
    for name in ("transforms.json", "candidate_transforms.json", "model.onnx"):
        assert before.files[name] == after.files[name]


def test_the_test_rows_targets_and_categories_leave_no_trace_in_the_training_data():
    table = sided(0).replace({"side": {"cv": "train"}})
    spec = {"target": "y", "split": SPLIT | {"stratify": True}}
    before, after = (
        prepare(*plan_for(each, **spec, candidates=[SINGLES["forest"]])).data
        for each in (table, scrambled(table, "test"))
    )
    assert before.cv_rows.tolist() == after.cv_rows.tolist()
    for data in (before, after):
        assert data.table.category("town").values == ["", "NA", "east", "north", "south"]


@pytest.mark.parametrize("family", SINGLES)
def test_a_winner_of_folds_is_the_same_model_when_confirmed_with_no_cv(family):
    table, rival = mixed_table(), SINGLES[family] | {"features": ["town"]}
    spec = {"target": "y", "diagnose": False}
    explored = run_inline(table, **spec, split={"folds": 3}, candidates=[rival, SINGLES[family]])
    winner = explored.result.selected
    confirmed = run_inline(table, **spec, split={"cv": 0}, candidates=[winner.spec.model_dump()])
    assert confirmed.result.selected.test_error == pytest.approx(winner.test_error, rel=1e-9)
    assert confirmed.look.model == explored.look.model


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("family", SINGLES)
def test_changing_cv_rows_changes_no_transform_or_weight(family, classes):
    table = sided(classes)
    spec = {"target": "y", "split": SPLIT, "candidates": [SINGLES[family]], "diagnose": False}
    before, after = run_inline(table, **spec), run_inline(scrambled(table, "cv"), **spec)
    assert before.result.selected.cv_error != after.result.selected.cv_error
    for name in ("transforms.json", "model.onnx"):
        assert before.files[name] == after.files[name]


@pytest.mark.parametrize(("side", "folds"), [("cv", None), ("test", None), ("test", 3)])
@pytest.mark.parametrize(("family", "classes"), [("boosting", 0), ("forest", 3)])
def test_text_and_derived_columns_learn_nothing_from_other_rows(family, classes, side, folds):
    table = sided(classes).assign(note=lambda table: notes_on(table.y))
    changed = scrambled(table, side)
    changed.loc[table.side == side, "note"] = "A new word, and karan good poor"
    candidate = SINGLES[family] | {"counts": True, "crossed_columns": 2, "paired_columns": 2}
    spec = {"target": "y", "split": SPLIT | {"folds": folds}, "candidates": [candidate]}
    before, after = (
        run_inline(each, **spec, text=["note"], diagnose=False).files for each in (table, changed)
    )
    assert b"score 1 of 'note'" in before["model.onnx"]
    for name in ("transforms.json", "model.onnx"):
        assert before[name] == after[name]


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("family", SINGLES)
def test_sealed_test_rows_are_neither_scored_nor_shown(family, classes):
    spec = {"candidates": [SINGLES[family]], "score_test": False, "diagnose": False}
    outcome = run_inline(sided(classes), target="y", **spec)
    rows = rows_of(outcome)
    assert outcome.result.selected.test_error is None
    assert rows.actual.isna().equals(rows.part == "test")
    assert rows.predicted.isna().equals(rows.part == "test")


@pytest.mark.parametrize(
    "candidate",
    [
        {"family": "forest", "trees": 20},
        {"family": "boosting", "min_leaf_rows": 1, "learning_rate": 0.5, "iterations": 30},
        {"family": "polynomial", "degree": 5},
        {"family": "network", "hidden": [64, 64], "learning_rate": 0.01, "epochs": 60},
    ],
    ids=lambda candidate: candidate["family"],
)
def test_noise_copied_three_times_is_predicted_no_better_than_chance(client, candidate):
    random = np.random.default_rng(4)
    noise = pd.DataFrame(random.normal(size=(400, 6))).assign(y=random.choice(["a", "b"], 400))
    table = pd.concat([noise.add_prefix("c")] * 3).sample(frac=1, random_state=0)
    table.insert(0, "id", np.arange(len(table)) + 1)
    result = client.succeed(table, target="cy", candidates=[candidate], diagnose=False)["result"]
    assert result["selected"]["train_error"] < 0.25
    # About 80 distinct test rows, so chance is 0.5 with a standard error of 0.056.
    assert result["selected"]["test_error"] > 0.36
    assert "copies_grouped" in [finding["code"] for finding in result["findings"]]


def test_a_job_gives_the_same_numbers_twice_with_one_worker_or_two(client, tmp_path):
    table = mixed_table(classes=3)
    spec = {"target": "y", "split": {"folds": 3}, "candidates": [*FAMILIES.values()]}

    def run(service):
        job = service.succeed(table, **spec)
        numbers = str(numbers_of(job["result"])).replace(job["spec"]["dataset"], "")
        return numbers, csv_artifact(service, job, "predictions.csv").to_dict()

    first = run(client)
    assert run(client) == first
    with serving(tmp_path / "data", workers=1) as single:
        assert run(single) == first
