import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"
LINE = [{"family": "polynomial"}]
MARKUP = '</title></style></svg><img src=x onerror="alert(1)"> & {{ 7*7 }} $x^2$'


def parabola(seed, rows=120):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": (x - 3) ** 2 + random.normal(size=rows)})


def clusters(labels, rows, features=("a", "b", "c")):
    random = np.random.default_rng(len(labels))
    y = np.arange(rows) % len(labels)
    centres = random.normal(0, 2, (len(labels), len(features)))
    table = pd.DataFrame(centres[y] + random.normal(size=centres[y].shape), columns=features)
    return table.assign(y=np.array(labels)[y])


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*\.?\d*", text)]


def prose(message):
    """As the page shows it, where a quoted key is set as code."""
    return message.replace("`", "")


def figures(page):
    return page.locator("figure").evaluate_all("all => all.map(each => each.id)")


def plotted(page, chart, style):
    """The data behind these marks, read off the chart's own tick labels as a person would."""
    ticks = page.locator(f"#{chart} .chart text").evaluate_all(
        """all => all.map(t => [t.getAttribute("text-anchor"), +t.getAttribute("x"),
                                +t.getAttribute("y"), t.textContent])"""
    )
    across = np.array([(x, float(text)) for anchor, x, _, text in ticks if anchor == "middle"])
    up = np.array([(y, float(text)) for anchor, _, y, text in ticks if anchor == "end"])
    paths = page.locator(f"#{chart} .chart {style}").evaluate_all(
        "all => all.map(path => path.getAttribute('d')).join('')"
    )
    x, y = np.array(re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", paths), float).reshape(-1, 2).T
    return np.polyval(np.polyfit(*across.T, 1), x), np.polyval(np.polyfit(*up.T, 1), y)


def predictions(client, job):
    content = client.artifact(job, "predictions.csv").content
    return pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""])


def test_the_page_gives_the_result_then_the_advice_findings_leaderboard_and_plots(client, report):
    grid = {"family": "polynomial", "degree": [1, 2, 3], "lambda": [0, 1, 10, 100]}
    # A table of its own, so that no other test has looked at its test rows.
    table = pd.read_csv(HOUSES).rename(columns={"id": "house_id"})
    job = client.succeed(table, target="price", candidates=[grid])
    result, page = job["result"], report(job)
    selected, diagnosis = result["selected"], result["diagnosis"]

    sections = page.locator("section[id]").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["result", "diagnosis", "findings", "leaderboard"]
    assert figures(page) == ["degree", "lambda", "ranking", "learning", "predicted"]
    assert f"degree {selected['spec']['degree']}," in page.inner_text("#winner")
    shown = numbers(page.inner_text("#interval"))
    assert shown == pytest.approx([selected["test_error"], 95, *selected["test_interval"]], 1e-3)
    leading = [selected["test_figures"]["rmse"], result["baseline"]["test_rmse"]]
    assert page.inner_text("#headline").startswith("RMSE")
    assert numbers(page.inner_text("#test-error"))[1:3] == pytest.approx(leading, 1e-3)
    assert page.locator(".good-news").count() == 1
    advice = page.inner_text("#diagnosis")
    assert diagnosis["summary"] in advice
    assert all(prose(action["evidence"]) in advice for action in diagnosis["actions"])
    assert all(prose(each["message"]) in page.inner_text("main") for each in result["findings"])

    ranked = sorted(result["candidates"], key=lambda each: each["cv_error"])
    ids = [each for each in page.locator(".board .id").all_text_contents() if each]
    assert ids == [each["id"] for each in ranked]
    held = [c for c in result["candidates"] if c["spec"]["lambda"] == selected["spec"]["lambda"]]
    degrees, errors = plotted(page, "degree", ".line.cv")
    assert degrees == pytest.approx([1, 2, 3], abs=0.01)
    assert errors == pytest.approx([each["cv_error"] for each in held], 0.01)

    test = predictions(client, job).query("part == 'test'")
    actual, predicted = plotted(page, "predicted", ".dot.test")
    assert actual == pytest.approx(test["actual"], abs=1)
    assert predicted == pytest.approx(test["predicted"], abs=1)


