"""Real tables that mislead, each with only its target. The time limit is short, to be quick."""

import pandas as pd
import pytest

from engine.diagnosis.verdict import MUTED
from schemas.jobs import Job
from service.reports.summary import Summary
from tests.tables import csv_artifact

SECONDS = 3


@pytest.fixture
def default_job(client, shared_data):
    """The job as JSON, and as the report and the command line show it."""

    def run(path, target):
        job = client.succeed(shared_data / f"{path}.csv", target=target, time_limit=SECONDS)
        summary = Summary.of(Job.model_validate(job))
        if codes(summary) & set(MUTED):
            assert summary.result.diagnosis.verdict != "good_fit" and not summary.is_good_news
        return job, summary

    return run


def codes(summary):
    return {each.code for each in summary.result.findings}


def split_of(summary):
    return summary.spec.split.method, summary.spec.split.column


def test_liver_visits_are_tested_on_new_patients(default_job):
    _, summary = default_job("pitfalls/liver_visits", "died")
    assert split_of(summary) == ("group", "id")
    # A random split gives 0.98.
    assert 0.65 < summary.selected.test_figures.accuracy < 0.9


def test_parkinsons_is_not_learnt_for_new_subjects(default_job):
    _, summary = default_job("pitfalls/parkinsons", "total_UPDRS")
    assert split_of(summary) == ("group", "subject#")
    # A random split gives 0.997.
    assert summary.selected.test_figures.r2 < 0.2
    assert summary.result.diagnosis.verdict != "good_fit" and not summary.is_good_news


def test_labels_tossed_for_each_patient_are_not_learnt(default_job):
    _, summary = default_job("../cases/patients", "diagnosis")
    assert split_of(summary) == ("group", "patient_id")
    assert summary.selected.test_figures.accuracy < 0.75
    assert "no_better_than_baseline" in codes(summary)


def test_ozone_is_never_told_to_drop_its_temperature(default_job):
    _, summary = default_job("pitfalls/ozone", "Ozone")
    assert split_of(summary) == ("random", None)
    assert summary.selected.test_figures.r2 > 0.5
    for step in summary.steps:
        if step.advice == "try":
            assert "'Temp'" not in step.evidence and "of the cv rows" not in step.evidence


def test_beijings_air_is_tested_on_later_hours(default_job):
    _, summary = default_job("real/beijing_pm25", "pm2.5")
    assert summary.spec.split.method == "time"
    assert summary.selected.test_error < summary.result.baseline.test_error
    assert "split_by_time" in codes(summary) and "time_ordered" not in codes(summary)


def test_bike_rentals_are_split_by_day_and_lose_their_two_parts(default_job):
    _, summary = default_job("real/bike_sharing_hour", "cnt")
    assert split_of(summary) == ("time", "dteday")
    (dropped,) = (each for each in summary.result.findings if each.code == "leak_dropped")
    assert dropped.columns == ["casual", "registered"]
    assert not {"target_leak", "time_ordered"} & codes(summary)
    # With those two it is 1.
    assert summary.selected.test_figures.r2 < 0.97


@pytest.mark.parametrize(
    ("path", "target"),
    [("pitfalls/medical_costs", "meddol"), ("../cases/prices_near_zero", "price")],
)
def test_no_cost_or_price_is_negative(client, shared_data, default_job, path, target):
    job, summary = default_job(path, target)
    assert csv_artifact(client, job, "predictions.csv").predicted.min() >= 0
    rows = pd.read_csv(shared_data / f"{path}.csv").head(2000).to_csv(index=False)
    answer = client.post(f"/v1/jobs/{job['id']}/predict", files={"file": ("new.csv", rows)})
    assert min(answer.json()["predictions"]) >= 0
    if target == "meddol":
        assert summary.result.diagnosis.verdict != "good_fit" and not summary.is_good_news
