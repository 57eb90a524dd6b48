import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from engine.data.preparation import prepare
from engine.data.split_sizes import rows_needed
from schemas.errors import ProblemError
from schemas.spec import PARTS, Split
from tests.inline import plan_for

CV_CHOICES = [{}, {"cv": 0}, {"cv": 0.35}, {"cv": 0.05}, {"folds": 4}]


def split_of(frame, features=None, **split):
    more = {"features": features} if features else {}
    spec = {"target": "y", "split": split, "candidates": [{"family": "polynomial"}]} | more
    prepared = prepare(*plan_for(frame, **spec))
    part, fold = np.array(PARTS)[prepared.assignment.part], prepared.assignment.fold
    return frame.assign(part=part, fold=fold), prepared


def sample(rows=203, seed=0, classes=None):
    random = np.random.default_rng(seed)
    y = random.choice(len(classes), rows, p=classes) if classes else random.normal(size=rows)
    return pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "site": random.choice([f"s{n}" for n in range(30)], rows),
            "day": random.integers(40, size=rows).astype(float),
            "side": random.choice(["train", "Train", "test"], rows),
            "y": y,
        }
    )


def rows_in(table, part):
    return table.index[table.part == part].tolist()


@pytest.mark.parametrize("classes", [None, [0.5, 0.5], [0.6, 0.2, 0.1, 0.1]])
@pytest.mark.parametrize(("rows", "share", "seed"), [(50, 0.2, 1), (203, 0.2, 7), (997, 0.15, 0)])
def test_random_rows_are_those_of_two_train_test_splits(rows, share, seed, classes):
    frame = sample(rows, seed, classes)
    table, _ = split_of(frame, cv=share, test=share, seed=seed)
    train, held = train_test_split(
        frame, test_size=2 * share, random_state=seed, stratify=frame.y if classes else None
    )
    cv, test = train_test_split(
        held, test_size=0.5, random_state=seed, stratify=held.y if classes else None
    )
    for part, expected in {"train": train, "cv": cv, "test": test}.items():
        assert rows_in(table, part) == sorted(expected.index)


@pytest.mark.parametrize("classes", [None, [0.8, 0.2]])
@pytest.mark.parametrize(
    ("method", "column"), [("random", None), ("group", "site"), ("time", "day"), ("column", "side")]
)
def test_the_test_rows_do_not_depend_on_cv_folds_or_features(method, column, classes):
    frame = sample(classes=classes)
    frame = pd.concat([frame, frame[:20]], ignore_index=True)
    tests = [
        rows_in(split_of(frame, features, method=method, column=column, **choice)[0], "test")
        for choice in CV_CHOICES
        for features in (None, ["x"])
    ]
    assert tests[0]
    assert all(rows == tests[0] for rows in tests)


@pytest.mark.parametrize("choice", [{"cv": 0.35}, {"cv": 0.1}, {"folds": 4}])
def test_stratified_parts_and_folds_keep_the_class_shares(choice):
    table, _ = split_of(sample(1000, classes=[0.9, 0.1]), **choice)
    for _, rows in table.groupby(["part", "fold"]):
        assert abs(rows.y.sum() - table.y.mean() * len(rows)) <= 1.5
    assert len(rows_in(table, "cv")) == 1000 * choice.get("cv", 0)


@pytest.mark.parametrize("choice", CV_CHOICES)
def test_no_group_is_in_two_parts_or_folds(choice):
    table, _ = split_of(sample(), method="group", column="site", **choice)
    assert (table.groupby("site")[["part", "fold"]].nunique() == 1).all(axis=None)
    assert len(rows_in(table, "test")) == pytest.approx(0.2 * len(table), abs=7)


@pytest.mark.parametrize("column", ["day", None])
@pytest.mark.parametrize("choice", CV_CHOICES)
def test_in_time_training_comes_before_cv_and_cv_before_test(choice, column):
    table, prepared = split_of(sample(), method="time", column=column, **choice)
    times = table[column].to_numpy() if column else table.index.to_numpy()
    non_test_rows = times[prepared.non_test_rows]
    assert len(prepared.data.folds) == choice.get("folds", 1)
    for fold in prepared.data.folds:
        assert non_test_rows[fold.train].max() < non_test_rows[fold.cv].min(initial=1000)
    assert non_test_rows.max() < times[prepared.test].min()