def test_one_feature_is_drawn_by_part_with_the_curve_that_numpy_fits(client, report):
    table = parabola(1)
    quadratic = [{"family": "polynomial", "degree": 2}]
    job = client.succeed(table, target="y", candidates=quadratic, diagnose=False)
    page, parts = report(job), predictions(client, job)["part"]
    for part in ("train", "cv", "test"):
        x, y = plotted(page, "fit", f".dot.{part}")
        assert np.c_[x, y] == pytest.approx(table[parts == part].to_numpy(), abs=0.05)
    x, y = plotted(page, "fit", ".line.fitted")
    expected = np.polyval(np.polyfit(*table[parts == "train"].to_numpy().T, 2), x)
    assert y == pytest.approx(expected, abs=0.1)


def test_two_features_are_drawn_with_each_class_on_its_side_of_the_boundary(client, report):
    a, b = np.random.default_rng(2).uniform(0, 10, (2, 400))
    table = pd.DataFrame({"a": a, "b": b, "y": np.where(b > a / 2 + 4, "over", "under")})
    job = client.succeed(table, target="y", candidates=LINE, diagnose=False)
    page = report(job)
    x, y = plotted(page, "fit", ".dot.class0")
    assert len(x) == (table["y"] == "over").sum()
    assert (y > x / 2 + 3.95).all()
    # Each strip of the lower class starts at the boundary, or at the chart's left edge.
    x, y = plotted(page, "fit", ".region.class1")
    assert y[x > 0] == pytest.approx(x[x > 0] / 2 + 4, abs=0.4)
    assert (x > 0).sum() > 20


@pytest.mark.parametrize("folds", [None, 3])
def test_sealed_test_rows_leave_no_trace_on_the_page(client, report, folds):
    table = parabola(3)
    spec = {"candidates": LINE, "score_test": False, "diagnose": False, "split": {"folds": folds}}
    first = client.succeed(table, target="y", **spec)
    table[predictions(client, first)["part"] == "test"] *= 1000
    second = client.succeed(table, target="y", **spec)
    assert report(first).inner_html(".plots") == (page := report(second)).inner_html(".plots")
    assert figures(page) == ["fit", "predicted"]
    assert page.locator(".dot.test").count() == 0
    assert "sealed" in page.inner_text("#test-error")


def test_a_leak_and_a_reused_test_set_stand_beside_the_test_error(client, report):
    table = parabola(4).assign(copy=lambda table: 2 * table["y"] + 1)
    client.succeed(table, target="y", candidates=LINE, exclude=["copy"], diagnose=False)
    job = client.succeed(table, target="y", candidates=LINE, features=["x", "copy"], diagnose=False)
    messages = {each["code"]: prose(each["message"]) for each in job["result"]["findings"]}
    beside = report(job).inner_text("#result")
    assert messages["target_leak"] in beside
    assert messages["test_reused"] in beside


def test_medical_costs_are_not_green_and_each_error_has_its_own_constant(
    client, report, shared_data
):
    table = shared_data / "pitfalls" / "medical_costs.csv"
    job = client.succeed(table, target="meddol", candidates=LINE)
    page, result = report(job), job["result"]
    assert page.inner_text(".verdict") == "Weak signal"
    assert page.locator(".good-news").count() == 0
    labels = page.locator(".errors th").all_text_contents()
    bars = dict(zip(labels, numbers(page.inner_text(".errors")), strict=True))
    for part in ("cv", "test"):
        expected = [result[who][f"{part}_error"] for who in ("selected", "baseline")]
        assert [bars[part], bars[f"constant, {part}"]] == pytest.approx(expected, 1e-3)


def test_a_leak_that_was_left_out_is_explained_and_is_no_step_to_try(client, report):
    table = parabola(9).query("x > 3").assign(copy=lambda table: 2 * table["y"])
    job = client.succeed(table, target="y", candidates=[{"family": "polynomial", "degree": 2}])
    (finding,), page = job["result"]["findings"], report(job)
    assert finding["code"] == "leak_dropped"
    assert prose(finding["message"]) in page.inner_text("#result .explanation")
    assert page.locator(".caution").count() == 0
    assert "leak" not in page.inner_text("#diagnosis")


