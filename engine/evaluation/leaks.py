"""Columns that give the target away.

A leak cannot be told from a very good feature, so there are two grades of evidence. A fit that is
all but exact is enough. A merely close one counts only if the other columns also predict the
target: a leak is made from the target, so it repeats what they know, while a strong honest feature
has its own share.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.data.training_data import TrainingData
from engine.evaluation import screening
from engine.evaluation.follow_up import next_job
from engine.evaluation.screening import forward_fit, unit
from engine.wording import listed
from schemas.candidates import BaseCandidate
from schemas.results import Finding
from schemas.spec import Spec

FEWEST_ROWS = 12
# Shares of the target's variance, or of the class changes that chance gives, left unexplained.
EXACT = 1e-9
NEARLY_EXACT = 2e-4
CLOSE = 5e-3
CLOSE_FOR_CLASSES = 0.05
# The share that the other columns must explain for a close fit to count.
REPEATED = 0.1
# A value with this many rows speaks for itself, whatever its neighbours' classes.
COMMON_VALUE_ROWS = 5
MOST_PARTS = 4
MOST_SEPARATING_COLUMNS = 3


@dataclass(frozen=True)
class Leak:
    # The columns that each give the target, and those whose weighted sum does.
    alone: list[str]
    combined: list[str]

    @property
    def columns(self) -> list[str]:
        return self.alone + self.combined

    def evidence(self, target: str) -> str:
        facts = []
        if self.alone:
            facts.append(f"{listed(self.alone)} {'each ' if self.alone[1:] else ''}alone")
        if self.combined:
            facts.append(f"a weighted sum of {listed(self.combined)}")
        return f"{target!r} follows almost exactly from {', and from '.join(facts)}."


def target_leak(data: TrainingData, spec: Spec) -> Finding | None:
    leak = find_leak(data, _used_columns(data, spec))
    return _finding(leak, spec) if leak.columns else None


def find_leak(data: TrainingData, names: Sequence[str]) -> Leak:
    """Among these columns, by the training rows alone."""
    rows = _sample(data)
    y = data.y[rows]
    if not names or len(rows) < FEWEST_ROWS or y.min() == y.max():
        return Leak([], [])
    values = screening.cells(data.table, names, rows)
    strings = np.array([data.table.holds_strings(name) for name in names])
    columns, target = unit(values), unit(screening.numeric_target(data, rows))

    left = _class_mixing(values, y) if data.classes else _left_alone(values, strings, y)
    close = np.flatnonzero(left < (CLOSE_FOR_CLASSES if data.classes else CLOSE)).tolist()
    if close and not _repeats_others(close, columns, target):
        # The only feature is the job's whole point, unless it is the target over again.
        copies = 1 - np.square(columns @ target) < EXACT
        close = np.flatnonzero(left < NEARLY_EXACT if len(names) > 1 else copies).tolist()
    rest = np.delete(np.arange(len(names)), close)
    together = _combination(columns[rest], target, np.isnan(values[rest]))
    if not close and not together and data.classes == 2:
        together = _separating(columns, target)
    return Leak([names[i] for i in close], [names[i] for i in sorted(rest[together])])


def line_predicts(data: TrainingData) -> bool:
    """Whether a few of the features clearly explain some of the target."""
    rows = _sample(data)
    columns = unit(screening.cells(data.table, data.features, rows))
    return _repeats_others([], columns, unit(screening.numeric_target(data, rows)))


def _used_columns(data: TrainingData, spec: Spec) -> list[str]:
    """The job's features and the candidates' own, or only those if every candidate has some."""
    named = {name for each in _candidates(spec) for name in each.columns(data.features)}
    return [name for name in data.table.columns if name in named]


def _candidates(spec: Spec) -> Iterator[BaseCandidate]:
    return (each for grid in spec.candidates for each in grid.expand())


def _sample(data: TrainingData) -> Ints:
    """Shuffled training rows. Where they are cut down, the rare classes keep theirs."""
    most = screening.sample_size(data)
    if not data.classes or len(data.final.train) <= most:
        return screening.drawn(data.final.train, most, data.seed)
    rows = screening.drawn(data.final.train, 20 * most, data.seed)
    sizes = np.bincount(data.y[rows])
    chances = most / np.count_nonzero(sizes) / sizes[data.y[rows]]
    return rows[np.random.default_rng(data.seed).random(len(rows)) < chances]


def _left_alone(values: Floats, strings: Array, y: Floats) -> Floats:
    """What each column leaves of a numeric target: by a line, by ranks, or by category means."""
    blank = np.isnan(values)
    beside = np.where(blank, np.nan, y)
    left: Floats = 1 - np.square((unit(values) * unit(beside)).sum(axis=1))
    # Ranks catch a logarithm or a square. A few rows fall in order too easily to count.
    for index in np.flatnonzero((left < 0.9) & ~strings) if len(y) >= 50 else ():
        known = ~blank[index]
        ranks = unit(np.array([screening.ranks(each[known]) for each in (values[index], y)]))
        left[index] = min(left[index], 1 - (ranks[0] @ ranks[1]) ** 2)
    target = unit(y)
    for index in np.flatnonzero(strings):
        codes = np.unique(values[index], return_inverse=True)[1]
        sizes = np.bincount(codes)
        within = 1 - (np.square(np.bincount(codes, target)) / sizes).sum()
        spare = len(y) - len(sizes)
        left[index] = within * len(y) / spare if spare > len(y) / 2 else 1.0
    left[(~blank).sum(axis=1) < max(FEWEST_ROWS, len(y) / 4)] = 1.0
    return left


def _class_mixing(values: Floats, y: Ints) -> Floats:
    """How often the class changes along each sorted column, as a share of what chance gives."""
    sizes = np.bincount(y)
    by_chance = len(y) - sizes @ sizes / len(y)
    needed = np.count_nonzero(sizes) - 1
    if by_chance - needed < 8 + log(len(values)):
        return np.ones(len(values))
    # Blanks sort last, as one more value: being blank can give the class away too.
    values = np.where(np.isnan(values), np.inf, values)
    order = values.argsort(axis=1, kind="stable")
    ordered, classes = np.take_along_axis(values, order, axis=1), y[order]
    changes = classes[:, 1:] != classes[:, :-1]
    run = COMMON_VALUE_ROWS - 1
    steady = ordered[:, run:] == ordered[:, :-run]
    between_common = steady[:, : -run - 1] & steady[:, run + 1 :]
    between_common &= (ordered[:, 1:] != ordered[:, :-1])[:, run:-run]
    excused = (changes[:, run:-run] & between_common).sum(axis=1)
    mixing: Floats = (changes.sum(axis=1) - np.maximum(excused, needed)) / (by_chance - needed)
    return mixing


def _repeats_others(suspects: Sequence[int], columns: Floats, target: Floats) -> bool:
    others = np.delete(columns, suspects, axis=0)
    fit = forward_fit(others, target, most=4)
    # The best few of many useless columns explain about 2·log(columns) rows' worth each.
    luck = len(fit.columns) * 2 * log(1 + len(others)) / len(target)
    return 1 - fit.unexplained > REPEATED + luck


def _combination(columns: Floats, target: Floats, blank: Array) -> list[int]:
    """The fewest columns whose weighted sum is the target."""
    fit = forward_fit(columns, target)
    # A filled blank spoils an exact sum, so look again where the leading columns have none.
    whole = ~blank[fit.columns[:MOST_PARTS]].any(axis=0)
    if fit.unexplained < 0.5 and max(50, len(target) / 4) <= whole.sum() < len(target):
        columns, target = unit(columns[:, whole]), unit(target[whole])
        fit = forward_fit(columns, target)
    if fit.unexplained >= CLOSE:
        return []
    kept, allowed = fit.columns, max(2 * fit.unexplained, EXACT)
    for index in reversed(fit.columns):
        fewer = [each for each in kept if each != index]
        if forward_fit(columns[fewer], target).unexplained < allowed:
            kept = fewer
    # Many columns that fit closely are a good linear model, and one has been judged already.
    close = 2 <= len(kept) <= MOST_PARTS and _repeats_others(kept, columns, target)
    return kept if len(kept) > 1 and (fit.unexplained < EXACT or close) else []


def _separating(columns: Floats, target: Floats) -> list[int]:
    """A few columns with a threshold on their weighted sum that parts the two classes."""
    positive = target > 0
    if min(positive.sum(), (~positive).sum()) < 50:
        return []
    fit = forward_fit(columns, target, most=2 * MOST_SEPARATING_COLUMNS)
    if fit.unexplained > 0.65 or (weights := _parting(columns[fit.columns], positive)) is None:
        return []
    strongest = [fit.columns[index] for index in np.argsort(-np.abs(weights))]
    for count in range(2, MOST_SEPARATING_COLUMNS + 1):
        kept = strongest[:count]
        if _parting(columns[kept], positive) is not None:
            return kept if _repeats_others(kept, columns, target) else []
    return []


def _parting(columns: Floats, positive: Array) -> Floats | None:
    """Weights that part the classes without a mistake, by Newton's method on the squared hinge."""
    signed = np.vstack([columns, np.full(len(positive), len(positive) ** -0.5)]).T
    signed *= np.where(positive, 1.0, -1.0)[:, None]
    inside = np.ones(len(positive), bool)
    for _ in range(15):
        weights: Floats = np.linalg.lstsq(signed[inside], np.ones(inside.sum()))[0]
        margins = signed @ weights
        if margins.min() > 0:
            return weights[:-1]
        if np.array_equal(inside, margins < 1):
            break
        inside = margins < 1
    return None


def _finding(leak: Leak, spec: Spec) -> Finding:
    names = leak.columns
    message = (
        f"{leak.evidence(spec.target)} If "
        f"{'these are' if names[1:] else 'this is'} not known at the time of prediction, every "
        f"error here is far too low: leave {'them' if names[1:] else 'it'} out."
    )
    kept = [name for name in spec.features or () if name not in names]
    job = next_job(spec, features=kept)
    # A candidate's own features would bring the columns back.
    plain = kept and not any(each.columns(default=()) for each in _candidates(spec))
    return Finding(code="target_leak", message=message, columns=names, spec=job if plain else None)
