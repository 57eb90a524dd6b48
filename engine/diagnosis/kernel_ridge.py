"""The reference model: ridge regression on Matérn kernels around some of the training rows.

After each fit the columns are stretched by how steeply the fit changes along them, so that it
learns to ignore the useless ones. Leave-one-out errors choose the penalty.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats, Ints
from engine.context import CancelCheck
from engine.data.dense_inputs import DenseInputs
from engine.data.derived import derive_text
from engine.data.encoders.text import text_columns, words_width
from engine.data.steps import apply_scale, fit_scale
from engine.data.training_data import Fold, TrainingData
from engine.evaluation import screening
from engine.search import costs

MOST_COLUMNS = 60
MOST_CATEGORIES = 12
BLOCK_ROWS = 256
ROUNDS = 3
# The columns' weights are learnt on this share of the kernels.
EARLY_SHARE = 0.5
PENALTIES = 10.0 ** np.arange(-11, 0.1)
TEMPERATURES = 2.0 ** np.arange(0, 5.1, 0.5)


# Each column's share of the model's steepness.
Relevance = dict[str, float]


@dataclass(frozen=True)
class KernelFit:
    centres: Floats
    weights: Floats
    offset: Floats
    left_out: Floats
    # The mean squared slope along each column.
    steepness: Floats


def work(data: TrainingData, train_rows: int, cv_rows: int, shape: tuple[int, int]) -> costs.Work:
    words = len(text_columns(data.table)) * words_width(data.classes).numbers
    rows, width = min(train_rows, shape[0]), len(data.features) + words
    kernels, cells = min(rows, shape[1]), rows + cv_rows
    breadth = min(width, MOST_COLUMNS) + 3 * data.classes
    return {
        "reference.fit": 1,
        "reference.column": width,
        "reference.cell": width * rows,
        "reference.input": breadth,
        "reference.input_cell": breadth * cells,
        "reference.kernel": rows * kernels,
        "reference.product": rows * kernels * (kernels + breadth),
        "reference.kernel_pair": kernels**2,
        "reference.prediction": cells * kernels,
    }


def predict(
    data: TrainingData, fold: Fold, shape: tuple[int, int], check_cancelled: CancelCheck
) -> tuple[Floats, Relevance]:
    train = screening.drawn(fold.train, shape[0], data.seed)
    text = derive_text(data.with_features(data.features), fold, check_cancelled)
    on_train, on_cv, sources = _matrices(text.data, train, fold.cv)
    raw = {name: each.model_inputs[0].column for each in text.encoders for name in each.names}
    owners = [raw.get(name) or name for name in sources]
    y = data.y[train]
    wanted = np.equal(y[:, None], np.arange(data.classes)) * 1.0 if data.classes else y[:, None]
    kernels = min(len(train), shape[1])
    stretch = np.ones(len(owners))
    row_weights = data.weights[train] / data.weights[train].mean()
    for number in range(1, ROUNDS + 1):
        last = number == ROUNDS
        check_cancelled()
        stretch /= 2 * sqrt(np.square(stretch) @ on_train.var(axis=0)) or 1.0
        count = kernels if last else max(min(kernels, 30), round(kernels * EARLY_SHARE))
        fit = _fit(on_train * stretch, wanted, row_weights, count)
        slopes = np.sqrt(fit.steepness) * stretch
        if not last and slopes.any():
            stretch = slopes / slopes.max() + 0.01
    blocks = np.array_split(on_cv * stretch, 1 + len(on_cv) // BLOCK_ROWS)
    scores = np.vstack([_kernel(each, fit.centres)[0] @ fit.weights for each in blocks])
    scores += fit.offset
    shares = dict.fromkeys(data.features, 0.0)
    pulls = np.square(slopes) * on_train.var(axis=0)
    for name, share in zip(owners, pulls / (pulls.sum() or 1.0), strict=True):
        shares[name] += float(share)
    predicted = _calibrated(scores, fit.left_out, y) if data.classes else scores[:, 0]
    return predicted, shares


def _matrices(data: TrainingData, train: Ints, cv: Ints) -> tuple[Floats, Floats, list[str]]:
    """The training and cv rows, standardised, and the column behind each of their columns."""
    names = list(data.features)
    if len(names) > MOST_COLUMNS:
        target = screening.unit(screening.numeric_target(data, train))
        strength = np.abs(screening.unit(screening.cells(data.table, names, train)) @ target)
        names = [names[index] for index in np.argsort(-strength)[:MOST_COLUMNS]]
    inputs = DenseInputs.fit(data.with_features(names), train, MOST_CATEGORIES)
    on_train, on_cv = (inputs.matrix(data.table, rows) for rows in (train, cv))
    scale = fit_scale(on_train, data.weights[train], inputs.width.numbers)
    return apply_scale(scale, on_train), apply_scale(scale, on_cv), inputs.sources


def _kernel(points: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """(1 + r)·exp(−r), and exp(−r), which times (centre − point) is its gradient."""
    distances = points @ (-2 * centres.T)
    distances += np.square(points).sum(axis=1)[:, None]
    distances += np.square(centres).sum(axis=1)
    np.sqrt(np.abs(distances, out=distances), out=distances)
    decay = np.exp(-distances)
    distances += 1
    distances *= decay
    return distances, decay


def _fit(points: Floats, wanted: Floats, row_weights: Floats, kernels: int) -> KernelFit:
    centres, count = points[:kernels], len(points)
    design, decay = _kernel(points, centres)
    # In this basis a ridge penalty is the kernel's own measure of roughness.
    whiten = np.linalg.inv(np.linalg.cholesky(design[:kernels] + 1e-7 * np.eye(kernels))).T
    means, level = row_weights @ design / count, row_weights @ wanted / count
    design = (design - means) @ whiten
    by_row = row_weights[:, None]
    spectrum, rotation = np.linalg.eigh(design.T @ (by_row * design))
    design = design @ rotation
    along = design.T @ (by_row * (wanted - level))
    inverses = 1 / (spectrum.clip(min=0)[:, None] + count * PENALTIES)
    kept = (1 - by_row * (1 / count + np.square(design) @ inverses)).clip(min=1e-9)
    fitted = design @ (inverses[:, :, None] * along[:, None, :]).reshape(kernels, -1)
    misses = (wanted - level)[:, None] - fitted.reshape(count, len(PENALTIES), -1)
    misses /= kept[:, :, None]
    best = int((row_weights @ np.square(misses).sum(axis=2)).argmin())
    weights = whiten @ (rotation @ (inverses[:, best, None] * along))

    steepness, some = np.zeros(points.shape[1]), slice(400)
    for each in weights.T:
        slopes = decay[some] @ (centres * each[:, None])
        slopes -= points[some] * (decay[some] @ each)[:, None]
        steepness += np.square(slopes).mean(axis=0)
    return KernelFit(centres, weights, level - means @ weights, wanted - misses[:, best], steepness)


def _calibrated(scores: Floats, left_out: Floats, y: Ints) -> Floats:
    """Probabilities, by a softmax whose temperature suits the left-out scores."""
    rows = np.arange(min(len(y), 1_000))
    tried = softmax(TEMPERATURES[:, None, None] * left_out[rows], axis=-1)
    likelihood = np.log(tried[:, rows, y[rows]] + 1e-12).sum(axis=1)
    probabilities: Floats = softmax(TEMPERATURES[likelihood.argmax()] * scores, axis=-1)
    return probabilities