def test_names_and_labels_stay_text_in_the_plots_too(client, report):
    labels = [f"{MARKUP} one", "<script>alert(2)</script>", "W" * 300]
    table = clusters(labels, 150, ["a", "b"]).rename(columns={"a": MARKUP, "y": f"y{MARKUP}"})
    table["b"] = np.where(table["b"] > 0, "<b>high</b>", "<i>low</i>")
    page = report(client.succeed(table, target=f"y{MARKUP}", candidates=LINE))
    assert page.text_content("h1") == f"Predicting y{MARKUP}"
    assert page.title() == f"Predicting y{MARKUP} · modelpick"
    assert MARKUP in page.locator("#fit .axis-title").all_text_contents()
    assert "<i>low</i>" in page.locator("#fit text").all_text_contents()
    assert set(labels) < set(page.locator("#fit .legend li").all_text_contents())
    assert page.locator(".matrix tbody th").all_text_contents() == sorted(labels)


def test_the_confusion_matrix_of_26_classes_holds_the_counts_of_the_test_rows(client, report):
    job = client.succeed(
        clusters(range(26), 1040),
        target="y",
        task="classification",
        candidates=[{"family": "polynomial", "lambda": 10}],
        diagnose=False,
    )
    page, expected = report(job), job["result"]["selected"]["test_figures"]
    cells = [int(text or 0) for text in page.locator(".matrix tbody td").all_text_contents()]
    assert np.reshape(cells, (26, 26)).tolist() == expected["confusion_matrix"]
    assert page.locator(".matrix tbody th").all_text_contents() == [str(n) for n in range(26)]


def test_100_classes_are_cut_to_those_with_the_most_mistakes(client, report):
    labels = [f"a species with the long name number {number}" for number in range(100)]
    candidates = [{"family": "forest", "trees": 3, "min_leaf_rows": 5}]
    table = clusters(labels, 1000, ["a"])
    page = report(client.succeed(table, target="y", candidates=candidates, diagnose=False))
    assert page.locator(".matrix tbody tr").count() == 26
    assert "Of 100 classes" in page.inner_text("#confusion")


def test_500_candidates_show_the_best_ten_and_fold_the_rest_away(client, report):
    lambdas = [0, *np.logspace(-6, 6, 25).tolist()]
    grid = {"family": "polynomial", "degree": list(range(1, 21)), "lambda": lambdas}
    job = client.succeed(
        parabola(5, rows=60),
        target="y",
        candidates=[grid],
        selection="one_standard_error",
        diagnose=False,
    )
    page = report(job)
    assert "520 candidates" in page.text_content("#leaderboard h2")
    assert page.locator(".board tbody tr:visible").count() in (11, 12)
    assert page.inner_text(".chosen .id") == job["result"]["selected"]["id"]
    assert page.locator(".chosen").is_visible()
    page.click("#leaderboard summary")
    assert page.locator(".board tbody tr:visible").count() == 501


def test_a_blend_shows_its_weights_and_a_failed_candidate_its_reason(client, report):
    table = parabola(6).assign(day=pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d"))
    members = [{"family": "polynomial", "degree": 2}, {"family": "forest", "trees": 5}]
    diverging = {"family": "network", "hidden": [4], "learning_rate": 1e30, "epochs": 2}
    candidates = [{"family": "blend", "members": members}, diverging]
    job = client.succeed(table, target="y", candidates=candidates, diagnose=False)
    page, result = report(job), job["result"]
    share = f"{result['selected']['weights'][0]:.0%} polynomial"
    assert share in page.text_content("#winner") and share in page.inner_text(".chosen")
    assert prose(result["candidates"][1]["reason"]) in page.inner_text("#leaderboard")
    assert "2024-03" in page.locator("#fit text").all_text_contents()


def test_a_last_fit_on_a_deleted_dataset_still_has_a_report(client, report):
    split = {"cv": 0, "test": 0}
    job = client.succeed(parabola(7, rows=3000), target="y", candidates=LINE, split=split)
    page = report(job)
    assert len(plotted(page, "fit", ".dot")[0]) == 1000
    assert "1,000 of the 3,000" in page.inner_text("#fit")
    assert client.delete(f"/v1/datasets/{job['spec']['dataset']}").is_success
    page = report(job)
    assert figures(page) == ["predicted"]
    assert "No rows were kept for testing" in page.inner_text("#test-error")
    assert "fitted on them" in page.inner_text("#predicted")


def test_a_huge_forest_is_not_loaded_for_the_sake_of_a_plot(client, report):
    forest = [{"family": "forest", "extra_random": True}]
    job = client.succeed(parabola(8, rows=12_000), target="y", candidates=forest, diagnose=False)
    assert len(client.artifact(job, "model.onnx").content) > 16 * 2**20
    assert figures(report(job)) == ["predicted"]
