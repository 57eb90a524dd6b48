"""Which settings `auto` should probe first.

    python -m benchmarks.portfolio FOLDER

Each setting is fitted once on each table, and its predictions are kept in FOLDER. Settings then
join a blend one at a time, each time the one that lowers the mean test error most.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.portfolio import tables
from benchmarks.portfolio.settings import FIRST, SETTINGS
from benchmarks.portfolio.store import Store
from benchmarks.timing import print_header, print_row
from engine.search.blending import fit_weights, mix, residuals_of

STEPS = 8


def blend_error(store, members):
    data = store.data
    residuals = np.array([residuals_of(data, data.cv_rows, each.out_of_fold) for each in members])
    weights = fit_weights(data, data.cv_rows, residuals)
    return store.test_error(mix(weights, [each.bagged for each in members]))


def main():
    fitted = []
    for name in tables.REGRESSION | tables.CLASSIFICATION:
        store = Store(Path(sys.argv[1]) / name.replace("::", "-"), *tables.load(name))
        fitted.append((store, {key: store.predictions(specs) for key, specs in SETTINGS.items()}))

    def mean_error(keys):
        return geometric_mean(blend_error(store, [own[k] for k in keys]) for store, own in fitted)

    chosen, start = list(FIRST), mean_error(FIRST)
    print_header("Setting added", "Mean test error, over that of the first two")
    for _ in range(STEPS):
        error, best = min((mean_error([*chosen, k]), k) for k in SETTINGS if k not in chosen)
        chosen.append(best)
        print_row(best, f"{error / start:.3f}")


if __name__ == "__main__":
    main()
