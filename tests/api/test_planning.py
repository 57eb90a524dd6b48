from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from schemas.datasets import Column, Dataset, Read
from schemas.errors import ProblemError
from schemas.limits import Limits
from schemas.spec import Spec
from service.faults import validated
from service.jobs.planning.plan import make_plan

LINE = {"family": "polynomial"}


def column(name, type="number", distinct=100, missing=0, counts=None, **others):
    distinct = len(counts) if counts else distinct
    return Column(name=name, type=type, distinct=distinct, missing=missing, counts=counts, **others)


def evenly(*values, rows=100):
    return {str(value): rows // len(values) for value in values}


def table(*columns, rows=100):
    """`x` and `y` are plain numbers unless they are given."""
    named = {each.name: each for each in (column("x"), column("y"), *columns)}
    return Dataset(
        id="d",
        name=None,
        created_at=datetime.now(UTC),
        rows=rows,
        columns=list(named.values()),
        read=Read(format="csv"),
        digest="",
    )


def wide(width, *columns, rows=100):
    return table(*(column(f"x{index}") for index in range(1, width)), *columns, rows=rows)


def plan(dataset, limits=None, /, **spec):
    spec = validated(Spec, {"target": "y", "candidates": [LINE]} | spec)
    return make_plan(spec, dataset, limits or Limits())


def refusal(dataset, limits=None, **spec):
    with pytest.raises(ProblemError) as raised:
        plan(dataset, limits, **spec)
    problem = raised.value.problem
    assert problem.status == 422
    return problem.code, problem.errors[0].pointer, problem.detail


@pytest.mark.parametrize(
    ("target", "task"),
    [
        (column("y"), "regression"),
        (column("y", counts=evenly(0, 1)), "classification"),
        (column("y", counts=evenly(2.5, 7.5)), "classification"),
        (column("y", counts=evenly(0.5, 1.0, 1.5)), "regression"),
        (column("y", counts=evenly(1000, 2000, 5000)), "regression"),
        (column("y", counts=evenly(*range(20))), "regression"),
        (column("y", "category", counts=evenly("a", "b", "c")), "classification"),
        (column("y", "category", counts=evenly("false", "true")), "classification"),
    ],
)
def test_the_task_and_its_defaults_follow_the_target(target, task):
    spec = plan(table(target)).spec
    metric = {"regression": "half_mse", "classification": "error_rate"}[task]
    assert (spec.task, spec.metric, spec.split.stratify) == (task, metric, task == "classification")


def test_a_few_small_whole_numbers_need_a_task_unless_they_never_repeat():
    ratings = table(column("y", counts=evenly(1, 2, 3, 4, 5)))
    assert refusal(ratings)[:2] == ("ambiguous_task", "/task")
    assert plan(ratings, task="classification").spec.task == "classification"
    assert plan(table(column("y", counts=evenly(*range(8), rows=8)), rows=8)).spec.task == (
        "regression"
    )


TOWN = column("town", "category", counts=evenly("north", "south"))
WORDS = column("y", "category", counts=evenly("low", "high"))
PARTS = {"method": "column", "column": "part"}
CURVES = LINE | {"degree": [2, 3]}
BLEND = {"family": "blend", "members": [LINE, LINE | {"features": ["x", "tonw"]}]}


def parts(**counts):
    return column("part", "category", counts=counts)


@pytest.mark.parametrize(
    ("extra", "spec", "code", "pointer", "words"),
    [
        (TOWN, {"target": "Towns"}, "unknown_column", "/target", "Did you mean 'town'?"),
        (TOWN, {"target": "price"}, "unknown_column", "/target", "'x', 'y', 'town'"),
        (column("y", distinct=0, missing=100), {}, "empty_target", "/target", "no value"),
        (column("y", distinct=1), {}, "constant_target", "/target", "one value"),
        (column("y", "datetime"), {}, "datetime_target", "/target", "dates"),
        (WORDS, {"task": "regression"}, "target_not_numeric", "/task", "'low'"),
        (TOWN, {"task": "classification"}, "too_many_classes", "/target", "regression"),
        (column("y", "text"), {}, "too_many_classes", "/target", "100 classes in 100 rows"),
        (TOWN, {"metric": "log_loss"}, "invalid_metric", "/metric", "'half_mse'"),
        (TOWN, {"features": ["x", "y"]}, "invalid_features", "/features/1", "is the target"),
        (TOWN, {"features": ["x", "x"]}, "invalid_features", "/features/1", "twice"),
        (TOWN, {"exclude": ["twon"]}, "unknown_column", "/exclude/0", "'town'"),
        (TOWN, {"exclude": ["x", "town"]}, "no_features", "/features", "No column"),
        (column("x", distinct=1), {}, "no_features", "/features", "constant or empty: 'x'"),
        (column("x", "text", identifier=True), {}, "no_features", "/features", "`features`: 'x'"),
        (
            TOWN,
            {"candidates": [LINE, LINE | {"features": [["x"], ["town", "z"]]}]},
            "unknown_column",
            "/candidates/1/features/1/1",
            "'z'",
        ),
        (
            TOWN,
            {"candidates": [BLEND]},
            "unknown_column",
            "/candidates/0/members/1/features/1",
            "'town'",
        ),
        (
            TOWN,
            {"exclude": ["town"], "candidates": [LINE | {"features": ["town"]}]},
            "invalid_features",
            "/candidates/0/features",
            "`exclude`",
        ),
        (TOWN, {"split": {"method": "group"}}, "invalid_split", "/split/column", "Name it"),
        (TOWN, {"split": {"column": "town"}}, "invalid_split", "/split/column", "random"),
        (
            TOWN,
            {"split": {"method": "time", "column": "town"}},
            "invalid_split",
            "/split/column",
            "words",
        ),
        (
            TOWN,
            {"split": {"method": "group", "column": "town"}},
            "too_few_rows",
            "/split",
            "at least 3 distinct values of 'town', and the table has 2",
        ),
        (
            column("shop"),
            {"split": {"method": "group", "column": "shop"}, "features": ["shop"]},
            "invalid_features",
            "/features/0",
            "divides the rows",
        ),
        (TOWN, {"split": {"cv": 0.7, "test": 0.3}}, "invalid_split", "/split/cv", "less than 1"),
        (TOWN, {"split": {"folds": 100}}, "too_few_rows", "/split", "at least 125 rows"),
        (parts(train=9, valid=1), {"split": PARTS}, "invalid_split", "/split/column", "'valid'"),
        (parts(cv=90, test=10), {"split": PARTS}, "too_few_rows", "/split", "'train'"),
        (
            TOWN,
            {"split": {"cv": 0}, "candidates": [LINE | {"degree": [1, 2]}]},
            "no_cv_rows",
            "/split/cv",
            "chosen on the test rows",
        ),
        (
            TOWN,
            {"split": {"cv": 0}, "candidates": [{"family": "auto"}]},
            "no_cv_rows",
            "/split/cv",
            "`auto`",
        ),
        (TOWN, {"time_limit": 3601}, "max_time_limit", "/time_limit", "the limit is 3,600."),
        (
            TOWN,
            {"candidates": [LINE | {key: [1] * 10_000 for key in ("degree", "lambda", "knots")}]},
            "max_candidates",
            "/candidates",
            "1,000,000,000,000 candidates",
        ),
        (
            TOWN,
            {"candidates": [{"family": "network", "hidden": [5000, 5000]}]},
            "max_network_parameters",
            "/candidates/0",
            "MODELPICK_MAX_NETWORK_PARAMETERS",
        ),
    ],
)
def test_a_refusal_points_at_the_key_and_names_the_cause(extra, spec, code, pointer, words):
    found = refusal(table(extra), **spec)
    assert found[:2] == (code, pointer)
    assert words in found[2]


@pytest.mark.parametrize(
    ("spec", "pointer", "words"),
    [
        ({"metrc": "mae"}, "/metrc", "Did you mean 'metric'?"),
        ({"a/b~": 1}, "/a~1b~0", "The keys here are 'dataset', 'target',"),
        ({"seed": 3}, "/seed", "It belongs inside `split`."),
        ({"degree": 3}, "/degree", "It belongs inside `candidates`."),
        ({"split": {"train": 0.6}}, "/split/train", "The keys here are 'method',"),
        ({"split": {"test": 20}}, "/split/test", "less than 0.5. A share of all rows."),
        ({"features": []}, "/features", "may not be empty"),
        ({"candidates": [BLEND | {"members": [CURVES]}]}, "/candidates/0/members/0/degree", "one"),
        ({"split": {"fold": 5}}, "/split/fold", "Did you mean 'folds'?"),
        ({"split": {"method": "groups"}}, "/split/method", "Did you mean 'group'?"),
        ({"split": 3}, "/split", "an object"),
        ({"webhook": {}}, "/webhook/url", "required"),
        ({"candidates": [{}]}, "/candidates/0/family", "required"),
        ({"candidates": [{"family": "forrest"}]}, "/candidates/0/family", "mean 'forest'?"),
        ({"candidates": [LINE | {"lamda": 1}]}, "/candidates/0/lamda", "mean 'lambda'?"),
        ({"candidates": [LINE | {"degree": 0}]}, "/candidates/0/degree", "greater than or equal"),
        ({"candidates": [LINE | {"degree": [1, 0]}]}, "/candidates/0/degree/1", "equal to 1"),
        (
            {"candidates": [{"family": "forest", "max_features": "log2"}]},
            "/candidates/0/max_features",
            "'sqrt'",
        ),
        (
            {"candidates": [{"family": "blend", "members": [{"family": "forest", "tree": 5}]}]},
            "/candidates/0/members/0/tree",
            "Did you mean 'trees'?",
        ),
    ],
)
def test_a_malformed_spec_gets_a_pointer_into_what_was_sent(spec, pointer, words):
    _, found, detail = refusal(table(), **spec)
    assert found == pointer
    assert words in detail


def test_a_long_list_of_bad_values_costs_one_complaint():
    bad = [0] * 1000
    spec = {"target": "y", "features": bad, "exclude": bad}
    with pytest.raises(ValidationError) as raised:
        Spec.model_validate(spec | {"candidates": [LINE | {"degree": bad}] * 1000})
    assert raised.value.error_count() == 3


def test_degree_10_on_30_columns_is_refused_with_its_term_count():
    # C(40, 10) = 847,660,528, less the constant.
    code, _, detail = refusal(wide(30), candidates=[LINE | {"degree": [1, 10]}])
    assert code == "max_terms"
    assert "847,660,527 terms" in detail


def test_features_crossed_with_a_long_list_are_refused_before_they_fill_the_memory():
    grid = LINE | {"features": [f"x{n}" for n in range(1, 50)], "lambda": list(range(100))}
    with pytest.raises(ProblemError, match="MODELPICK_MAX_JSON_BYTES"):
        plan(wide(50), Limits(max_json_bytes=20_000), candidates=[grid])


def test_the_class_limit_is_a_setting():
    letters = table(column("y", "category", distinct=26))
    assert refusal(letters, Limits(max_classes=25))[0] == "max_classes"
    assert plan(letters, Limits(max_classes=26)).spec.task == "classification"


@pytest.mark.parametrize(("rows", "width"), [(1_000_000, 20), (2_000, 2_000)])
@pytest.mark.parametrize("target", [column("y"), column("y", "category", distinct=10)])
def test_ordinary_large_tables_fit_the_default_memory_limit(rows, width, target):
    families = [{"family": name} for name in ("network", "boosting", "forest", "auto")]
    polynomial = LINE | {"degree": 2 if width == 20 else 1}
    planned = plan(wide(width, target, rows=rows), candidates=[polynomial, *families])
    assert len(planned.candidates) == 5


def test_logistic_regression_needs_memory_for_rows_times_terms_and_ridge_does_not():
    cubic = [LINE | {"degree": 3}]
    assert plan(wide(20, rows=1_000_000), candidates=cubic)
    assert refusal(wide(20, WORDS, rows=1_000_000), candidates=cubic)[0] == "max_memory_bytes"


def test_few_rows_with_many_terms_need_little_memory_however_many_folds():
    # 9,879 terms on 400 rows: such a job peaks under 200 MB.
    small = Limits(max_memory_bytes=200 * 2**20)
    assert plan(wide(37, rows=500), small, split={"folds": 10}, candidates=[LINE | {"degree": 3}])


MIXED = table(
    column("id", identifier=True),
    column("key", "text", identifier=True),
    column("notes", "text", distinct=90),
    column("same", distinct=1),
    column("day", "datetime"),
)


def test_default_features_leave_out_identifiers_and_say_so():
    planned = plan(MIXED, exclude=["day"])
    assert planned.spec.features == ["x", "notes", "same"]
    assert [(each.code, each.columns) for each in planned.findings] == [
        ("identifier_dropped", ["id"]),
        ("identifier_dropped", ["key"]),
    ]


def test_an_identifier_is_a_feature_when_it_is_listed_or_alone():
    assert plan(MIXED, features=["id", "notes"]).spec.features == ["id", "notes"]
    alone = plan(table(column("x", identifier=True), column("same", distinct=1)))
    assert (alone.spec.features, alone.findings) == (["x", "same"], [])


def test_exclude_also_applies_to_listed_features():
    assert plan(MIXED, features=["x", "day"], exclude=["x"]).spec.features == ["day"]


def test_exclude_may_repeat_a_column_and_name_the_target():
    assert plan(table(TOWN), exclude=["town", "y", "town"]).spec.features == ["x"]


def test_the_time_column_is_a_feature_only_when_it_is_listed():
    split = {"method": "time", "column": "day"}
    assert "day" not in plan(MIXED, split=split).spec.features
    assert plan(MIXED, split=split, features=["day"]).spec.features == ["day"]


@pytest.mark.parametrize(
    ("dataset", "split", "folds"),
    [
        (table(), {}, 5),
        (table(), {"cv": 0.2}, None),
        (table(), {"folds": 3}, 3),
        (table(rows=5), {}, None),
        (table(parts(Train=80, TEST=20)), PARTS, 5),
        (table(parts(train=60, cv=20, test=20)), PARTS, None),
        (table(column("g", distinct=4)), {"method": "group", "column": "g"}, None),
    ],
)
def test_auto_takes_folds_when_the_split_is_left_open_and_the_rows_allow(dataset, split, folds):
    spec = plan(dataset, split=split, candidates=[{"family": "auto"}]).spec
    assert (spec.split.folds, spec.time_limit) == (folds, 30)


@pytest.mark.parametrize(
    "spec",
    [
        {"candidates": [{"family": "auto"}]},
        {"exclude": ["x"], "split": {"method": "group", "column": "key", "folds": 3}},
        {"split": {"cv": 0, "test": 0}, "features": ["id"]},
        {
            "candidates": [
                LINE | {"degree": [1, 2], "lambda": [0, 1], "features": [["x"], ["day"]]},
                {"family": "network", "hidden": [[], [3, 2]]},
                {"family": "blend", "members": [LINE, {"family": "forest"}]},
            ]
        },
    ],
)
def test_a_resolved_spec_gives_the_same_plan_again(spec):
    first = plan(MIXED, **spec)
    again = plan(MIXED, **first.spec.model_dump(mode="json"))
    # Its features are now listed, so none of them would leave as a leak.
    assert first.drops_leaks == ("features" not in spec) and not again.drops_leaks
    assert again.model_dump(exclude={"drops_leaks"}) == first.model_dump(exclude={"drops_leaks"})
