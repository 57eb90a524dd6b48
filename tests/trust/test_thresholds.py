"""The sweep over thresholds, and the intervals of what it gives."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve

from engine.evaluation.thresholds import DecisionRule, Tally
from engine.evaluation.winner_decision import share
from schemas.decisions import Decision

COSTS = {"false_positive": 1, "false_negative": 4}
FORMS = [
    {"maximize": "f1"},
    {"maximize": "balanced_accuracy"},
    {"costs": COSTS},
    {"min_recall": 1},
    {"min_precision": 1},
]


def calibrated(rows, seed=0):
    random = np.random.default_rng(seed)
    chances = expit(1.3 * random.normal(size=rows) - 2.5)
    return chances, random.random(rows) < chances


def threshold(chances, y, weights=None, **form):
    tally = Tally.of(chances, y, np.ones(len(y)) if weights is None else weights)
    return DecisionRule(1, Decision(**form)).threshold(tally)


def test_on_many_rows_each_form_finds_the_threshold_that_theory_gives():
    chances, y = calibrated(200_000)
    precision, recall, _ = precision_recall_curve(y, chances)
    best_f1 = (2 * precision * recall / (precision + recall + 1e-12)).max()
    assert threshold(chances, y, maximize="f1") == pytest.approx(best_f1 / 2, abs=0.02)
    assert threshold(chances, y, maximize="balanced_accuracy") == pytest.approx(y.mean(), abs=0.02)
    assert threshold(chances, y, costs=COSTS) == pytest.approx(1 / (1 + 4), abs=0.02)
    # Overconfident probabilities, in the same order.
    bold = threshold(expit(3 * logit(chances)), y, costs=COSTS)
    assert expit(logit(bold) / 3) == pytest.approx(1 / (1 + 4), abs=0.02)


@pytest.mark.parametrize("rows", [300, 50_000])
def test_a_least_recall_or_precision_is_just_met_on_the_rows_of_all_folds(rows):
    chances, y = calibrated(rows)
    folds = [Tally.of(chances[k::3], y[k::3], np.ones(rows)[k::3]) for k in range(3)]
    tally = Tally.joined(folds)
    found = chances[y] >= DecisionRule(1, Decision(min_recall=0.8)).threshold(tally)
    assert 0.8 <= found.mean() < 0.81 + 1 / y.sum()
    flagged = chances >= DecisionRule(1, Decision(min_precision=0.3)).threshold(tally)
    precision, recall, _ = precision_recall_curve(y, chances)
    assert y[flagged].mean() > 0.299
    assert flagged[y].mean() == pytest.approx(recall[precision >= 0.3].max(), abs=0.015)


def test_on_few_positives_the_threshold_is_steadier_than_the_best_one():
    ours, best = [], []
    for seed in range(60):
        chances, y = calibrated(200, seed)
        ours.append(threshold(chances, y, maximize="f1"))
        precision, recall, cuts = precision_recall_curve(y, chances)
        best.append(cuts[np.argmax(precision * recall / (precision + recall + 1e-12))])
    assert np.std(ours) < 0.75 * np.std(best)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gap", [(0.0, 1.0), (0.01, 0.011), (0.3, 0.9)])
def test_classes_that_are_apart_are_cut_between(form, gap):
    y = np.arange(100) < 7
    chances = np.where(y, gap[1], gap[0] * np.linspace(0.95, 1, 100))
    assert gap[0] < threshold(chances, y, **form) < gap[1]


@pytest.mark.parametrize("form", FORMS)
def test_rows_of_one_class_or_one_probability_still_give_a_threshold(form):
    chances, y = calibrated(50)
    for rows in ((chances, y & False), (chances, y | True), (0 * chances, y), (chances[:0], y[:0])):
        assert 0 <= threshold(*rows, **form) <= 1


@pytest.mark.parametrize("form", [*FORMS[:3], {"min_recall": 0.7}, {"min_precision": 0.3}])
def test_whole_weights_act_as_repeated_rows(form):
    chances, y = calibrated(400)
    chances, counts = chances.round(2), np.random.default_rng(1).integers(1, 4, 400)
    chances, y, counts = chances[:60], y[:60], counts[:60]
    repeated = threshold(chances.repeat(counts), y.repeat(counts), **form)
    assert threshold(chances, y, counts * 1.0, **form) == pytest.approx(repeated)


def test_a_share_of_independent_rows_has_wilsons_interval():
    expected = binomtest(12, 40).proportion_ci(method="wilson")
    found = share(np.arange(40) < 12, np.ones(40), np.arange(40), False)
    assert found.tolist() == pytest.approx([0.3, *expected], abs=1e-6)


@pytest.mark.parametrize("kind", ["groups", "weights"])
def test_a_shares_interval_holds_under_groups_and_weights(kind):
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        if kind == "groups":
            groups, weights = np.arange(30).repeat(8), np.ones(240)
        else:
            groups, weights = np.arange(240), random.lognormal(size=240)
        hits = random.random(240) < random.beta(0.7, 0.3, 240)[groups]
        _, low, high = share(hits, weights, groups, False)
        held.append(low <= 0.7 <= high)
    assert 0.92 <= np.mean(held) <= 0.99
