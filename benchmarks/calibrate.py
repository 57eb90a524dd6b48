"""Fit the rates in engine/search/costs.py to this machine.

    python -m benchmarks.calibrate [--write] [--cases N] [SECTION ...]

A section is a family, or `job` for the work around the fits. Real work is timed on one thread, on
tables of many shapes. Each rate is then scaled to bring the estimates nearest to the times, by
ratio, and drawn towards its present value where the cases say little about it.
"""

import argparse
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_header, print_row
from engine.context import never_cancelled
from engine.data import text_costs
from engine.data.cache import SizedCache
from engine.data.derived.words import Reader, fit_words
from engine.data.preparation import prepare
from engine.diagnosis import kernel_ridge, reference
from engine.families import FAMILIES
from engine.job import JobRunner
from engine.rehearsal import run_here
from engine.search import costs, scoring
from engine.search.auto.sizer import Sizer, fitted_width
from engine.search.blending import fit_weights, residuals_of
from tests.inline import plan_for

LONGEST_CASE = 0.8
# What doubling a rate costs the fit, as a share of one case being out by as much.
PULL = 0.5
# A blend of five folds has its weights fitted six times, and a job works it out twice.
BLEND_FITS = 12


def any_job(random, most_rows=100_000):
    """A plan and its table: numbers, some with missing values, and categories."""
    rows = int(np.exp(random.uniform(np.log(300), np.log(most_rows))))
    numbers, categories = random.choice([2, 8, 20, 60]), random.choice([0, 0, 2, 6])
    x = random.normal(size=(rows, numbers))
    y = x[:, 0] * x[:, 1] + np.sin(x).sum(axis=1) + random.normal(size=rows)
    x[random.random(rows) < 0.1, 0] = np.nan
    table = pd.DataFrame(x).add_prefix("x")
    for index in range(categories):
        table[f"c{index}"] = random.integers(random.choice([3, 12, 80]), size=rows).astype(str)
    if classes := random.choice([0, 0, 2, 2, 5]):
        y = pd.qcut(y, classes, labels=False)
    linear = [{"family": "polynomial"}]
    return plan_for(table.assign(y=y), target="y", candidates=linear, diagnose=False)


def seconds_of(function, *args):
    started = time.process_time()
    function(*args)
    return time.process_time() - started


def family_cases(family, random):
    """What `auto` would propose, and the family's defaults, which users ask for most."""
    data = prepare(*any_job(random)).data
    rows = len(data.final.train)
    allowed = LONGEST_CASE * random.uniform(0.05, 1)
    sizer = Sizer(
        data, fitted_width(data), None, allowed, lambda spec: family.seconds(spec, data, rows)
    )
    specs = [each[-1] for each in (family.first_answer(sizer), *family.probes(sizer)) if each]
    if not specs:
        return
    specs += [type(specs[0])(), *family.neighbour(specs[-1], False, sizer, random)[-1:]]
    specs = [spec for spec in specs if sizer.cost(spec) <= LONGEST_CASE]
    for position in random.permutation(len(specs))[:2]:
        spec, fresh = specs[position], replace(data, derived_cache=SizedCache())
        fits = scoring.score({"timed": spec}, data.folds, fresh, never_cancelled)
        yield family.whole_work(spec, data, rows), seconds_of(list, fits)


class TimedJob(JobRunner):
    def advance(self, *args):
        started = time.process_time()
        step = super().advance(*args)
        self.last_step_seconds = time.process_time() - started
        return step


