"""What an encoder of derived columns provides: new numbers, from one fold's training rows.

Families see them as ordinary columns of numbers, so each works in every family.
"""

from abc import ABC, abstractmethod

from engine.arrays import Floats, Ints
from engine.data.table import Table
from engine.export.graph import Graph
from schemas.transforms import DerivedColumns, ModelInput


def derived_name(description: str) -> str:
    """Of a column, and of its value in the graph. On the same rows, one name has one meaning."""
    return f"modelpick/{description}"


class DerivedEncoder(ABC):
    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of its columns, each made by `derived_name`."""

    @abstractmethod
    def transform(self, table: Table, rows: Ints) -> list[Floats]:
        """A vector for each name, with NaN for a missing value."""

    def cross_fitted(self) -> list[Floats] | None:
        """What models learn from in place of the training rows' `transform`, if that differs."""
        return None

    @abstractmethod
    def export(self) -> dict[str, Graph]:
        """Nodes that give each name its vector, in order. A blend keeps one part of each key."""

    @abstractmethod
    def describe(self) -> list[DerivedColumns]:
        """For `transforms.json`."""

    @property
    def model_inputs(self) -> list[ModelInput]:
        """Those that its nodes read, where the family's do not say enough."""
        return []
