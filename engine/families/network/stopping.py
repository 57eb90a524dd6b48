"""When training ends: after its epochs, early, or because it has diverged."""

from math import ceil

import numpy as np

from engine.families.network.descent import AdamDescent
from engine.families.network.examples import Examples
from engine.families.network.layers import Layer, Layers

# A fit has diverged when its loss is this many times the untrained network's.
_BLOW_UP = 100
_PROBE_ROWS = 256
# Adam may overshoot in its first steps and recover, so these are not judged.
_SETTLING_STEPS = 512

# Early stopping looks at the weights whenever the steps so far have grown by this share. The
# running average then spans a fixed share of the training, however long that turns out to be.
_LOOK_GROWTH = 1 / 32
_FEWEST_LOOK_STEPS = 8
_AVERAGE_WEIGHT = 0.12
# It waits for a real gain for the longest of these. The share is of the steps up to the last gain:
# a network that overfits at once is soon stopped, and one that is still creeping down is not.
_PATIENCE_STEPS = 300
_PATIENCE_EPOCHS = 5
_PATIENCE_SHARE = 0.6
_REAL_GAIN = 1e-3
# On separable classes the loss shrinks for ever, so a gain must also be more than this.
_NEGLIGIBLE_LOSS = 1e-6


class DivergenceError(ArithmeticError):
    def __init__(self, epoch: int) -> None:
        super().__init__(
            f"Training diverged: by epoch {epoch} the loss was over {_BLOW_UP} times its starting "
            "value. Lower `learning_rate`, or `lambda` if that is huge."
        )


def run_to_end(descent: AdamDescent, start: Layers) -> Layers:
    """The weights after the last epoch. They are checked each time the steps have doubled."""
    schedule = descent.schedule
    while True:
        descent.advance(max(_SETTLING_STEPS, schedule.done))
        layers = _checked(descent.layers(), start, descent)
        if schedule.done == schedule.total:
            return layers


def stop_early(descent: AdamDescent, start: Layers, aside: Examples) -> Layers:
    """The running average of the weights, as it was when it did best on the rows set aside.

    The average is free of most of the noise that small batches leave in the weights. So it
    predicts better than they do, and its loss is smooth enough to show when to stop.
    """
    schedule = descent.schedule
    patience = max(_PATIENCE_STEPS, _PATIENCE_EPOCHS * schedule.per_epoch)
    best, lowest, to_beat = None, np.inf, np.inf
    average, looks, judged, gained = start, 0, 0, 0
    while schedule.done < schedule.total:
        descent.advance(max(_FEWEST_LOOK_STEPS, round(_LOOK_GROWTH * schedule.done)))
        looks += 1
        average = _moved(average, descent.layers(), max(_AVERAGE_WEIGHT, 2 / (looks + 1)))
        # Judging more often than this would cost a noticeable share of the training.
        if schedule.done < min(schedule.total, judged + schedule.per_epoch // 2):
            continue
        judged, loss = schedule.done, aside.loss(average, descent.check_cancelled)
        if loss == np.inf:
            break
        if loss < lowest:
            best, lowest = average, loss
        if loss < to_beat:
            gained, to_beat = judged, loss * (1 - _REAL_GAIN) - _NEGLIGIBLE_LOSS
        elif judged - gained >= max(patience, _PATIENCE_SHARE * gained):
            break
    return _checked(best or average, start, descent)


def _moved(average: Layers, layers: Layers, weight: float) -> Layers:
    with np.errstate(all="ignore"):
        return [
            Layer(*(old + weight * (new - old) for old, new in zip(*pair, strict=True)))
            for pair in zip(average, layers, strict=True)
        ]


def _checked(layers: Layers, start: Layers, descent: AdamDescent) -> Layers:
    def blown_up(examples: Examples) -> bool:
        loss = examples.loss(layers, descent.check_cancelled)
        return loss > _BLOW_UP and loss > _BLOW_UP * examples.loss(start, descent.check_cancelled)

    finite = all(np.isfinite(array).all() for layer in layers for array in layer)
    # A few rows clear a sound fit. An outlier among them must not condemn one, so all confirm.
    if not finite or (
        blown_up(descent.examples.thinned(_PROBE_ROWS)) and blown_up(descent.examples)
    ):
        raise DivergenceError(ceil(descent.schedule.done / descent.schedule.per_epoch))
    return layers
