"""How alike the rows are that share a value of a column."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from engine.arrays import Floats, Ints
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.evaluation import screening

# A likeness counts if chance would give it this rarely.
CHANCE = 0.02


@dataclass(frozen=True)
class Repeats:
    """A column on a sample of rows, without its blanks."""

    name: str
    # Positions in the sample, and for each the rank of its value among the distinct ones.
    known: Ints
    codes: Ints
    # The rows of each value.
    sizes: Ints

    @classmethod
    def of(cls, table: Table, name: str) -> "Repeats":
        known = np.flatnonzero(~table.blanks(name))
        keys = table.keys(name)[known]
        _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(name, known, codes, sizes)

    @property
    def pairs(self) -> int:
        """Of rows with the same value."""
        return pair_count(self.sizes)

    @property
    def stand_together(self) -> bool:
        """Whether most rows that repeat a value follow a row that has it."""
        following = np.count_nonzero(np.diff(self.codes) == 0)
        return bool(following > (len(self.codes) - len(self.sizes)) / 2)

    def means(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values[self.known]) / self.sizes

    def likeness(self, values: Floats) -> float:
        """The intraclass correlation by one-way analysis of variance, or 0 if it may be chance."""
        rows, count = len(self.codes), len(self.sizes)
        if count < 2 or rows == count:
            return 0.0
        means, own = self.means(values), values[self.known]
        between = self.sizes @ np.square(means - own.mean()) / (count - 1)
        within = np.square(own - means[self.codes]).sum() / (rows - count)
        if between <= within:
            return 0.0
        if within and fdtrc(count - 1, rows - count, between / within) > CHANCE:
            return 0.0
        usual_size = (rows - self.sizes @ self.sizes / rows) / (count - 1)
        return float((between - within) / (between + (usual_size - 1) * within))

    def likeness_to_next(self, values: Floats) -> float:
        """The correlation between a row of one value and a row of the next."""
        own = values[self.known]
        means = self.means(values) - own.mean()
        weights = np.minimum(self.sizes[:-1], self.sizes[1:])
        return float(np.average(means[:-1] * means[1:], weights=weights) / own.var())


def pair_count(sizes: Ints) -> int:
    return int(sizes @ (sizes - 1)) // 2


def ranked_target(data: TrainingData, rows: Ints) -> Floats:
    """As a unit vector. In ranks, a few huge targets cannot pass for a likeness, or hide one."""
    return screening.unit(screening.ranks(screening.numeric_target(data, rows)))
