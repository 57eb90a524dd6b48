"""A column of strings that repeat. A blank is a value, if the training rows have one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.encoders.base import Encoder, OneHot, TreeEncoder
from engine.data.shape import Width, target_scores
from engine.data.spellings import fewest_rows, usual_spellings
from engine.data.table import Table
from engine.data.target_means import TargetMeans, fit_target_means
from engine.data.training_data import TrainingData
from engine.export.graph import ML, Graph
from schemas.labels import ANSWERS, holds_answers, match_spellings
from schemas.transforms import CategoryColumn, ModelInput

MOST_CATEGORIES = 100
MOST_CATEGORIES_FOR_TREES = 10_000


class CategoryEncoder(Encoder[CategoryColumn]):
    """An indicator for each common value, and one for all the rest."""

    holds_strings = True

    @classmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        count = min(distinct + int(has_missing), MOST_CATEGORIES + 1)
        return _one_hot_width(count)._replace(tree_inputs=target_scores(classes))

    @classmethod
    def varies(cls, table: Table, name: str, train: Ints) -> bool:
        return len(usual_spellings(table.category(name), train)) > 1

    @classmethod
    def fit(cls, data: TrainingData, name: str, train: Ints, most_categories: int) -> Self:
        counts, fewest = usual_spellings(data.table.category(name), train), fewest_rows(len(train))
        kept = [value for value, rows in counts.items() if rows >= fewest][:most_categories]
        column = CategoryColumn(name=name, categories=kept, other=len(kept) < len(counts))
        if "" in counts:
            return cls(column)
        return cls(column.model_copy(update={"fill": cls(column).typical_value(data, train)}))

    def typical_value(self, data: TrainingData, train: Ints) -> str | None:
        """The middle row's, with the values in the order of their mean target. None for a rare one.

        The commonest values can all lean one way, and a row of those is far from typical. Only many
        classes have no order, and take the commonest.
        """
        codes, weights = self.codes(data.table, train), data.weights[train]
        totals = np.bincount(codes, weights)
        position = totals.argmax()
        if data.classes <= 2:
            sums = np.bincount(codes, weights * data.y[train])
            order = np.argsort(sums / np.where(totals > 0, totals, 1), kind="stable")
            position = order[np.searchsorted(totals[order].cumsum(), totals.sum() / 2)]
        known = self.column.categories
        return known[position] if position < len(known) else None

    def _positions(self, values: Sequence[str]) -> Ints:
        """In `categories`, or one past the last for a rare or unseen value."""
        known, fill = self.column.categories, self.column.fill or ""
        positions = np.array(match_spellings((value or fill for value in values), known), np.intp)
        positions[positions < 0] = len(known)
        return positions

    @classmethod
    def fit_for_trees(cls, data: TrainingData, name: str, train: Ints) -> TreeEncoder:
        encoder = cls.fit(data, name, train, MOST_CATEGORIES_FOR_TREES)
        codes, size = encoder.codes(data.table, train), len(encoder.column.categories) + 1
        return CategoryForTrees(encoder.column, fit_target_means(data, train, codes, size))

    @property
    def width(self) -> Width:
        return _one_hot_width(len(self.column.categories) + int(self.column.other))

    def transform(self, table: Table, rows: Ints, numbers: Floats, indicators: Floats) -> None:
        np.equal(np.arange(len(indicators))[:, None], self.codes(table, rows), out=indicators)

    def one_hot(self, table: Table) -> OneHot:
        cells = table.category(self.column.name)
        return OneHot(cells.codes, self._positions(cells.values), self.width.indicators)

    def codes(self, table: Table, rows: Ints) -> Ints:
        """Each row's position, as in `one_hot`."""
        one_hot = self.one_hot(table)
        return one_hot.positions[one_hot.cells[rows]]

    @property
    def model_input(self) -> ModelInput:
        column = self.column
        return ModelInput(name=column.name, type=column.type, categories=column.categories)

    def export_codes(self, graph: Graph) -> str:
        """As `codes`. ONNX cannot fold case, so the likely spellings are spelt out."""
        known = self.column.categories
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        values = [*known, *ANSWERS] if holds_answers(known) else known
        spellings = list(dict.fromkeys(case(value) for case in cases for value in [*values, ""]))
        positions = dict(zip(spellings, self._positions(spellings).tolist(), strict=True))
        # pandas writes the code 60615 as 60615.0 in a column with blanks.
        codes = {f"{value}.0": at for at, value in enumerate(known) if value.isdecimal()}
        positions = codes | positions
        return graph.op(
            "LabelEncoder",
            self.column.name,
            domain=ML,
            keys_strings=list(positions),
            values_int64s=list(positions.values()),
            default_int64=len(known),
        )

    def export_indicators(self, graph: Graph) -> list[str]:
        rows = np.eye(len(self.column.categories) + 1, self.width.indicators)
        return [graph.op("Gather", graph.constant(rows), self.export_codes(graph))]


def _one_hot_width(indicators: int) -> Width:
    return Width(indicators=indicators, one_hot=indicators, one_hot_groups=1)


@dataclass(frozen=True)
class CategoryForTrees(TreeEncoder):
    """Each value's mean target.

    One threshold then parts the high values from the low ones, where indicators would need a
    split for each value.
    """

    column: CategoryColumn
    means: TargetMeans

    @property
    def width(self) -> int:
        return int(self.scores.shape[1])

    @property
    def scores(self) -> Floats:
        return self.means.scores

    @property
    def cross_fitted(self) -> Floats | None:
        return self.means.cross_fitted

    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        return list(self.scores.T[:, CategoryEncoder(self.column).codes(table, rows)])

    def export(self, graph: Graph) -> list[str]:
        codes = CategoryEncoder(self.column).export_codes(graph)
        return [graph.op("Gather", graph.constant(scores), codes) for scores in self.scores.T]
