import numpy as np
import pandas as pd
import pytest

from engine.search import costs
from tests.inline import run_inline
from tests.tables import mixed_table


def test_on_noise_auto_finds_nothing_and_says_so(client):
    random = np.random.default_rng(5)
    noise = pd.DataFrame(random.normal(size=(5000, 6))).add_prefix("x")
    table = noise.assign(y=random.choice(["heads", "tails"], 5000))
    result = client.succeed(table, target="y", time_limit=4)["result"]
    assert "no_better_than_baseline" in [finding["code"] for finding in result["findings"]]
    # On 1,000 test rows, chance has a standard error of 0.016.
    assert result["selected"]["test_figures"]["accuracy"] == pytest.approx(0.5, abs=0.055)


@pytest.mark.parametrize("classes", [0, 3])
def test_autos_winner_and_losers_give_the_same_errors_when_resubmitted(client, classes):
    dataset = client.upload(mixed_table(600, classes))
    metric = "log_loss" if classes else "rmse"
    job = client.succeed(dataset, target="y", metric=metric, time_limit=5)
    result, selected = job["result"], job["result"]["selected"]
    assert job["spec"]["split"]["folds"] == 5
    assert selected["cv_error"] < 0.75 * result["baseline"]["cv_error"]
    assert len(result["diagnosis"]["actions"]) == 6
    assert "<svg" in client.artifact(job, "report.html").text
    for each in result["candidates"]:
        # What has not been fitted on every fold has no error to compete with.
        assert (each["cv_error"] is None) == (each["state"] != "fitted") == bool(each["reason"])

    resolved = job["spec"] | {"time_limit": 300, "diagnose": False}
    again = client.succeed(dataset, **resolved | {"candidates": [selected["spec"]]})["result"]
    for error in ("train_error", "cv_error", "test_error"):
        assert again["selected"][error] == pytest.approx(selected[error], rel=1e-5)

    fitted = [each for each in result["candidates"] if each["state"] == "fitted"]
    some = list({each["spec"]["family"]: each for each in fitted if not each["weights"]}.values())
    again = client.succeed(dataset, **resolved | {"candidates": [each["spec"] for each in some]})
    errors = [each["cv_error"] for each in again["result"]["candidates"]]
    assert errors == pytest.approx([each["cv_error"] for each in some], rel=1e-5)


def test_auto_keeps_to_its_features_beside_other_candidates(client):
    candidates = [{"family": "polynomial"}, {"family": "auto", "features": ["depth", "town"]}]
    job = client.succeed(mixed_table(), target="y", candidates=candidates, time_limit=2)
    first, *proposed = [each["spec"] for each in job["result"]["candidates"]]
    assert "features" not in first
    singles = [member for spec in proposed for member in spec.get("members", [spec])]
    assert {tuple(spec.get("features", ())) for spec in singles} <= {("depth", "town"), ()}
    assert len([spec for spec in singles if "features" not in spec]) <= 1


def test_a_limit_that_loading_would_fill_still_gives_a_linear_model_and_a_diagnosis(monkeypatch):
    monkeypatch.setitem(costs.RATES, "load.cell", 1.0)
    result = run_inline(mixed_table(), target="y").result
    assert {(each.spec.family, each.spec.degree) for each in result.candidates} == {
        ("polynomial", 1)
    }
    assert result.diagnosis.verdict == "high_bias"


def test_each_auto_in_a_spec_searches_its_own_features(client):
    candidates = [{"family": "auto", "features": [["depth"], ["town"]]}]
    job = client.succeed(mixed_table(), target="y", candidates=candidates, time_limit=3)
    fitted = [each["spec"] for each in job["result"]["candidates"] if each["state"] == "fitted"]
    tried = {(spec["family"], *spec["features"]) for spec in fitted if "members" not in spec}
    assert {
        (kind, name) for kind in ("polynomial", "boosting") for name in ("depth", "town")
    } <= tried
    for spec in fitted:
        assert len({tuple(member["features"]) for member in spec.get("members", [spec])}) == 1


def test_with_a_shuffled_target_the_cv_error_is_not_clearly_below_the_baselines(client):
    random = np.random.default_rng(0)
    table = mixed_table(1500).assign(shop=random.integers(200, size=1500).astype(str))
    table = table.assign(shop="s" + table.shop, y=random.permutation(table.y))
    result = client.succeed(table, target="y", time_limit=4, diagnose=False)["result"]
    assert result["selected"]["cv_error"] > 0.99 * result["baseline"]["cv_error"]
    assert "no_better_than_baseline" in [each["code"] for each in result["findings"]]
