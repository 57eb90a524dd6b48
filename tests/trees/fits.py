from worker.engine.families import family
from worker.engine.families.base import no_pulse


def scored(specs, study):
    fits = family(specs[0].family).score(specs, study.folds, study, no_pulse)
    return sorted(fits, key=lambda fit: (fit.index, fit.fold.index))


def fitted(spec, study, saved=None):
    return family(spec.family).fit(spec, study, saved, no_pulse)
