"""The metrics by name, on rows of equal weight."""

import numpy as np

from engine.evaluation.metrics import METRICS


def error(metric, y, predicted):
    return METRICS[metric].error(y, predicted, np.ones(len(y)))


def error_interval(metric, y, predicted, groups, ordered):
    return METRICS[metric].interval(y, predicted, np.ones(len(y)), groups, ordered)
