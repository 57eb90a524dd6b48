"""What an encoder provides: one raw column as numbers, in NumPy and in the ONNX graph.

Every statistic comes from the rows given as training rows. Dense models (polynomials, networks)
and trees want different numbers, so each column type has an encoder for each.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

from engine.arrays import Floats, Ints
from engine.data.shape import Width
from engine.data.table import Table
from engine.data.training_data import TrainingData
from engine.export.graph import Graph
from schemas.transforms import FittedColumn, ModelInput

Column = TypeVar("Column", bound=FittedColumn, covariant=True)


@dataclass(frozen=True)
class OneHot:
    """Indicators of which a row has at most one, for a model that gains by holding them sparse."""

    # For each row of the table, an index into `positions`.
    cells: Ints
    # Which of the `width` indicators is 1. A larger number means none.
    positions: Ints
    width: int


@dataclass(frozen=True)
class Encoder(ABC, Generic[Column]):
    """For dense models. `column` holds all that was fitted, as `transforms.json` shows it."""

    # The cells are strings, in the table and in the graph's input. Otherwise they are doubles.
    holds_strings: ClassVar[bool] = False
    # The values are instants, by which rows can be put in time order.
    holds_times: ClassVar[bool] = False

    column: Column

    @classmethod
    @abstractmethod
    def widest(cls, distinct: int, has_missing: bool, classes: int) -> Width:
        """At most, for a column with this many values, blanks aside."""

    @classmethod
    @abstractmethod
    def varies(cls, table: Table, name: str, train: Ints) -> bool:
        """Whether these rows hold two values or more. A blank is a value."""

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, name: str, train: Ints, most_categories: int) -> Self: ...

    @classmethod
    @abstractmethod
    def fit_for_trees(cls, data: TrainingData, name: str, train: Ints) -> "TreeEncoder": ...

    @property
    @abstractmethod
    def width(self) -> Width: ...

    @property
    def fills(self) -> list[float]:
        """For each of its numbers, the mean or the like, which stands in for a missing cell."""
        return []

    @abstractmethod
    def transform(self, table: Table, rows: Ints, numbers: Floats, indicators: Floats) -> None:
        """Write a line of `numbers` for each of its filled numbers, and likewise `indicators`."""

    def one_hot(self, table: Table) -> OneHot | None:
        """All its indicators, if they are one-hot."""
        return None

    @property
    @abstractmethod
    def model_input(self) -> ModelInput: ...

    def export_numbers(self, graph: Graph) -> list[str]:
        """Vectors, still with NaN for missing cells."""
        return []

    def export_codes(self, graph: Graph) -> str:
        """For an encoder with `one_hot`: each row's position, or its width for none."""
        raise NotImplementedError

    @abstractmethod
    def export_indicators(self, graph: Graph) -> list[str]:
        """Matrices, to be put side by side."""


class TreeEncoder(ABC):
    """For trees, which need no scaling and take NaN for a missing cell."""

    column: FittedColumn

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def scores(self) -> Floats | None:
        """For `TreeInputs.scores`."""
        return None

    @property
    def cross_fitted(self) -> Floats | None:
        """What the trees learn from in place of the training rows' `transform`, if that differs."""
        return None

    @abstractmethod
    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        """A vector for each input."""

    @abstractmethod
    def export(self, graph: Graph) -> list[str]:
        """As `transform`."""