def test_a_column_split_is_followed_to_the_row():
    frame = sample().assign(side=np.resize(["train", "CV", "test", "train", None], 203))
    table, prepared = split_of(frame, method="column", column="side")
    assert table.part.tolist() == frame.side.str.lower().fillna("unused").tolist()
    assert "missing_split_value" in [finding.code for finding in prepared.findings]


def test_cv_rows_are_drawn_from_train_when_the_column_names_none():
    table, _ = split_of(sample(200), method="column", column="side")
    assert table[table.part == "cv"].side.str.lower().tolist() == ["train"] * 40


@pytest.mark.parametrize("choice", [{}, {"folds": 3}])
def test_copies_stay_in_one_part_and_fold(choice):
    table, prepared = split_of(pd.concat([sample()] * 3, ignore_index=True), **choice)
    assert (table.groupby("x")[["part", "fold"]].nunique() == 1).all(axis=None)
    assert [finding.code for finding in prepared.findings] == ["copies_grouped"]


@pytest.mark.parametrize("rows", [30, 100, 2000])
def test_rows_that_match_by_chance_are_split_row_by_row(rows):
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.choice(["yes", "no"], (rows, 3)), columns=["a", "b", "y"])
    table, prepared = split_of(frame)
    assert table.part.value_counts().tolist() == [0.6 * rows, 0.2 * rows, 0.2 * rows]
    assert not prepared.findings


@pytest.mark.parametrize("method", ["random", "time"])
@pytest.mark.parametrize("choice", [*CV_CHOICES, {"test": 0}, {"cv": 0.5, "test": 0.45}])
def test_the_rows_said_to_be_needed_fill_every_part(method, choice):
    split = Split(method=method, **choice)
    table, _ = split_of(sample(rows_needed(split)), method=method, **choice)
    assert bool(rows_in(table, "test")) == bool(split.test)
    assert len(rows_in(table, "train")) >= 2


def test_too_few_groups_says_how_many_are_needed():
    frame = sample().assign(site=np.resize(["a", "b"], 203))
    with pytest.raises(ProblemError, match=r"2 distinct values of 'site'.* at least 4"):
        split_of(frame, method="group", column="site")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("huge", "share"), [(500, 0.2), (850, 0.075)])
def test_one_huge_group_trains_and_leaves_the_others_to_cv_and_test(huge, share, seed):
    frame = sample(1000)
    frame.loc[: huge - 1, "site"] = "huge"
    table, _ = split_of(frame, method="group", column="site", seed=seed)
    assert set(table.part[:huge]) == {"train"}
    for part in ("cv", "test"):
        assert len(rows_in(table, part)) == pytest.approx(1000 * share, abs=15)
    folded, _ = split_of(frame, method="group", column="site", seed=seed, folds=4)
    sizes = folded[folded.part == "train"].fold.value_counts().tolist()
    assert sizes == pytest.approx([huge] + [(1000 * (1 - share) - huge) / 3] * 3, abs=20)


def test_a_lone_last_time_is_not_left_as_the_only_test_row():
    frame = sample(201).assign(day=np.repeat([1.0, 2, 3, 4], [60, 55, 85, 1]))
    table, _ = split_of(frame, method="time", column="day")
    assert table.groupby("day").part.first().tolist() == ["train", "cv", "test", "test"]


def test_with_no_test_share_a_column_split_trains_on_every_row():
    table, _ = split_of(sample(), method="column", column="side", cv=0, test=0)
    assert set(table.part) == {"train"}


def test_a_label_that_only_cv_rows_have_is_reported():
    frame = sample(classes=[0.5, 0.5]).assign(side=np.resize(["train", "cv", "test"], 203))
    frame.loc[1, "y"] = 7
    [finding] = split_of(frame, method="column", column="side")[1].findings
    assert finding.code == "rare_class"
    assert finding.message.endswith("1 of the cv rows, so each is missed: '7'.")


@pytest.mark.parametrize("shares", [{"cv": 0.9}, {"cv": 0.75, "test": 0.25}])
def test_a_column_split_whose_training_rows_have_no_target_is_refused(shares):
    frame = sample().assign(side=np.resize(["train", "cv", "test"], 203))
    frame.loc[frame.side == "train", "y"] = np.nan
    with pytest.raises(ProblemError, match=r"leaves 0 training rows.* at least 3"):
        split_of(frame, method="column", column="side", **shares)
