"""`auto` on a simulated clock, where each unit takes a set multiple of its estimate."""

from dataclasses import replace
from functools import cache

import pytest

from engine.job import JobRunner
from engine.rehearsal import run_here
from engine.search.units import export_share, fit_seconds, unit_seconds
from schemas.candidates import Boosting
from schemas.work import Output
from tests.inline import plan_for
from tests.tables import mixed_table, numbers_of

LIMIT = 2.0


class SimulatedJob(JobRunner):
    def __init__(self, slowness):
        super().__init__(*plan_for(mixed_table(), target="y", time_limit=LIMIT, diagnose=False))
        self.slowness, self.now, self.fitted = slowness, 0.0, []

    def run(self, unit, context):
        data = self.prepared.data
        if unit.kind == "export":
            [spec] = unit.candidates.values()
            self.now += self.slowness * fit_seconds(spec, data) * export_share(data, saved=False)
            return super().run(unit, context)
        seconds = self.slowness * unit_seconds(unit, data)
        # The clock moves on once the unit has begun, so its own checks decide whether it counts.
        begun, readings = self.now, iter([self.now])
        output = super().run(unit, replace(context, clock=lambda: next(readings, begun + seconds)))
        if output.scores:
            self.now += seconds
            self.fitted.append(unit)
        return output if output.scores else Output()


@cache
def simulated(slowness, run=0):
    job = SimulatedJob(slowness)
    return job, run_here(job, clock=lambda: job.now).result


@pytest.mark.parametrize("slowness", [0.5, 4])
def test_it_ends_within_the_limit_on_a_fast_machine_and_on_a_slow_one(slowness):
    job, result = simulated(slowness)
    assert result.selected.cv_error < result.baseline.cv_error
    assert 0.5 * LIMIT < job.now <= 1.05 * LIMIT


def test_a_slow_machine_gets_the_same_first_proposals_and_fits_fewer():
    (fast_job, fast), (slow_job, slow) = simulated(0.5), simulated(4)
    assert len(slow_job.fitted) < len(fast_job.fitted)
    assert [each.spec for each in slow.candidates[:10]] == [e.spec for e in fast.candidates[:10]]


def test_the_same_clock_gives_the_same_search():
    first, second = (simulated(4, run)[1].model_dump() for run in (0, 1))
    assert numbers_of(first) == numbers_of(second)


def test_a_starved_search_has_plain_boosting_and_is_no_worse():
    _, result = simulated(12)
    plain = Boosting().model_dump(exclude={"non_negative"})
    [fitted] = [each for each in result.candidates if each.spec.model_dump() == plain]
    assert fitted.state == "fitted" and result.selected.cv_error <= 1.02 * fitted.cv_error
    assert "search_cut_short" in [each.code for each in result.findings]


def test_a_search_with_time_to_spare_ends_with_its_blend():
    _, result = simulated(0.5)
    assert result.selected.spec.family == "blend"
    assert "search_cut_short" not in [each.code for each in result.findings]
