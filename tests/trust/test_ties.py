import numpy as np
import pytest
from scipy import stats

from schemas.results import Candidate
from tests.studies import make_study
from worker.engine.families.base import Fit
from worker.engine.scoring import scored
from worker.engine.standings import baseline, standing
from worker.engine.trust.ties import beats_baseline, standard_error, tied


def predicting(study, name, predicted):
    """The standing of a candidate with these predictions for every row."""
    fits = [scored(name, Fit(0, fold, predicted[fold.cv], 0.0, 1), study) for fold in study.folds]
    return standing(Candidate.model_construct(id=name), fits, study.folds, study)


def noise_study(rows, seed=0, **options):
    y = np.random.default_rng(seed).normal(size=rows)
    return make_study(np.zeros((rows, 1)), y, cv=0.5, **options)


def test_the_standard_error_is_that_of_the_rows_losses():
    study = noise_study(200, metric="mae")
    expected = stats.sem(np.abs(study.y[study.cv_rows]))
    assert standard_error(predicting(study, "a", 0 * study.y), study) == pytest.approx(expected)


def test_pairing_tells_apart_errors_that_are_within_a_standard_error():
    study = noise_study(200)
    winner = predicting(study, "winner", 0.01 * study.y)
    others = [predicting(study, "worse", 0 * study.y), predicting(study, "same", 0.01 * study.y)]
    assert others[0].cv_error - winner.cv_error < standard_error(winner, study)
    assert tied(winner, others, study) == ["same"]


def test_one_wild_prediction_does_not_hide_behind_its_own_variance():
    study = noise_study(200)
    wild = np.zeros(200)
    wild[study.cv_rows[0]] = 1e4
    assert tied(predicting(study, "a", 0 * wild), [predicting(study, "b", wild)], study) == []


def test_exact_fits_that_differ_by_rounding_are_tied():
    study = noise_study(200)
    others = [
        predicting(study, "rounded", study.y + 1e-13),
        predicting(study, "off", study.y + 0.1),
    ]
    assert tied(predicting(study, "exact", study.y), others, study) == ["rounded"]


def test_one_mistake_does_not_part_a_classifier_from_a_flawless_one():
    y = np.arange(80) % 2
    study = make_study(np.zeros((80, 1)), y, cv=0.5, metric="error_rate")

    def wrong_on(count):
        chosen = y.copy()
        chosen[study.cv_rows[:count]] ^= 1
        return predicting(study, str(count), np.eye(2)[chosen])

    assert tied(wrong_on(0), [wrong_on(1), wrong_on(12)], study) == ["1"]


def test_the_best_of_many_guesses_seldom_beats_the_baseline():
    fooled, fooled_alone = [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        study = make_study(
            np.zeros((200, 1)), np.arange(200) % 2, cv=0.5, metric="brier", seed=seed
        )
        shares = study.y[study.final.train].mean() + 0.01 * random.normal(size=(40, 200))
        fitted = [predicting(study, "guess", np.column_stack([1 - p, p])) for p in shares]
        best = min(fitted, key=lambda each: each.cv_error)
        fooled.append(beats_baseline(best, fitted, baseline(study), study))
        fooled_alone.append(beats_baseline(best, [best], baseline(study), study))
    assert np.mean(fooled) <= 0.1 < 0.5 < np.mean(fooled_alone)