def job_cases(random):
    plan, parquet = any_job(random, most_rows=300_000)
    job = TimedJob(plan, parquet)
    loading = seconds_of(lambda: job.prepared)
    table, data = job.prepared.table, job.prepared.data
    yield costs.loading(table.rows, len(table.columns)), loading
    run_here(job)
    yield costs.closing(table.rows, len(table.columns), data.classes), job.last_step_seconds

    fold = data.final
    yield costs.sampling(len(fold.train)), seconds_of(data.sampled, fold, len(fold.train) // 2)
    shape = reference.SHAPES[random.integers(len(reference.SHAPES))]
    work = kernel_ridge.work(data, len(fold.train), len(fold.cv), shape)
    yield work, seconds_of(kernel_ridge.predict, data, fold, shape, never_cancelled)

    constant = data.constant_prediction(fold.train, len(fold.cv))
    members = [constant * random.uniform(0.5, 1, constant.shape) for _ in range(10)]

    def blend():
        fit_weights(data, fold.cv, np.array([residuals_of(data, fold.cv, p) for p in members]))

    yield costs.blending(table.rows, data.classes), BLEND_FITS * seconds_of(blend)


def text_cases(random):
    """Cells of words with Zipf's frequencies, the commoner of which move the target."""
    rows = int(np.exp(random.uniform(np.log(500), np.log(10_000))))
    words = ["".join(random.choice(list("etaoinshrdlu"), 2 + at % 6)) for at in range(5_000)]
    drawn = random.zipf(1.2, (rows, random.choice([3, 15, 60]))) % len(words)
    y = random.normal(size=len(words))[drawn].sum(axis=1)
    y += random.normal(0, y.std() / 2, rows)
    if classes := random.choice([0, 2, 5]):
        y = pd.qcut(y, classes, labels=False)
    table = pd.DataFrame({"note": [" ".join(words[at] for at in row) for row in drawn], "y": y})
    data = prepare(*plan_for(table, ["note"], target="y", candidates=[{"family": "forest"}])).data
    cells, fold = data.table.category("note"), data.final
    size = text_costs.cell_sizes(data, "note").sum()
    reader = Reader(data.text_characters, data.derived_cache)
    yield {"text.prepared": size}, seconds_of(reader.terms, cells.values, never_cancelled)
    work = text_costs.fold_work(data, len(fold.train), len(fold.cv))
    yield work, seconds_of(fit_words, data, "note", fold, never_cancelled)


OTHER_SECTIONS = {"job": job_cases, "text": text_cases}


def fitted_rates(cases):
    names = sorted({name for work, _ in cases for name in work if work[name]})
    parts = np.array([[costs.RATES[n] * work.get(n, 0) for n in names] for work, _ in cases])
    times = np.array([seconds for _, seconds in cases])

    def misses(log_factors):
        return np.concatenate([np.log(parts @ np.exp(log_factors) / times), PULL * log_factors])

    factors = np.exp(least_squares(misses, np.zeros(len(names))).x)
    rates = {name: costs.RATES[name] * factor for name, factor in zip(names, factors, strict=True)}
    return rates, parts.sum(axis=1) / times, parts @ factors / times


def summary(ratios):
    within = np.mean(np.abs(np.log2(ratios)) <= 1)
    return f"{np.median(ratios):.2f} of the time (median), {within:.0%} within a factor of two"


def write(rates):
    path = Path(costs.__file__)
    text = path.read_text()
    for name, rate in rates.items():
        short = f"{rate:.1e}".replace("e-0", "e-")
        text = re.sub(rf'(?m)^(    "{re.escape(name)}": )[\d.e-]+,$', rf"\g<1>{short},", text)
    path.write_text(text)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sections", nargs="*", default=[*FAMILIES, *OTHER_SECTIONS])
    parser.add_argument("--cases", type=int, default=40, help="tables for each section")
    parser.add_argument("--write", action="store_true", help="put the rates in costs.py")
    arguments = parser.parse_args()
    for section in arguments.sections:
        random, cases = np.random.default_rng(0), []
        if family := FAMILIES.get(section):
            family.warm_up(compile_ahead=True)
        with threadpool_limits(1):
            for _ in range(arguments.cases):
                cases += family_cases(family, random) if family else OTHER_SECTIONS[section](random)
        # The first pays for imports.
        rates, before, after = fitted_rates(cases[1:])
        print(
            f"\n{section}, {len(before)} cases\nNow: {summary(before)}\nFitted: {summary(after)}\n"
        )
        print_header("Operation", "Now", "Fitted")
        for name, rate in rates.items():
            print_row(name, costs.RATES[name], rate)
        if arguments.write:
            write(rates)


if __name__ == "__main__":
    main()
