from engine.context import never_cancelled
from engine.families import family_of


def scored(specs, data):
    fits = family_of(specs[0]).fitter().score(specs, data.folds, data, never_cancelled)
    return sorted(fits, key=lambda fit: (fit.index, fit.fold.index))


def fitted(spec, data, saved=None):
    return family_of(spec).fitter().fit(spec, data, saved, never_cancelled)
