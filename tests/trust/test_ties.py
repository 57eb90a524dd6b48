import numpy as np
import pytest
from scipy import stats

from engine.evaluation.cv_results import baseline, cv_result
from engine.evaluation.ties import beats_baseline, standard_error, tied
from engine.families.fits import Fit
from engine.search.scoring import scored
from schemas.results import Candidate
from tests.training_data import make_data


def predicting(data, name, predicted):
    """The cv result of a candidate with these predictions for every row."""
    fits = [scored(name, Fit(0, fold, predicted[fold.cv], 0.0, 1), data) for fold in data.folds]
    return cv_result(Candidate.model_construct(id=name), fits, data.folds, data)


def noise_data(rows, seed=0, **options):
    y = np.random.default_rng(seed).normal(size=rows)
    return make_data(np.zeros((rows, 1)), y, cv=0.5, **options)


def test_the_standard_error_is_that_of_the_rows_losses():
    data = noise_data(200, metric="mae")
    expected = stats.sem(np.abs(data.y[data.cv_rows]))
    assert standard_error(predicting(data, "a", 0 * data.y), data) == pytest.approx(expected)


def test_pairing_tells_apart_errors_that_are_within_a_standard_error():
    data = noise_data(200)
    winner = predicting(data, "winner", 0.01 * data.y)
    others = [predicting(data, "worse", 0 * data.y), predicting(data, "same", 0.01 * data.y)]
    assert others[0].cv_error - winner.cv_error < standard_error(winner, data)
    assert tied(winner, others, data) == ["same"]


def test_one_wild_prediction_does_not_hide_behind_its_own_variance():
    data = noise_data(200)
    wild = np.zeros(200)
    wild[data.cv_rows[0]] = 1e4
    assert tied(predicting(data, "a", 0 * wild), [predicting(data, "b", wild)], data) == []


def test_exact_fits_that_differ_by_rounding_are_tied():
    data = noise_data(200)
    others = [
        predicting(data, "rounded", data.y + 1e-13),
        predicting(data, "off", data.y + 0.1),
    ]
    assert tied(predicting(data, "exact", data.y), others, data) == ["rounded"]


def test_one_mistake_does_not_part_a_classifier_from_a_flawless_one():
    y = np.arange(80) % 2
    data = make_data(np.zeros((80, 1)), y, cv=0.5, metric="error_rate")

    def wrong_on(count):
        chosen = y.copy()
        chosen[data.cv_rows[:count]] ^= 1
        return predicting(data, str(count), np.eye(2)[chosen])

    assert tied(wrong_on(0), [wrong_on(1), wrong_on(12)], data) == ["1"]


def test_the_best_of_many_guesses_seldom_beats_the_baseline():
    fooled, fooled_alone = [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        data = make_data(np.zeros((200, 1)), np.arange(200) % 2, cv=0.5, metric="brier", seed=seed)
        shares = data.y[data.final.train].mean() + 0.01 * random.normal(size=(40, 200))
        fitted = [predicting(data, "guess", np.column_stack([1 - p, p])) for p in shares]
        best = min(fitted, key=lambda each: each.cv_error)
        fooled.append(beats_baseline(best, fitted, baseline(data), data))
        fooled_alone.append(beats_baseline(best, [best], baseline(data), data))
    assert np.mean(fooled) <= 0.1 < 0.5 < np.mean(fooled_alone)
