import pytest

from tests.api.test_planning import LINE, column, plan, refusal, table

AUTO = {"candidates": [{"family": "auto"}]}
EVEN = {"threshold": 0.5}
F1 = {"maximize": "f1"}


def classes(type="category", written=None, **counts):
    return table(column("y", type, counts=counts, written=written))


def resolved(dataset, **spec):
    first = plan(dataset, **spec).spec.model_dump(mode="json")
    assert plan(dataset, **first).spec.model_dump(mode="json") == first
    return first["metric"], first["decision"]


@pytest.mark.parametrize(
    ("bad", "spec", "metric", "form"),
    [
        (20, {}, "error_rate", EVEN),
        (20, AUTO, "log_loss", EVEN),
        (20, AUTO | {"goal_error": 0.1}, "error_rate", EVEN),
        (19, {}, "log_loss", F1),
        (19, AUTO, "log_loss", F1),
        (19, {"decision": {}}, "log_loss", F1),
        (19, {"goal_error": 0.1}, "error_rate", EVEN),
        (19, {"metric": "log_loss"}, "log_loss", EVEN),
        (19, {"decision": {"threshold": 0}}, "log_loss", {"threshold": 0}),
        (
            40,
            {"metric": "balanced_error_rate"},
            "balanced_error_rate",
            {"maximize": "balanced_accuracy"},
        ),
    ],
)
def test_the_default_metric_and_decision(bad, spec, metric, form):
    assert resolved(classes(bad=bad, good=100 - bad), **spec) == (
        metric,
        {"positive": "bad"} | form,
    )


def test_regression_and_three_classes_have_no_decision():
    assert resolved(table(), **AUTO) == ("half_mse", None)
    assert resolved(classes(a=90, b=5, c=5)) == ("log_loss", None)
    assert resolved(classes(a=50, b=25, c=25)) == ("error_rate", None)


@pytest.mark.parametrize(
    ("dataset", "asked", "label"),
    [
        (classes(no=50, yes=50), None, "yes"),
        (classes(No=1, no=69, yes=30), None, "yes"),
        (classes(no=70, yes=30), "NO", "no"),
        (classes("number", "integer", **{"0": 30, "1": 70}), None, 0),
        (classes("number", "integer", **{"0": 30, "1": 70}), "1", 1),
        (classes("number", "decimal", **{"0.0": 30, "1.0": 70}), 1, 1.0),
        (classes(written="boolean", false=30, true=70), "True", True),
        (classes(**{"False": 30, "True": 70}), True, "True"),
    ],
)
def test_the_positive_label_is_written_as_the_table_has_it(dataset, asked, label):
    _, decision = resolved(dataset, decision={"positive": asked})
    assert repr(decision["positive"]) == repr(label)


TWO = classes(bad=10, good=90)


@pytest.mark.parametrize(
    ("dataset", "spec", "pointer", "words"),
    [
        (table(), {"decision": F1}, "/decision", "is a regression"),
        (classes(a=50, b=25, c=25), {"decision": F1}, "/decision", "has 3 classes"),
        (TWO, {"decision": {"positive": "poor"}}, "/decision/positive", "'bad' and 'good'"),
        (TWO, {"decision": F1 | EVEN}, "/decision", "`threshold` and `maximize`"),
        (TWO, {"decision": {"min_recall": 80}}, "/decision/min_recall", "share of the positive"),
        (
            TWO,
            {"decision": {"costs": {"false_positive": 1}}},
            "/decision/costs/false_negative",
            "required",
        ),
        (
            TWO,
            {"decision": {"min_recall": 0.8}, "split": {"cv": 0}},
            "/decision/min_recall",
            "`cv: 0`",
        ),
        (TWO, {"candidates": [LINE | {"non_negative": True}]}, "/candidates/0", "a regression's"),
    ],
)
def test_a_decision_or_bound_that_cannot_be_kept_is_refused(dataset, spec, pointer, words):
    _, where, detail = refusal(dataset, **spec)
    assert where == pointer and words in detail
