from engine.families import family
from engine.families.base import never_cancelled


def scored(specs, data):
    fits = family(specs[0].family).score(specs, data.folds, data, never_cancelled)
    return sorted(fits, key=lambda fit: (fit.index, fit.fold.index))


def fitted(spec, data, saved=None):
    return family(spec.family).fit(spec, data, saved, never_cancelled)
