"""A model, with what it takes from its training file to read new rows."""

from collections.abc import Iterable
from pathlib import Path

from schemas.datasets import ReadOptions
from schemas.limits import Limits
from service.datasets.formats import open_file
from service.datasets.formats.json_rows import open_rows
from service.datasets.formats.source import NoRowsError, Reading, Source, Training
from service.predictions.model import Model
from service.predictions.typed_json import TypedDecoder
from service.predictions.warnings import Watch


class Loaded:
    def __init__(self, model: Model, training: Training, limits: Limits) -> None:
        self.model, self._training, self._limits = model, training, limits
        self.decoder = TypedDecoder(model.card.columns)
        self.watches = [Watch(each, training.columns[each.name]) for each in model.card.columns]

    def reading(self, options: ReadOptions, keep: Iterable[str]) -> Reading:
        """The caller's options, with the training types."""
        types = {column.name: column.type for column in self.model.card.columns}
        typed = options.model_copy(update={"types": types})
        kept = list(dict.fromkeys(filter(None, map(str.strip, keep))))
        return Reading(typed, self._limits, self._training, kept)


def open_new_rows(path: Path, reading: Reading) -> Source:
    """May write other files beside `path`. An empty file gets an empty answer."""
    try:
        return open_file(path, reading)
    except NoRowsError:
        return open_rows([], reading)
